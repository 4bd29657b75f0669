/* sluice emit: source or object code for the user's own build, with its header. */
#include "driver/options.h"

static bool run(const Options *options, Error *error) {
    if (!options->artifact.output) return fail_as(error, FAULT_USAGE, "emit needs -o PATH");
    const char *note = NULL;
    if (!emit_artifact(&options->compile, &options->artifact, &note, error)) return false;
    print_note(note);
    return true;
}

static const Flag flags[] = {
    {FLAG_TEXT, 'o', "output", "PATH", OPTION(artifact.output), "writes PATH.c and PATH.h"},
    {FLAG_TEXT, 0, "to", "KIND", OPTION(artifact.to),
     "c (the default), llvm (PATH.ll), obj (PATH.o) or a GPU's kernels (PATH.cu)"},
    {FLAG_TEXT, 0, "triple", "TRIPLE", OPTION(artifact.triple),
     "for llvm and obj, as in aarch64-linux-gnu"},
    {FLAG_TEXT, 0, "cpu", "NAME", OPTION(artifact.cpu), "for llvm and obj, as in cortex-m4"},
    {FLAG_TEXT, 0, "depfile", "PATH", OPTION(artifact.depfile),
     "lists the files that were read, for Make or Ninja"},
    {FLAG_SWITCH, 0, "inline-weights", NULL, OPTION(artifact.inlines_weights),
     "keep even large weights in PATH.c, which then compiles slowly"},
    PREFIX_FLAG,
    STREAM_FLAG("add the streaming calls along DIM"),
    VJP_FLAG("add the gradient of each entry, as ENTRY_vjp"),
};

const Command emit_command = {
    .name = "emit",
    .summary = "write a model as C source and a header",
    .usage = "MODEL -o PATH [FLAGS]",
    .description = "Writes code for every entry, or for each -e. With -w or --random-weights, the\n"
                   "weights are embedded. The default target is `portable`.\n",
    .example = "gru.slc -w gru.safetensors --stream T -o src/gru",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .relies_on_weights = true,
    .run = run,
};
