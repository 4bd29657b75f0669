/* Takes a module through the passes and a back end, to an engine. */
#include "compiler/program.h"

#include "compiler/arrays.h"
#include "compiler/prints.h"
#include "compiler/stages.h"
#include "runtime/core/sluice_threads.h"

#include <string.h>

static AnyFunction *find(const Program *program, const char *stem, const char *suffix,
                         Error *error) {
    const char *symbol = string_format(error->arena, "%s%s", stem, suffix);
    void *address = program->backend->find(program->code, symbol);
    if (!address) fail_as(error, FAULT_INTERNAL, "the compiled model lacks `%s`", symbol);
    AnyFunction *function = NULL;
    memcpy(&function, &address, sizeof function); /* POSIX allows what a cast in ISO C doesn't. */
    return function;
}

static EntryFunctions find_entry(const Program *program, const Entry *entry, Error *error) {
    EntryFunctions functions = {0};
    for (CallKind kind = 0; kind < CALL_COUNT; kind++) {
        const Call *call = &entry->calls[call_role(kind)];
        if (call->function) functions.calls[kind] = find(program, call->symbol, "", error);
    }
    if (functions.calls[CALL_WHOLE])
        functions.workspace_size = find(program, entry->symbol, "_workspace_size", error);
    if (entry_streams(entry)) {
        functions.stream_workspace_size =
            find(program, entry->symbol, "_stream_workspace_size", error);
        functions.state_size = find(program, entry->symbol, "_state_size", error);
    }
    return functions;
}

static const ModelFunctions *find_functions(const Program *program, Error *error) {
    Arena *arena = program->store.arena;
    const Interface *interface = program->loops->interface;
    const Model *model = program->model;
    EntryFunctions *entries = NEW_ARRAY(arena, EntryFunctions, model->entry_count);
    for (int i = 0; i < model->entry_count; i++)
        entries[i] =
            find_entry(program, interface_find_entry(interface, model->entries[i].name), error);
    ModelFunctions *functions = NEW(arena, ModelFunctions);
    functions->status_text = find(program, interface->prefix, "_status_text", error);
    functions->prepare = find(program, interface->prefix, "_prepare", error);
    functions->weights_size = (size_t)interface->packed_size + BUFFER_ALIGNMENT;
    functions->prepare_workspace_size = (size_t)interface->prepare_workspace_size;
    functions->entries = entries;
    functions->device = program->loops->platform.device;
    functions->open_device = sluice_device_open;
    return error->fault ? NULL : functions;
}

static bool start_compiled(Program *program, Module *module, Model *model,
                           const CompileOptions *options, Error *error) {
    program->loops = optimize_and_lower(module, options, error);
    if (!program->loops) return false;
    const Platform *platform = &program->loops->platform;
    if (!platform_runs_here(platform))
        return fail_as(error, FAULT_USAGE, "this machine can't run code for the target `%s`",
                       platform->name);
    const Interface *interface = program->loops->interface;
    describe_calls(model, module,
                   (Parameters){interface->parameters.items, interface->parameters.count, 0});
    program->code = program->backend->open(program->loops, &program->externals, error);
    const ModelFunctions *functions = program->code ? find_functions(program, error) : NULL;
    if (!functions) return false;
    program->compiled =
        (Compiled){.model = model, .functions = functions, .store = &program->store};
    program->engine = compiled_engine(&program->compiled);
    return compiled_open_device(&program->compiled, &program->engine, error);
}

static bool start_interpreted(Program *program, Module *module, Model *model,
                              const CompileOptions *options, Error *error) {
    if (!check_pass_options(options, error) ||
        !externals_check_callable(&program->externals, error))
        return false;
    bool is_ready = options->stream || options->quantization
                        ? optimize(module, options, NULL, error)
                        : apply_passes(module, (Strings){0}, options, error);
    if (!is_ready) return false;
    program->interpreted = (Interpreted){.module = module,
                                         .table = parameters_read(module),
                                         .options = {.call_external = externals_call,
                                                     .context = &program->externals,
                                                     .show = show_print},
                                         .rounds_weights = options->quantization != NULL};
    describe_calls(model, module, program->interpreted.table);
    program->engine = interpreted_engine(&program->interpreted);
    return true;
}

Program *program_create(Module *module, const CompileOptions *options, Error *error) {
    Program *program = NEW(module->arena, Program);
    Model *model = describe_entries(module);
    program->model = model;
    program->store.arena = module->arena;
    program->backend = backend_find(options->backend, error);
    if (!program->backend) return NULL;
    EACH (i, module->parameters)
        PUSH(module->arena, program->declared, module->parameters.items[i]);
    bool ok = externals_load(&program->externals, module, links_of(options), error) &&
              (program->backend->open ? start_compiled(program, module, model, options, error)
                                      : start_interpreted(program, module, model, options, error));
    if (!ok) program_destroy(program);
    return ok ? program : NULL;
}

void program_destroy(Program *program) {
    if (!program) return;
    compiled_close(&program->compiled);
    if (program->code) program->backend->close(program->code);
    externals_release(&program->externals, program->store.arena);
    interpreted_release(&program->interpreted);
    store_release(&program->store);
}

int program_set_threads(Program *program, int count) {
    sluice_threads_destroy(program->compiled.context.pool);
    const sluice_pool *pool = program->code && count != 1 ? sluice_threads_create(count) : NULL;
    program->compiled.context.pool = pool;
    return pool ? pool->thread_count(pool->self) : 1;
}

/* Gives `tensor`, whose type and shape are set, the array's values. */
static bool copy_array(TensorStore *store, const Array *array, HostTensor *tensor, Error *error) {
    HostTensor given = tensor_like(array);
    if (!array->data || given.type != tensor->type || given.rank != tensor->rank ||
        memcmp(given.shape, tensor->shape, (size_t)given.rank * sizeof *given.shape) != 0)
        return fail_as(error, FAULT_INPUT, "`%s` must be %s%s", tensor->name,
                       tensor_element_name(tensor), tensor_shape_text(error->arena, tensor));
    void *data = tensor_allocate(store, tensor, error);
    if (data) array_write_native(array, data);
    return data != NULL;
}

static int declared_position(const Program *program, const char *name) {
    int position = 0;
    while (!string_equal(program->declared.items[position]->name, name))
        position++;
    return position;
}

bool program_load_arrays(Program *program, const Array *parameters, Error *error) {
    const Model *model = program->model;
    TensorStore store = {.arena = program->store.arena};
    const void **tensors = NEW_ARRAY(store.arena, const void *, model->parameter_count);
    bool ok = true;
    for (int i = 0; ok && i < model->parameter_count; i++) {
        HostTensor tensor = model_tensor_at(&model->parameters[i].tensor, NULL);
        ok = copy_array(&store, &parameters[declared_position(program, tensor.name)], &tensor,
                        error);
        tensors[i] = tensor.data;
    }
    ok = ok && program->engine.load_weights(program->engine.self, tensors, error);
    store_release(&store);
    return ok;
}

bool program_run_arrays(Program *program, const ArrayJob *job, Array *results, Error *error) {
    const ModelEntry *entry = model_choose_entry(program->model, job->entry, error);
    if (!entry) return false;
    for (int i = 0; i < entry->result_count; i++)
        results[i] = (Array){0};
    TensorStore store = {.arena = program->store.arena};
    HostTensor *arguments = NEW_ARRAY(store.arena, HostTensor, entry->argument_count);
    bool ok = true;
    for (int i = 0; ok && i < entry->argument_count; i++) {
        arguments[i] = model_tensor_at(&entry->arguments[i], job->dimensions);
        ok = copy_array(&store, &job->arguments[i], &arguments[i], error);
    }
    Job native = {&store, entry, job->dimensions, arguments, job->chunks, job->chunk_count,
                  true,   NULL};
    const HostTensor *tensors = ok ? run_job(&program->engine, &native, error) : NULL;
    ok = tensors != NULL;
    for (int i = 0; ok && i < entry->result_count; i++)
        ok = array_from_tensor(&results[i], &tensors[i], error);
    if (!ok) arrays_free(results, entry->result_count);
    store_release(&store);
    return ok;
}
