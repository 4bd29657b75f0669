/* The `sluice` command: finds the subcommand, parses its flags and reports how it went. */
#include "compiler/backend.h"
#include "compiler/onnx.h"
#include "compiler/zoo.h"
#include "driver/usage.h"
#include "runtime/run/interrupt.h"

static void print_version(void) {
    printf("sluice %s\nback ends:", SLUICE_VERSION);
    for (int i = 0; backend_at(i); i++)
        if (backend_is_available(backend_at(i))) printf(" %s", backend_at(i)->name);
    putchar('\n');
}

static bool read_model(const Command *command, const char *path, Options *options, Error *error) {
    CompileOptions *compile = &options->compile;
    Request *request = &options->request;
    if (!choose_model(&path, &compile->weights, error)) return false;
    compile->source.path = path;
    compile->source.text = file_read_text(error->arena, path, &compile->source.length, error);
    if (!compile->source.text ||
        !translate_if_onnx(compile, !command->tries_dimensions, &request->inputs, error))
        return false;
    print_note(compile->import_note);
    request->weights = compile->weights;
    request->stream = compile->stream;
    request->defaulted_inputs = compile->defaulted_inputs;
    return true;
}

static bool start(const Command *command, Strings words, Error *error) {
    const char *note = NULL;
    Options options = {.compile = {.relies_on_weights = command->relies_on_weights, .note = &note}};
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
    bool ok = read_model(command, line.operands.items[0], &options, error) &&
              command->run(&options, error);
    if (ok) print_note(note);
    return ok;
}

static void dispatch(const char *name, Strings words, Error *error) {
    const char *help[] = {"--help"};
    if (string_equal(name, "help") && words.count) {
        name = words.items[0];
        words = (Strings){help, 1, 0};
    }
    const Command *command = command_named(name);
    if (command) {
        if (!start(command, words, error))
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
    dispatch(argv[1], (Strings){(const char **)argv + 2, argc - 2, 0}, &error);
    int status = finish_command("sluice", &error);
    arena_release(&arena);
    interrupt_pass_on();
    return status;
}
