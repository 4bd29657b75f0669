/* sluice dump: the IR as loaded, or on its way through the passes. */
#include "compiler/load.h"
#include "compiler/stages.h"
#include "driver/options.h"
#include "ir/tensor/dot.h"
#include "ir/tensor/print.h"

typedef struct Dump {
    const Options *options;
    bool is_dot;
    const char *last; /* the latest text that was printed, or kept for --after */
} Dump;

static const char *render(const Dump *dump, const Module *module, const KernelModule *kernels,
                          const LoopModule *loops) {
    Text text = {.arena = module->arena};
    if (dump->is_dot)
        module_print_dot(&text, module);
    else if (loops)
        loop_module_print(&text, loops);
    else if (kernels)
        kernel_module_print(&text, kernels, true);
    else
        module_print_with(&text, module, (PrintOptions){dump->options->shows_source_lines});
    return text_string(&text);
}

static void observe(void *context, const char *pass, const Module *module,
                    const KernelModule *kernels, const LoopModule *loops) {
    Dump *dump = context;
    const char *after = dump->options->after;
    if (after && !string_equal(pass, after)) return;
    const char *text = render(dump, module, kernels, loops);
    if (!after && !string_equal(text, dump->last)) printf("\n# after %s\n%s", pass, text);
    dump->last = text;
}

static bool check_flags(const Options *options, Error *error) {
    const char *format = options->format;
    if (format && !string_equal(format, "text") && !string_equal(format, "dot"))
        return fail_as(error, FAULT_USAGE, "--format takes text or dot, not `%s`", format);
    if (!options->after) return true;
    if (options->dumps_all)
        return fail_as(error, FAULT_USAGE, "--after and --all exclude each other");
    for (int i = 0; pass_name(i); i++)
        if (string_equal(pass_name(i), options->after)) return true;
    return fail_as(error, FAULT_USAGE, "unknown pass `%s`; `sluice dump --help` lists the passes",
                   options->after);
}

/* A later pass that fails is reported, but doesn't hide the text that was asked for. */
static bool dump_after(Dump *dump, Module *module, const CompileOptions *options, Error *error) {
    Observer observer = {observe, dump};
    bool ok = optimize(module, options, &observer, error);
    if (ok && !dump->last) ok = lower(module, options, &observer, error) != NULL;
    if (dump->last) fputs(dump->last, stdout);
    if (!ok || dump->last) return ok;
    return fail_as(error, FAULT_USAGE, "the pass `%s` doesn't run with these flags",
                   dump->options->after);
}

static bool run_dump(const Options *options, Error *error) {
    if (!check_flags(options, error)) return false;
    CompileOptions compile = options->compile;
    compile.verifies = true;
    Module *module = load_module(&compile, LOAD_FIXING_DIMENSIONS, error);
    if (!module) return false;
    Dump dump = {options, options->format && string_equal(options->format, "dot"), NULL};
    if (options->after) return dump_after(&dump, module, &compile, error);

    dump.last = render(&dump, module, NULL, NULL);
    printf("%s%s", options->dumps_all ? "# as loaded\n" : "", dump.last);
    if (!options->dumps_all) return true;
    Observer observer = {observe, &dump};
    return optimize(module, &compile, &observer, error) &&
           lower(module, &compile, &observer, error);
}

static const Flag flags[] = {
    {FLAG_TEXT, 0, "after", "PASS", OPTION(after), "the IR after the last run of this pass"},
    {FLAG_SWITCH, 0, "all", NULL, OPTION(dumps_all), "the IR after each pass that changes it"},
    {FLAG_TEXT, 0, "format", "KIND", OPTION(format), "text (the default), or dot for Graphviz"},
    {FLAG_SWITCH, 0, "lines", NULL, OPTION(shows_source_lines),
     "show each operation's source line"},
    STREAM_FLAG("derive the streaming form along DIM"),
    VJP_FLAG("show the gradient of each entry instead"),
};

const Command dump_command = {
    .name = "dump",
    .summary = "print a model's intermediate representation",
    .usage = "MODEL [--after PASS | --all] [FLAGS]",
    .description =
        "Prints the tensor IR as loaded, or the IR after passes. Its text, and the names\n"
        "of the passes, may change from one version to the next.\n",
    .example = "gru.slc --after hoist",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .lists_passes = true,
    .relies_on_weights = true,
    .run = run_dump,
};
