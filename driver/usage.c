/* The table of subcommands, and the help that is printed from it. */
#include "driver/usage.h"

#include "compiler/stages.h"

static const Command *const commands[] = {&run_command,     &generate_command, &build_command,
                                          &emit_command,    &dump_command,     &opt_command,
                                          &explain_command, &check_command,    &bench_command,
                                          &train_command,   &import_command};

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
         common_flags(&options->compile),
         onnx_flags(&options->compile)}};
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
    for (int i = 0; command->lists_passes && pass_name(i); i++)
        printf("  %-14s %s\n", pass_name(i), pass_summary(i));
    printf("\nExample:\n  sluice %s %s\n", command->name, command->example);
}
