/* sluice dump: the IR as loaded, or on its way through the passes. */
#include "driver/known_weights.h"
#include "driver/load.h"
#include "ir/tensor/dot.h"
#include "ir/tensor/print.h"

typedef struct Dump {
    const Options *options;
    bool is_dot;
    const char *last; /* the latest text that was printed, or kept for --after */
} Dump;

static const char *render(const Dump *dump, Snapshot snapshot) {
    Text text = {.arena = snapshot.module->arena};
    if (dump->is_dot)
        module_print_dot(&text, snapshot.module);
    else if (snapshot.loops)
        loop_module_print(&text, snapshot.loops);
    else if (snapshot.kernels)
        kernel_module_print(&text, snapshot.kernels, true);
    else
        module_print_with(&text, snapshot.module,
                          (PrintOptions){dump->options->shows_source_lines});
    return text_string(&text);
}

static void observe(void *context, const char *pass, Snapshot snapshot) {
    Dump *dump = context;
    const char *after = dump->options->after;
    if (after && !string_equal(pass, after)) return;
    const char *text = render(dump, snapshot);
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
    for (int i = 0; pass_info(i); i++)
        if (string_equal(pass_info(i)->name, options->after)) return true;
    return fail_as(error, FAULT_USAGE, "unknown pass `%s`; `sluice dump --help` lists the passes",
                   options->after);
}

/* A later pass that fails is reported, but doesn't hide the text that was asked for. */
static bool dump_after(Dump *dump, Module *module, const PassOptions *passes, Error *error) {
    bool ok = run_graph_passes(module, passes, error);
    if (ok && !dump->last) ok = run_lowering(module, passes, error) != NULL;
    if (dump->last) fputs(dump->last, stdout);
    if (!ok || dump->last) return ok;
    return fail_as(error, FAULT_USAGE, "the pass `%s` doesn't run with these flags",
                   dump->options->after);
}

static bool run_dump(const Options *options, Error *error) {
    PassOptions passes;
    if (!check_flags(options, error) || !get_pass_options(options, "native", &passes, error))
        return false;
    offer_weights(&options->request.weights, &passes, error->arena);
    Module *module = load_module(options, LOAD_FIXING_DIMENSIONS, error);
    if (!module) return false;
    Dump dump = {options, options->format && string_equal(options->format, "dot"), NULL};
    passes.verify = true;
    passes.observer = observe;
    passes.observer_context = &dump;
    if (options->after) return dump_after(&dump, module, &passes, error);

    dump.last = render(&dump, (Snapshot){.module = module});
    printf("%s%s", options->dumps_all ? "# as loaded\n" : "", dump.last);
    if (!options->dumps_all) return true;
    return run_graph_passes(module, &passes, error) && run_lowering(module, &passes, error);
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
    .run = run_dump,
};
