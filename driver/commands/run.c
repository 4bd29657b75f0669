/* sluice run: from input files to output files. */
#include "compiler/differentiate.h"
#include "compiler/load.h"
#include "compiler/prints.h"
#include "compiler/program.h"
#include "driver/options.h"

/* The cheap checks come first, so that a slip doesn't wait for the compiler. */
static int64_t *check_request(const Module *module, const Options *options, Error *error) {
    const Request *request = &options->request;
    const ModelEntry *entry = describe_entries(module)->entries;
    if (!request->stream && !check_stream_request(entry, request, error)) return NULL;
    if (!check_outputs(entry, request->outputs, error)) return NULL;
    return parse_dimensions(entry, (Strings){0}, error);
}

static bool take_cotangents(Module *module, TensorStore *store, Options *options, Error *error) {
    Request *request = &options->request;
    if (!request->cotangent_files.count) return true;
    if (!read_cotangents(store, describe_entries(module)->entries, request, error)) return false;
    EACH (i, request->cotangents)
        PUSH(error->arena, options->compile.cotangents, request->cotangents.items[i].argument);
    return differentiate_entries(module, &options->compile, false, error);
}

/* The flag that needs the optimising passes or compiled code, where nothing prints; or NULL. */
static const char *flag_against_prints(const Options *options) {
    const CompileOptions *compile = &options->compile;
    if (compile->stream) return "--stream";
    if (compile->quantization) return "--quantize";
    if (device_of(compile)) return "--device";
    if (options->request.cotangent_files.count) return "--vjp";
    return compile->backend && !string_equal(compile->backend, "interp") ? "--backend" : NULL;
}

static Module *load_to_run(Options *options, Error *error) {
    unsigned flags = LOAD_FIXING_DIMENSIONS | LOAD_ONE_ENTRY;
    Module *module = load_module(&options->compile, flags | LOAD_WITH_PRINTS, error);
    if (!module || !module_first_print(module)) return module;
    const char *flag = flag_against_prints(options);
    if (flag) {
        print_note(string_format(error->arena, "`print` is left out, because of %s", flag));
        return load_module(&options->compile, flags, error);
    }
    if (!options->compile.backend)
        print_note("the model prints, so it runs on the interpreter, slowly and in float64");
    options->compile.backend = "interp";
    return module;
}

static bool run_with_store(Options *options, TensorStore *store, Error *error) {
    options->compile.streams_only = true;
    Module *module = load_to_run(options, error);
    if (!module || !take_cotangents(module, store, options, error)) return false;
    int64_t *dimensions = check_request(module, options, error);
    Program *program = dimensions ? program_create(module, &options->compile, error) : NULL;
    if (!program) return false;
    program_set_threads(program, (int)options->compile.threads);
    bool ok = run_request(&program->engine, program->model, program->model->entries,
                          &options->request, dimensions, error);
    program_destroy(program);
    return ok;
}

static bool run(const Options *options, Error *error) {
    Options own = *options;
    TensorStore store = {.arena = error->arena};
    bool ok = run_with_store(&own, &store, error);
    store_release(&store);
    return ok;
}

static const Flag flags[] = {
    INPUT_FLAG(OPTION(request.inputs)),
    OUTPUT_FLAG(OPTION(request.outputs)),
    LINK_FLAG,
    BACKEND_FLAG("c, llvm (the default, if built in) or interp"),
    STREAM_FLAG("run the streaming form along DIM"),
    PUSH_FLAG(OPTION(request.chunk)),
    CAPACITY_FLAG(OPTION(request.capacity)),
    WARM_UP_FLAG(OPTION(request.warm_up)),
    COTANGENTS_FLAG(OPTION(request.cotangent_files)),
};

const Command run_command = {
    .name = "run",
    .summary = "run a model on input files",
    .usage = "MODEL -i INPUTS [-o OUTPUTS] [FLAGS]",
    .description = "Compiles the entry `forward`, or the only one, for this machine and runs it.\n"
                   "Dimensions come from the shapes of the inputs.\n",
    .example = "gru.slc -w gru.safetensors -i x=signal.csv -o y=out.npy",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .relies_on_weights = true,
    .run = run,
};
