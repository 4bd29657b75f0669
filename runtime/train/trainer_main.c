/* A standalone trainer's flags and help. */
#include "runtime/train/trainer_main.h"

#include "runtime/core/sluice_threads.h"
#include "runtime/run/interrupt.h"
#include "runtime/run/request_flags.h"
#include "runtime/train/batch.h"
#include "support/path.h"

typedef struct Settings {
    TrainSettings training;
    int64_t threads;
} Settings;

#define AT(field) offsetof(Settings, field)
static const Flag flags[] = {
    {FLAG_LIST, 0, "dim", "NAME=SIZE", AT(training.dimensions),
     "the batch's size (default 32), or a window's length"},
    {FLAG_LIST, 'w', "weights", "[NAME=]FILE", AT(training.weights.files),
     "weights to start from: .safetensors, .pt or .npz"},
    RANDOM_WEIGHTS_FLAG(AT(training.weights.random)),
    {FLAG_NUMBER, 0, "seed", "N", AT(training.weights.seed),
     "for weights, shuffling and keys (default 0)"},
    THREADS_FLAG(AT(threads)),
};

static void print_help(const char *program, const Trainable *trainable, const FlagGroup *groups,
                       int group_count, Error *error) {
    printf("usage: %s -o CHECKPOINT --steps N [-i DATA] [FLAGS]\n\n"
           "A trainer compiled by Sluice. A batch holds:\n",
           program);
    const ModelEntry *entry = model_choose_entry(trainable->model, "gradient", error);
    for (int i = 0; entry && i < entry->argument_count; i++)
        if (is_data_argument(&entry->arguments[i]))
            printf("  %s: %s\n", entry->arguments[i].name, entry->arguments[i].type_text);
    flags_print(stdout, groups, group_count);
}

/* A dimension that was fixed when the trainer was built may be given again, at that size. */
static bool check_dimension(const Trainable *trainable, const char *text, Error *error) {
    const char *name = assignment_split(error->arena, text).name, *built = NULL;
    if (!name) return fail_as(error, FAULT_USAGE, "--dim takes NAME=SIZE, not `%s`", text);
    for (int i = 0; i < trainable->model->entry_count; i++)
        if (entry_find_dimension(&trainable->model->entries[i], name) >= 0) return true;
    EACH (i, trainable->dimensions)
        if (string_equal(assignment_split(error->arena, trainable->dimensions.items[i]).name, name))
            built = trainable->dimensions.items[i];
    if (!built) return fail_as(error, FAULT_INPUT, "the model has no dimension `%s`", name);
    return string_equal(built, text) ||
           fail_as(error, FAULT_USAGE, "this trainer was built with --dim %s", built);
}

static bool merge_dimensions(const Trainable *trainable, Strings *given, Error *error) {
    Strings all = {0};
    EACH (i, trainable->dimensions)
        PUSH(error->arena, all, trainable->dimensions.items[i]);
    EACH (i, *given) {
        if (!check_dimension(trainable, given->items[i], error)) return false;
        PUSH(error->arena, all, given->items[i]);
    }
    *given = all;
    return true;
}

static void run(const Trainable *trainable, const ModelFunctions *functions, const Team *team,
                const Settings *settings, Error *error) {
    TensorStore store = {.arena = error->arena};
    Compiled compiled = {.model = trainable->model, .functions = functions, .store = &store};
    int threads = (int)settings->threads;
    compiled.context.pool =
        sluice_threads_create(threads ? threads : sluice_threads_usable_cpus(team->neighbours));
    Engine engine = compiled_engine(&compiled);
    compiled_open_device(&compiled, &engine, error);
    if (team_agree(team, error)) train(trainable, &engine, &settings->training, team, error);
    compiled_close(&compiled);
    store_release(&store);
}

static bool check_request(const Trainable *trainable, const Team *team, const CommandLine *line,
                          TrainSettings *settings, Error *error) {
    if (line->operands.count)
        return fail_as(error, FAULT_USAGE, "unexpected `%s`; data is given with -i",
                       line->operands.items[0]);
    return team_check_launch(team, error) && settings_complete(settings, error) &&
           merge_dimensions(trainable, &settings->dimensions, error);
}

int trainer_main_in_team(const Trainable *trainable, const ModelFunctions *functions,
                         const Team *team, int argc, char **argv) {
    Arena arena = {0};
    Error error = {.arena = &arena};
    const char *program = argc ? path_name(argv[0]) : "trainer";

    Settings settings = {0};
    const FlagGroup groups[] = {settings_flags(&settings.training),
                                {"Model", flags, COUNT_OF(flags), &settings}};
    begin_command(&arena);
    CommandLine line = {0};
    Strings words = {(const char **)argv + 1, argc - 1, 0};
    if (flags_parse(groups, COUNT_OF(groups), words, &line, &error) && !line.wants_help)
        check_request(trainable, team, &line, &settings.training, &error);
    if (team_agree(team, &error)) {
        if (!line.wants_help)
            run(trainable, functions, team, &settings, &error);
        else if (team->rank == 0)
            print_help(program, trainable, groups, COUNT_OF(groups), &error);
    }
    /* Without a message, another rank reports the fault. */
    int status = error.fault && !error.message ? (int)error.fault : finish_command(program, &error);
    arena_release(&arena);
    return status;
}

int trainer_main(const Trainable *trainable, const ModelFunctions *functions, int argc,
                 char **argv) {
    Team team = team_alone();
    int status = trainer_main_in_team(trainable, functions, &team, argc, argv);
    interrupt_pass_on();
    return status;
}
