/* sluice opt: chosen graph passes, from text to text. */
#include "driver/known_weights.h"
#include "driver/load.h"
#include "ir/tensor/print.h"

#include <string.h>

static Names split_at_commas(Arena *arena, const char *text) {
    Names names = {0};
    while (text && *text) {
        size_t length = strcspn(text, ",");
        if (length) PUSH(arena, names, string_copy(arena, text, length));
        text += length ? length : 1;
    }
    return names;
}

static bool optimize(const Options *options, Error *error) {
    PassOptions passes;
    if (!get_pass_options(options, "native", &passes, error)) return false;
    offer_weights(&options->request.weights, &passes, error->arena);
    passes.verify = true;
    Module *module = load_module(options, LOAD_FIXING_DIMENSIONS, error);
    Names names = split_at_commas(error->arena, options->passes);
    if (!module || !run_named_passes(module, names, &passes, error)) return false;
    Text text = {.arena = error->arena};
    module_print(&text, module);
    fputs(text_string(&text), stdout);
    return true;
}

static const Flag flags[] = {
    {FLAG_TEXT, 0, "passes", "A,B,C", OPTION(passes), "the graph passes to run, in this order"},
    STREAM_FLAG("the dimension for the stream pass"),
};

const Command opt_command = {
    .name = "opt",
    .summary = "run chosen passes on IR text",
    .usage = "IR --passes A,B,C [FLAGS]",
    .description =
        "Reads tensor IR (or a model), runs the passes and prints the result. The IR is\n"
        "verified after each. `-` reads standard input.\n",
    .example = "gru.ir --passes simplify,hoist",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .lists_passes = true,
    .run = optimize,
};
