/* Compiling a program, and giving it weights. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for the kind of a lock */
#include "compiler/api/program.h"

#include "compiler/quantization.h"

#include "compiler/api/caller.h"
#include "compiler/api/tensors.h"

#include <stdlib.h>
#include <string.h>

static void free_weights(const sluice_program *program, PackedWeights *weights) {
    if (!weights) return;
    sluice_device_drop(program->code->engine.device, weights->bytes);
    store_release(&weights->store);
    arena_release(&weights->arena);
    free(weights);
}

sluice_program *program_retain(const sluice_program *program) {
    sluice_program *retained = (sluice_program *)program;
    atomic_fetch_add(&retained->references, 1);
    return retained;
}

void sluice_program_free(sluice_program *program) {
    if (!program || atomic_fetch_sub(&program->references, 1) > 1) return;
    caller_free(atomic_load(&program->spare_caller));
    free_weights(program, program->weights);
    program_destroy(program->code);
    pthread_rwlock_destroy(&program->weights_lock);
    arena_release(&program->options.arena);
    arena_release(&program->arena);
    sluice_model_free(program->model);
    free(program);
}

const sluice_description *sluice_program_describe(const sluice_program *program) {
    return program->description;
}

const char *sluice_program_note(const sluice_program *program) {
    return program->note;
}

const char *sluice_program_device(const sluice_program *program) {
    return program->code->compiled.functions->device;
}

void sluice_program_set_cuda_stream(const sluice_program *program, void *stream) {
    if (program->code->engine.device)
        sluice_device_set_stream(program->code->engine.device, stream);
}

typedef struct PackRequest {
    sluice_program *program;
    const sluice_options *options;
    PackedWeights *weights;
    const char **note; /* may be NULL */
} PackRequest;

static bool pack(void *context, Error *error) {
    const PackRequest *request = context;
    sluice_program *program = request->program;
    Settings settings;
    if (!settings_parse(&settings, &program->options, request->options, error)) return false;
    settings.compile.weights.own = program->settings.compile.weights.own;
    Compiled compiled = program->code->compiled;
    compiled.store = &request->weights->store;
    Engine engine = compiled_engine(&compiled);
    const char *note = NULL;
    if (!load_weights(&engine, compiled.model, &settings.compile.weights, &note, error))
        return false;
    request->weights->bytes = compiled.weights;
    if (note && request->note)
        *request->note = *request->note
                             ? string_format(&program->arena, "%s; %s", *request->note, note)
                             : string_copy(&program->arena, note, strlen(note));
    return true;
}

static sluice_error *replace_weights(sluice_program *program, const sluice_options *options,
                                     const char **note) {
    PackedWeights *weights = calloc(1, sizeof *weights);
    if (!weights) return out_of_memory_error();
    weights->store.arena = &weights->arena;
    sluice_error *error =
        guard_compiler(NULL, pack, &(PackRequest){program, options, weights, note});
    PackedWeights *unwanted = weights;
    if (!error) {
        pthread_rwlock_wrlock(&program->weights_lock);
        unwanted = program->weights;
        program->weights = weights;
        pthread_rwlock_unlock(&program->weights_lock);
    }
    free_weights(program, unwanted);
    return error;
}

sluice_error *sluice_program_set_weights(sluice_program *program, const sluice_options *options) {
    return replace_weights(program, options, NULL);
}

typedef struct Compiling {
    sluice_program *program;
    const sluice_options *options;
} Compiling;

static bool compile(void *context, Error *error) {
    const Compiling *compiling = context;
    sluice_program *program = compiling->program;
    options_append(&program->options, &program->model->options);
    options_append(&program->options, compiling->options);
    if (!model_settings(&program->settings, program->model, compiling->options, true, error))
        return false;
    CompileOptions *options = &program->settings.compile;
    /* Gradients are taken in order to change the weights. */
    options->relies_on_weights &= !options->derives_vjp;
    const Backend *backend = backend_find(options->backend, error);
    if (!backend) return false;
    if (!backend->open)
        return fail_as(error, FAULT_USAGE, "the library runs compiled code: use c or llvm");
    Module *module = load_module(options, LIBRARY_LOAD_FLAGS, error);
    if (!module) return false;
    if (!module->functions.count) return fail_as(error, FAULT_INPUT, "the model has no entry");
    program->code = program_create(module, options, error);
    if (!program->code) return false;
    program->note = quantization_note(module, options);
    if (!program->note && options->import_note)
        program->note = string_format(&program->arena, "%s", options->import_note);
    program_set_threads(program->code, (int)options->threads);
    program->description = description_export(&program->arena, program->code->model);
    return true;
}

/* glibc's usual lock would let a steady flow of calls keep new weights waiting for ever. */
static bool create_lock(pthread_rwlock_t *lock) {
    pthread_rwlockattr_t attributes;
    if (pthread_rwlockattr_init(&attributes) != 0) return false;
#ifdef __GLIBC__
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
#endif
    bool ok = pthread_rwlock_init(lock, &attributes) == 0;
    pthread_rwlockattr_destroy(&attributes);
    return ok;
}

sluice_error *sluice_compile(const sluice_model *model, const sluice_options *options,
                             sluice_program **program) {
    *program = NULL;
    sluice_program *made = calloc(1, sizeof *made);
    if (!made || !create_lock(&made->weights_lock)) {
        free(made);
        return out_of_memory_error();
    }
    atomic_init(&made->references, 1);
    atomic_init(&made->spare_caller, NULL);
    made->model = model_retain(model);
    sluice_error *error = guard_compiler(&made->arena, compile, &(Compiling){made, options});
    if (!error) error = replace_weights(made, NULL, &made->note);
    if (error)
        sluice_program_free(made);
    else
        *program = made;
    return error;
}
