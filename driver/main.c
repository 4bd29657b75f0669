/* The `sluice` command: finds the subcommand, parses its flags and reports how it went. */
#include "driver/backend.h"
#include "driver/onnx.h"
#include "driver/usage.h"
#include "runtime/host/train/interrupt.h"

static void print_version(void) {
    printf("sluice %s\nback ends:", SLUICE_VERSION);
    for (int i = 0; backend_at(i); i++)
        if (backend_is_available(backend_at(i))) printf(" %s", backend_at(i)->name);
    putchar('\n');
}

static bool start(const Command *command, const char *program, Strings words, Error *error) {
    Options options = {.program = program};
    CommandFlags flags = command_flags(command, &options);
    CommandLine line = {0};
    if (!flags_parse(flags.groups, COUNT_OF(flags.groups), words, &line, error)) return false;
    if (line.wants_help) {
        print_help(command);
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
    const Command *command = command_named(name);
    if (command) {
        if (!start(command, program, words, error))
            fail_as(error, FAULT_INTERNAL, "`%s` failed without a reason", name);
    } else if (string_equal(name, "--version")) {
        print_version();
    } else if (string_equal(name, "--man-page")) {
        print_man_page(SLUICE_VERSION);
    } else if (string_equal(name, "--bash-completion")) {
        print_bash_completion();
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
    begin_command(&arena);
    Error error = {.arena = &arena};
    dispatch(argv[0], argv[1], (Strings){(const char **)argv + 2, argc - 2, 0}, &error);
    int status = finish_command("sluice", &error);
    arena_release(&arena);
    interrupt_pass_on();
    return status;
}
