/* Compiles a model for another process, and packs its weights without running the result. */
#include "driver/product.h"

#include "codegen/c.h"
#include "driver/interpreted.h"
#include "driver/load.h"
#include "driver/trainable.h"

#include <string.h>

static Parameters parameter_table(const Interface *interface) {
    return (Parameters){interface->parameters.items, interface->parameters.count, 0};
}

/* The interpreter evaluates the prepare function, so this works for any target. */
static bool pack_weights(Product *product, const WeightSources *sources, TensorStore *store,
                         Error *error) {
    const Interface *interface = product->loops->interface;
    Interpreted interpreted = {.module = interface->module, .table = parameter_table(interface)};
    Engine engine = interpreted_engine(&interpreted);
    char *packed = NULL;
    const void **tensors = bind_weights(store, product->model, sources, &product->note, error);
    if (tensors && engine.load_weights(engine.self, tensors, error))
        packed = store_allocate(store, (size_t)interface->packed_size, error);
    if (packed) {
        memset(packed, 0, (size_t)interface->packed_size);
        EACH (i, interface->weights) {
            PackedWeight weight = interface->weights.items[i];
            array_write_native(interpreted_parameter(&interpreted, weight.parameter),
                               packed + weight.offset);
        }
    }
    interpreted_release(&interpreted);
    product->weights = packed;
    return packed != NULL;
}

bool make_product(const Options *options, const char *prefix, TensorStore *store, Product *product,
                  Error *error) {
    PassOptions passes;
    if (!get_pass_options(options, "portable", &passes, error)) return false;
    passes.prefix = prefix;
    Trainable trainable = {0};
    Module *module = options->is_trainer
                         ? load_trainable(options, &trainable, error)
                         : load_module(options, LOAD_FIXING_DIMENSIONS | LOAD_BESIDE_VJP, error);
    if (!module) return false;
    Model *model = describe_entries(module);
    if (!model->entry_count) return fail_as(error, FAULT_INPUT, "the model has no entry");
    if (!run_graph_passes(module, &passes, error)) return false;
    *product = (Product){
        .model = model, .loops = run_lowering(module, &passes, error), .trainable = trainable};
    if (!product->loops) return false;
    describe_calls(model, module, parameter_table(product->loops->interface));
    const WeightSources *sources = &options->request.weights;
    return !weights_given(sources) || pack_weights(product, sources, store, error);
}

bool stage_bytes(Outputs *outputs, const char *path, const void *bytes, size_t size, Error *error) {
    FILE *file = outputs_open(outputs, path, error);
    if (file && size) fwrite(bytes, 1, size, file);
    return file != NULL;
}

bool stage_header(Outputs *outputs, const char *path, const Product *product, Error *error) {
    Text header = {.arena = error->arena};
    emit_header(&header, product->loops->interface, product->weights != NULL);
    return stage_bytes(outputs, path, header.data, header.length, error);
}
