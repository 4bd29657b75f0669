/* sluice build: a standalone executable, or a library and its header. */
#include "driver/options.h"

static bool run(const Options *options, Error *error) {
    if (!options->artifact.output) return fail_as(error, FAULT_USAGE, "build needs -o PATH");
    const char *note = NULL;
    if (!build_artifact(&options->compile, &options->artifact, &note, error)) return false;
    print_note(note);
    return true;
}

static const Flag flags[] = {
    {FLAG_TEXT, 'o', "output", "PATH", OPTION(artifact.output), "the executable or the library"},
    {FLAG_SWITCH, 0, "shared", NULL, OPTION(artifact.is_shared),
     "a shared library; libgru.so comes with gru.h"},
    {FLAG_SWITCH, 0, "static", NULL, OPTION(artifact.is_static),
     "a static library; libgru.a comes with gru.h"},
    {FLAG_SWITCH, 0, "trainer", NULL, OPTION(artifact.is_trainer),
     "an executable that does what `sluice train` does"},
    {FLAG_SWITCH, 0, "mpi", NULL, OPTION(artifact.uses_mpi),
     "link the trainer with $MPICC or mpicc, for mpirun"},
    FREEZE_FLAG,
    PREFIX_FLAG,
    LINK_FLAG,
    BACKEND_FLAG("c (the default) or llvm"),
    STREAM_FLAG("add the streaming form along DIM"),
    VJP_FLAG("add the gradient of each entry, as ENTRY_vjp"),
};

const Command build_command = {
    .name = "build",
    .summary = "make a standalone executable or a library",
    .usage = "MODEL -o PATH [--shared | --static | --trainer] [FLAGS]",
    .description =
        "Compiles every entry, or each -e. An executable takes the flags of `sluice run`\n"
        "and needs only libc and libm. With -w or --random-weights, the weights are\n"
        "embedded. The default target is `portable`. With --target wasm, it writes\n"
        "PATH.wasm, the ES module PATH.mjs and its types, PATH.d.mts.\n",
    .example = "gru.slc -w gru.safetensors --stream T -o gru",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .relies_on_weights = true,
    .run = run,
};
