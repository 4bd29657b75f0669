/* Compiles a model for another process, and packs its weights without running the result. */
#include "driver/product.h"

#include "codegen/c.h"
#include "driver/arrays.h"
#include "driver/interpreted.h"
#include "driver/known_weights.h"
#include "driver/load.h"
#include "driver/trainable.h"
#include "passes/cpu/lower/fingerprint.h"

#include <string.h>

/* Bytes. More than this are appended to an executable, rather than linked into it. */
enum { MOST_LINKED_WEIGHTS = 1 << 24 };

static Parameters parameter_table(const Interface *interface) {
    return (Parameters){interface->parameters.items, interface->parameters.count, 0};
}

static void write_packed(char *packed, const Interface *interface, const Interpreted *interpreted,
                         const void *const *tensors) {
    memset(packed, 0, (size_t)interface->packed_size);
    EACH (i, interface->weights) {
        PackedWeight weight = interface->weights.items[i];
        array_write_stored(interpreted_parameter(interpreted, weight.parameter), weight.parameter,
                           packed + weight.offset);
    }
    if (!interface->fingerprint_offset) return;
    int64_t fingerprint = weights_fingerprint(interface, tensors);
    memcpy(packed + interface->fingerprint_offset, &fingerprint, sizeof fingerprint);
}

/* The interpreter evaluates the prepare function, so this works for any target. */
static bool pack_weights(Product *product, const WeightSources *sources, TensorStore *store,
                         Error *error) {
    const Interface *interface = product->loops->interface;
    Interpreted interpreted = {
        .module = interface->module, .table = parameter_table(interface), .rounds_weights = true};
    Engine engine = interpreted_engine(&interpreted);
    char *packed = NULL;
    const void **tensors = bind_weights(store, product->model, sources, &product->note, error);
    if (tensors && engine.load_weights(engine.self, tensors, error))
        packed = store_allocate(store, (size_t)interface->packed_size, error);
    if (packed) write_packed(packed, interface, &interpreted, tensors);
    interpreted_release(&interpreted);
    product->weights = packed;
    return packed != NULL;
}

static const ModelEntry *find_generator(const Model *model, Arena *arena) {
    Error ignored = {.arena = arena};
    const ModelEntry *entry = model_choose_entry(model, GENERATE_ENTRY, &ignored);
    return entry && generated_dimension(entry, &ignored) >= 0 ? entry : NULL;
}

/* So that its tokens come one by one. There is one streamed dimension, which the user may want, and
 * another entry that shares this one would have to stream too. */
static void stream_generator(const Model *model, const ModelEntry *generator, PassOptions *passes,
                             Error *error) {
    const char *name = generator->dimensions[generated_dimension(generator, error)].name;
    int sharing = 0;
    for (int i = 0; i < model->entry_count; i++)
        sharing += entry_find_dimension(&model->entries[i], name) >= 0;
    if (passes->stream_dimension || sharing > 1) return;
    passes->stream_dimension = name;
    passes->streams_only = true;
}

/* The tokenizer is opened only to find its faults now. */
static bool prepare_for_text(const Options *options, Product *product, PassOptions *passes,
                             Error *error) {
    Lexicon *lexicon = &product->lexicon;
    if (!lexicon_find(&options->request.weights, product->model, lexicon, error)) return false;
    const ModelEntry *generator = find_generator(product->model, error->arena);
    product->tokenizes = generator || lexicon->tokenizer.text;
    if (!generator) return true;
    if (!generation_check_config(&options->request.weights, product->model, error)) return false;
    stream_generator(product->model, generator, passes, error);
    return !lexicon->tokenizer.path || lexicon_open(lexicon, error);
}

static bool is_worth_appending(const LoopModule *loops) {
    return loops->interface->packed_size > MOST_LINKED_WEIGHTS &&
           target_runs_here(loops->platform.targets[loops->platform.count - 1]);
}

bool make_product(const Options *options, ProductKind kind, const char *prefix, TensorStore *store,
                  Product *product, Error *error) {
    PassOptions passes;
    if (!get_pass_options(options, "portable", &passes, error)) return false;
    passes.prefix = prefix;
    /* Gradients are taken in order to change the weights. */
    if (!options->derives_vjp && !options->is_trainer)
        offer_weights(&options->request.weights, &passes, error->arena);
    Trainable trainable = {0};
    Module *module = options->is_trainer
                         ? load_trainable(options, &trainable, error)
                         : load_module(options, LOAD_FIXING_DIMENSIONS | LOAD_BESIDE_VJP, error);
    if (!module) return false;
    Model *model = describe_entries(module);
    if (!model->entry_count) return fail_as(error, FAULT_INPUT, "the model has no entry");
    *product = (Product){.model = model,
                         .defaulted_inputs = options->request.defaulted_inputs,
                         .trainable = trainable};
    if (kind == PRODUCT_EXECUTABLE && !prepare_for_text(options, product, &passes, error))
        return false;
    if (!run_graph_passes(module, &passes, error)) return false;
    product->loops = run_lowering(module, &passes, error);
    if (!product->loops) return false;
    describe_calls(model, module, parameter_table(product->loops->interface));
    const WeightSources *sources = &options->request.weights;
    if (!weights_given(sources)) return true;
    product->appends_weights = kind == PRODUCT_EXECUTABLE && is_worth_appending(product->loops);
    return product->appends_weights || pack_weights(product, sources, store, error);
}

bool stage_bytes(Outputs *outputs, const char *path, const void *bytes, size_t size, Error *error) {
    FILE *file = outputs_open(outputs, path, error);
    if (file && size) fwrite(bytes, 1, size, file);
    return file != NULL;
}

bool stage_weights(Outputs *outputs, const char *path, const Interface *interface,
                   const void *weights, Error *error) {
    FILE *file = outputs_open(outputs, path, error);
    if (!file) return false;
    fwrite(weights, 1, (size_t)interface->packed_size, file);
    fputs(WEIGHTS_FILE_MARK, file);
    return true;
}

bool stage_header(Outputs *outputs, const char *path, const Product *product, Error *error) {
    Text header = {.arena = error->arena};
    emit_header(&header, product->loops->interface, product->weights != NULL);
    return stage_bytes(outputs, path, header.data, header.length, error);
}
