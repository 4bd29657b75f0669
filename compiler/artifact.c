/* Compiles a model for another process, and packs its weights without running the result. */
#include "compiler/artifact.h"

#include "codegen/c.h"
#include "compiler/describe.h"
#include "compiler/interpreted_pack.h"
#include "compiler/load.h"
#include "compiler/stages.h"
#include "compiler/trainable.h"

/* Weights of more bytes than this are appended to an executable, rather than linked into it. */
enum { MOST_LINKED_WEIGHTS = 1 << 24 };

static Parameters parameter_table(const Interface *interface) {
    return (Parameters){interface->parameters.items, interface->parameters.count, 0};
}

/* Only the packed weights stay in the store, with the paths of the files that they came from. */
static bool pack_weights(Artifact *artifact, const WeightSources *sources, TensorStore *store,
                         Error *error) {
    const Interface *interface = artifact->loops->interface;
    TensorStore unpacked = {.arena = store->arena};
    const void **tensors =
        bind_weights(&unpacked, artifact->model, sources, &artifact->note, error);
    void *packed = tensors ? store_allocate(store, (size_t)interface->packed_size, error) : NULL;
    bool ok = packed && pack_with_interpreter(interface, tensors, packed, error);
    EACH (i, unpacked.paths)
        PUSH(store->arena, store->paths, unpacked.paths.items[i]);
    store_release(&unpacked);
    artifact->weights = packed;
    return ok;
}

static const ModelEntry *find_generator(const Model *model, Arena *arena) {
    Error ignored = {.arena = arena};
    const ModelEntry *entry = model_choose_entry(model, GENERATE_ENTRY, &ignored);
    return entry && generated_dimension(entry, &ignored) >= 0 ? entry : NULL;
}

/* Streams the generator, so that its tokens come one by one. A module has only one streamed
 * dimension, so this is skipped if the user chose one, or if another entry shares the generator's.
 */
static void stream_generator(const Model *model, const ModelEntry *generator,
                             CompileOptions *options, Error *error) {
    const char *name = generator->dimensions[generated_dimension(generator, error)].name;
    int sharing = 0;
    for (int i = 0; i < model->entry_count; i++)
        sharing += entry_find_dimension(&model->entries[i], name) >= 0;
    if (options->stream || sharing > 1) return;
    options->stream = name;
    options->streams_only = true;
}

/* The tokenizer is opened only to find its faults now. */
static bool prepare_for_text(CompileOptions *options, Artifact *artifact, Error *error) {
    Lexicon *lexicon = &artifact->lexicon;
    if (!lexicon_find(&options->weights, artifact->model, lexicon, error)) return false;
    const ModelEntry *generator = find_generator(artifact->model, error->arena);
    artifact->tokenizes = generator || lexicon->tokenizer.text;
    if (!generator) return true;
    if (!generation_check_config(&options->weights, artifact->model, generator, error))
        return false;
    stream_generator(artifact->model, generator, options, error);
    return !lexicon->tokenizer.path || lexicon_open(lexicon, error);
}

static bool is_worth_appending(const LoopModule *loops) {
    return loops->interface->packed_size > MOST_LINKED_WEIGHTS &&
           platform_runs_here(&loops->platform);
}

static bool stores_every_weight(const Model *model) {
    for (int i = 0; i < model->parameter_count; i++)
        if (!model->parameters[i].stored) return false;
    return model->parameter_count > 0;
}

bool make_artifact(const CompileOptions *given, ArtifactKind kind, TensorStore *store,
                   Artifact *artifact, Error *error) {
    CompileOptions options = *given;
    if (!options.target) options.target = "portable";
    /* Gradients are taken in order to change the weights. */
    options.relies_on_weights &= !options.derives_vjp && kind != ARTIFACT_TRAINER;
    Trainable trainable = {0};
    Module *module = kind == ARTIFACT_TRAINER
                         ? load_trainable(&options, &trainable, error)
                         : load_module(&options, LOAD_FIXING_DIMENSIONS | LOAD_BESIDE_VJP, error);
    if (!module) return false;
    Model *model = describe_entries(module);
    if (!model->entry_count) return fail_as(error, FAULT_INPUT, "the model has no entry");
    *artifact = (Artifact){
        .model = model, .defaulted_inputs = options.defaulted_inputs, .trainable = trainable};
    if (kind != ARTIFACT_LIBRARY && !prepare_for_text(&options, artifact, error)) return false;
    artifact->loops = optimize_and_lower(module, &options, error);
    if (!artifact->loops) return false;
    describe_calls(model, module, parameter_table(artifact->loops->interface));
    const WeightSources *sources = &options.weights;
    if (!weights_given(sources) && !stores_every_weight(model)) return true;
    artifact->appends_weights = kind == ARTIFACT_EXECUTABLE && is_worth_appending(artifact->loops);
    return artifact->appends_weights || pack_weights(artifact, sources, store, error);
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

bool stage_header(Outputs *outputs, const char *path, const Artifact *artifact, Error *error) {
    Text header = {.arena = error->arena};
    emit_header(&header, artifact->loops->interface, artifact->weights != NULL);
    return stage_bytes(outputs, path, header.data, header.length, error);
}
