/* A standalone executable's flags and help. */
#include "runtime/run/executable.h"

#include "runtime/core/sluice_threads.h"
#include "runtime/run/appended.h"
#include "runtime/run/interrupt.h"
#include "runtime/run/request.h"
#include "runtime/run/request_flags.h"
#include "runtime/text/generate.h"
#include "support/path.h"

typedef struct Settings {
    Request request;
    const char *entry;
    Strings dimensions;
    GenerateSettings generating;
} Settings;

#define AT(field) offsetof(Settings, field)
static const Flag flags[] = {
    INPUT_FLAG(AT(request.inputs)),
    OUTPUT_FLAG(AT(request.outputs)),
    {FLAG_TEXT, 'e', "entry", "NAME", AT(entry),
     "the entry; `forward`, or the only one, by default"},
    WEIGHTS_FLAG(AT(request.weights.files)),
    TOKENIZER_FLAG(AT(request.weights.tokenizer)),
    RANDOM_WEIGHTS_FLAG(AT(request.weights.random)),
    {FLAG_NUMBER, 0, "seed", "N", AT(request.weights.seed),
     "for random weights and tokens (default 0)"},
    {FLAG_LIST, 0, "dim", "NAME=SIZE", AT(dimensions),
     "a dimension that the inputs don't determine"},
    {FLAG_TEXT, 0, "stream", "DIM", AT(request.stream), "run the streaming form along DIM"},
    PUSH_FLAG(AT(request.chunk)),
    CAPACITY_FLAG(AT(request.capacity)),
    WARM_UP_FLAG(AT(request.warm_up)),
    COTANGENTS_FLAG(AT(request.cotangent_files)),
    THREADS_FLAG(AT(request.threads)),
};

static bool can_generate(const Model *model, Arena *arena) {
    for (int i = 0; i < model->entry_count; i++)
        if (generated_dimension(&model->entries[i], &(Error){.arena = arena}) >= 0) return true;
    return false;
}

static void print_help(Arena *arena, const char *program, const Executable *executable,
                       const FlagGroup *groups, int group_count) {
    const Model *model = executable->model;
    bool is_embedded = executable->functions->embedded_weights || executable->appended_size;
    const char *weights = model->parameter_count && !is_embedded ? " -w WEIGHTS" : "";
    printf("usage: %s%s -i INPUTS [-o OUTPUTS]\n", program, weights);
    if (can_generate(model, arena)) printf("       %s%s --prompt TEXT\n", program, weights);
    printf("\nA model compiled by Sluice.%s\n\nEntries:\n",
           is_embedded ? " Its weights are built in; -w replaces them." : "");
    for (int i = 0; i < model->entry_count; i++) {
        const ModelEntry *entry = &model->entries[i];
        printf("  %s\n", entry_signature(arena, entry));
        if (entry->streamed >= 0)
            printf("    streams along %s\n", entry->dimensions[entry->streamed].name);
    }
    flags_print(stdout, groups, group_count);
}

static bool check_dimension_names(const ModelEntry *entry, Strings assignments, Error *error) {
    EACH (i, assignments) {
        const char *name = assignment_split(error->arena, assignments.items[i]).name;
        if (entry_find_dimension(entry, name) < 0)
            return fail_as(error, FAULT_INPUT, "`%s` has no run-time dimension `%s`", entry->name,
                           name);
    }
    return true;
}

static const ModelEntry *find_vjp(const Model *model, const ModelEntry *entry, Error *error) {
    const char *name = string_format(error->arena, "%s_vjp", entry->name);
    for (int i = 0; i < model->entry_count; i++)
        if (string_equal(model->entries[i].name, name)) return &model->entries[i];
    fail_as(error, FAULT_USAGE, "`%s` was not built with --vjp", entry->name);
    return NULL;
}

static const ModelEntry *choose_entry(const Compiled *compiled, Settings *settings, Error *error) {
    const Model *model = compiled->model;
    /* A gradient beside the only entry doesn't call for -e. */
    bool is_pair =
        model->entry_count == 2 && find_vjp(model, model->entries, &(Error){.arena = error->arena});
    const char *name = is_pair && !settings->entry ? model->entries[0].name : settings->entry;
    const ModelEntry *entry = model_choose_entry(model, name, error);
    if (!entry || !settings->request.cotangent_files.count) return entry;
    const ModelEntry *vjp = find_vjp(model, entry, error);
    return vjp && read_cotangents(compiled->store, entry, &settings->request, error) ? vjp : NULL;
}

static void run(const Engine *engine, const Compiled *compiled, Settings *settings, Error *error) {
    const ModelEntry *entry = choose_entry(compiled, settings, error);
    int64_t *dimensions = entry ? parse_dimensions(entry, settings->dimensions, error) : NULL;
    if (dimensions && check_dimension_names(entry, settings->dimensions, error))
        run_request(engine, compiled->model, entry, &settings->request, dimensions, error);
}

static void generate(const Engine *engine, const Model *model, const Settings *settings,
                     Error *error) {
    const Request *request = &settings->request;
    if (request->inputs.count || request->outputs.count || request->cotangent_files.count ||
        request->stream || request->chunk || settings->dimensions.count) {
        fail_as(error, FAULT_USAGE,
                "generating text takes none of -i, -o, --dim, --stream, --chunk and --vjp");
        return;
    }
    const ModelEntry *entry =
        model_choose_entry(model, settings->entry ? settings->entry : GENERATE_ENTRY, error);
    const char *note = NULL;
    Generation generation;
    if (!entry ||
        !generation_plan(&generation, model, entry, &settings->generating, &request->weights,
                         error) ||
        !load_weights(engine, model, &request->weights, &note, error))
        return;
    print_note(note);
    generation_run(&generation, engine, entry, error);
}

static void start(const Executable *executable, const char *path, Settings *settings,
                  Error *error) {
    TensorStore store = {.arena = error->arena};
    Compiled compiled = {executable->model, executable->functions, &store,
                         .context.pool = sluice_threads_create((int)settings->request.threads)};
    if (executable->appended_size && !weights_given(&settings->request.weights))
        compiled.weights = find_appended_weights(&store, path, executable->appended_size, error);
    Engine engine = compiled_engine(&compiled);
    if (!error->fault) compiled_open_device(&compiled, &engine, error);
    if (!error->fault && asks_to_generate(&settings->generating))
        generate(&engine, executable->model, settings, error);
    else if (!error->fault)
        run(&engine, &compiled, settings, error);
    compiled_close(&compiled);
    store_release(&store);
}

int executable_main(const Executable *executable, int argc, char **argv) {
    Arena arena = {0};
    Error error = {.arena = &arena};
    const char *path = argc ? argv[0] : "model", *program = path_name(path);

    Settings settings = {.request.weights.built_in = &executable->lexicon,
                         .request.defaulted_inputs = executable->defaulted_inputs};
    const FlagGroup groups[] = {can_generate(executable->model, &arena)
                                    ? generate_flags(&settings.generating)
                                    : (FlagGroup){0},
                                {"Flags", flags, COUNT_OF(flags), &settings}};
    begin_command(&arena);
    CommandLine line = {0};
    Strings words = {(const char **)argv + 1, argc - 1, 0};
    if (flags_parse(groups, COUNT_OF(groups), words, &line, &error)) {
        if (line.wants_help)
            print_help(&arena, program, executable, groups, COUNT_OF(groups));
        else if (line.operands.count)
            fail_as(&error, FAULT_USAGE, "unexpected `%s`; inputs are given with -i%s",
                    line.operands.items[0], groups[0].count ? ", and text with --prompt" : "");
        else
            start(executable, path, &settings, &error);
    }
    int status = finish_command(program, &error);
    arena_release(&arena);
    interrupt_pass_on();
    return status;
}
