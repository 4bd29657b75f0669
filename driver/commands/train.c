/* sluice train: compiles a model's training entries, and runs the training loop on them. */
#include "compiler/load.h"
#include "compiler/program.h"
#include "compiler/trainable.h"
#include "driver/options.h"

static bool run(const Options *options, Error *error) {
    TrainSettings settings = options->training;
    settings.dimensions = options->compile.dimensions;
    settings.weights = options->request.weights;
    Team team = team_alone();
    if (!team_check_launch(&team, error) || !settings_complete(&settings, error)) return false;
    Trainable trainable;
    Module *module = load_trainable(&options->compile, &trainable, error);
    Program *program = module ? program_create(module, &options->compile, error) : NULL;
    if (!program) return false;
    program_set_threads(program, (int)options->compile.threads);
    trainable.model = program->model;
    bool ok = train(&trainable, &program->engine, &settings, &team, error);
    program_destroy(program);
    return ok;
}

static const Flag flags[] = {
    FREEZE_FLAG,
    LINK_FLAG,
    BACKEND_FLAG("c, llvm (the default, if built in) or interp"),
};

const Command train_command = {
    .name = "train",
    .summary = "train a model, with checkpoints",
    .usage = "MODEL -o CHECKPOINT --steps N [-i DATA] [FLAGS]",
    .description =
        "Minimises the entry `loss`, or the one that -e names, with the model's optimizer.\n"
        "--dim gives the batch's size (default 32) and a window's length. The weights start\n"
        "from -w, or else from --seed. The same command again resumes the run.\n",
    .example = "text.slc -i book.txt --dim B=16 --dim T=128 --validation 0.1 --steps 2000 "
               "-o text.safetensors",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .trains = true,
    .run = run,
};
