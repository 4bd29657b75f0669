/* The `sluice` command: finds the subcommand, parses its flags and reports how it went. */
#include "driver/backend.h"
#include "driver/onnx.h"
#include "driver/options.h"
#include "passes/pipeline.h"
#include "runtime/host/train/interrupt.h"

static const Command *const commands[] = {&run_command,     &generate_command, &build_command,
                                          &emit_command,    &dump_command,     &opt_command,
                                          &explain_command, &check_command,    &bench_command,
                                          &train_command,   &import_command};

static const Flag shared_flags[] = {
    {FLAG_LIST, 'e', "entry", "NAME", OPTION(entries), "an entry of the model"},
    {FLAG_LIST, 'D', "define", "NAME=VALUE", OPTION(defines), "override a constant"},
    {FLAG_LIST, 0, "dim", "NAME=SIZE", OPTION(dimensions), "the size of a run-time dimension"},
    {FLAG_LIST, 'w', "weights", "[NAME=]FILE", OPTION(request.weights.files),
     "a checkpoint: .safetensors, .npz or a Hugging Face folder"},
    {FLAG_TEXT, 0, "config", "FILE", OPTION(request.weights.config),
     "sets constants, in place of a folder's config.json"},
    {FLAG_TEXT, 0, "tokenizer", "FILE", OPTION(request.weights.tokenizer),
     "a tokenizer.json or `bytes`, in place of the checkpoint's"},
    {FLAG_SWITCH, 0, "random-weights", NULL, OPTION(request.weights.random),
     "draw the weights that no file gives"},
    {FLAG_NUMBER, 0, "seed", "N", OPTION(request.weights.seed),
     "for random weights, inputs and tokens (default 0)"},
    {FLAG_TEXT, 0, "target", "NAME", OPTION(target),
     "native, portable, generic, x86-64, sse2, avx2, avx512, aarch64"},
    {FLAG_COUNT, 0, "threads", "N", OPTION(request.threads), "default: one for each available CPU"},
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

static void print_overview(FILE *out) {
    fputs("usage: sluice COMMAND MODEL [FLAGS]\n\n"
          "Compiles a sequence model into fast, streaming, standalone code.\n\nCommands:\n",
          out);
    for (int i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`sluice COMMAND --help` lists a command's flags; `sluice --version` gives the "
          "version.\n",
          out);
}

static void print_version(void) {
    printf("sluice %s\nback ends:", SLUICE_VERSION);
    for (int i = 0; backend_at(i); i++)
        if (backend_is_available(backend_at(i))) printf(" %s", backend_at(i)->name);
    putchar('\n');
}

static void print_help(const Command *command, const FlagGroup *groups, int group_count) {
    printf("usage: sluice %s %s\n\n%s", command->name, command->usage, command->description);
    flags_print(stdout, groups, group_count);
    if (command->lists_passes) puts("\nPasses, in order:");
    for (int i = 0; command->lists_passes && pass_info(i); i++)
        printf("  %-14s %s\n", pass_info(i)->name, pass_info(i)->summary);
    printf("\nExample:\n  sluice %s %s\n", command->name, command->example);
}

static bool start(const Command *command, const char *program, Strings words, Error *error) {
    Options options = {.program = program};
    const FlagGroup groups[] = {
        command->trains ? settings_flags(&options.training) : (FlagGroup){0},
        command->generates ? generate_flags(&options.generating) : (FlagGroup){0},
        {"Flags", command->flags, command->flag_count, &options},
        {"Flags of every command", shared_flags, COUNT_OF(shared_flags), &options},
        {"Flags for ONNX models", onnx_flags, COUNT_OF(onnx_flags), &options}};
    CommandLine line = {0};
    if (!flags_parse(groups, COUNT_OF(groups), words, &line, error)) return false;
    if (line.wants_help) {
        print_help(command, groups, COUNT_OF(groups));
        return true;
    }
    if (!line.operands.count)
        return fail_as(error, FAULT_USAGE, "no model given; the usage is: sluice %s %s",
                       command->name, command->usage);
    if (line.operands.count > 1)
        return fail_as(error, FAULT_USAGE, "`%s` takes one model, but `%s` follows `%s`",
                       command->name, line.operands.items[1], line.operands.items[0]);
    Source *model = &options.model;
    model->path = line.operands.items[0];
    model->text = file_read_text(error->arena, model->path, &model->length, error);
    return model->text && translate_if_onnx(command, &options, error) &&
           command->run(&options, error);
}

static void dispatch(const char *program, const char *name, Strings words, Error *error) {
    const char *help[] = {"--help"};
    if (string_equal(name, "help") && words.count) {
        name = words.items[0];
        words = (Strings){help, 1, 0};
    }
    const Command *command = NULL;
    for (int i = 0; i < COUNT_OF(commands); i++)
        if (string_equal(name, commands[i]->name)) command = commands[i];
    if (command) {
        if (!start(command, program, words, error))
            fail_as(error, FAULT_INTERNAL, "`%s` failed without a reason", name);
    } else if (string_equal(name, "--version")) {
        print_version();
    } else if (string_equal(name, "--help") || string_equal(name, "-h") ||
               string_equal(name, "help")) {
        print_overview(stdout);
    } else {
        fail_as(error, FAULT_USAGE, "unknown command `%s`; `sluice --help` lists the commands",
                name);
    }
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return FAULT_USAGE;
    }
    Arena arena = {0};
    Error error = {.arena = &arena};
    dispatch(argv[0], argv[1], (Strings){(const char **)argv + 2, argc - 2, 0}, &error);
    int status = finish_command("sluice", &error);
    arena_release(&arena);
    interrupt_pass_on();
    return status;
}
