/* The tables of subcommands and shared flags, and the help that is printed from them. */
#include "driver/usage.h"

#include "passes/pipeline.h"

static const Command *const commands[] = {&run_command,     &generate_command, &build_command,
                                          &emit_command,    &dump_command,     &opt_command,
                                          &explain_command, &check_command,    &bench_command,
                                          &train_command,   &import_command};

static const Flag shared_flags[] = {
    {FLAG_LIST, 'e', "entry", "NAME", OPTION(entries), "an entry of the model"},
    {FLAG_LIST, 'D', "define", "NAME=VALUE", OPTION(defines), "override a constant"},
    {FLAG_LIST, 0, "dim", "NAME=SIZE", OPTION(dimensions), "the size of a run-time dimension"},
    WEIGHTS_FLAG(OPTION(request.weights.files)),
    {FLAG_TEXT, 0, "config", "FILE", OPTION(request.weights.config),
     "sets constants, in place of a folder's config.json"},
    TOKENIZER_FLAG(OPTION(request.weights.tokenizer)),
    RANDOM_WEIGHTS_FLAG(OPTION(request.weights.random)),
    {FLAG_NUMBER, 0, "seed", "N", OPTION(request.weights.seed),
     "for random weights, inputs and tokens (default 0)"},
    {FLAG_TEXT, 0, "target", "NAME", OPTION(target),
     "native, portable, generic, x86-64, sse2, avx2, avx512, aarch64, neon"},
    THREADS_FLAG(OPTION(request.threads)),
    {FLAG_LIST, 0, "enable", "PASS", OPTION(enabled), "run a pass that is off by default"},
    {FLAG_LIST, 0, "disable", "PASS", OPTION(disabled), "leave a pass out"},
    {FLAG_TEXT, 0, "quantize", "int8", OPTION(quantization),
     "round large weights to 8 bits, which changes results"},
    {FLAG_SWITCH, 0, "blas", NULL, OPTION(uses_blas), "call OpenBLAS for large products"},
    {FLAG_LIST, 'I', "include", "DIR", OPTION(include_paths), "where `use` looks for files"},
};

static const Flag onnx_flags[] = {
    {FLAG_LIST, 0, "state", "INPUT=OUTPUT", OPTION(states),
     "feed an output back, to run the model over steps; `*` matches"},
    {FLAG_SWITCH, 0, "show-state", NULL, OPTION(shows_state),
     "keep the first state as arguments, and the last as results"},
};

const Command *command_at(int index) {
    return index < COUNT_OF(commands) ? commands[index] : NULL;
}

const Command *command_named(const char *name) {
    for (int i = 0; command_at(i); i++)
        if (string_equal(name, command_at(i)->name)) return command_at(i);
    return NULL;
}

CommandFlags command_flags(const Command *command, Options *options) {
    return (CommandFlags){
        {command->trains ? settings_flags(&options->training) : (FlagGroup){0},
         command->generates ? generate_flags(&options->generating) : (FlagGroup){0},
         {"Flags", command->flags, command->flag_count, options},
         {"Flags of every command", shared_flags, COUNT_OF(shared_flags), options},
         {"Flags for ONNX models", onnx_flags, COUNT_OF(onnx_flags), options}}};
}

void print_overview(FILE *out) {
    fputs("usage: sluice COMMAND MODEL [FLAGS]\n\n"
          "Compiles a sequence model into fast, streaming, standalone code.\n\nCommands:\n",
          out);
    for (int i = 0; command_at(i); i++)
        fprintf(out, "  %-10s%s\n", command_at(i)->name, command_at(i)->summary);
    fputs(
        "\n`sluice COMMAND --help` lists a command's flags; `sluice --version` gives the version.\n"
        "`sluice --man-page` and `sluice --bash-completion` print those files.\n",
        out);
}

void print_help(const Command *command) {
    Options unused = {0};
    CommandFlags flags = command_flags(command, &unused);
    printf("usage: sluice %s %s\n\n%s", command->name, command->usage, command->description);
    flags_print(stdout, flags.groups, COUNT_OF(flags.groups));
    if (command->lists_passes) puts("\nPasses, in order:");
    for (int i = 0; command->lists_passes && pass_info(i); i++)
        printf("  %-14s %s\n", pass_info(i)->name, pass_info(i)->summary);
    printf("\nExample:\n  sluice %s %s\n", command->name, command->example);
}
