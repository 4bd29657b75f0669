/* sluice opt: chosen graph passes, from text to text. */
#include "compiler/load.h"
#include "compiler/stages.h"
#include "driver/options.h"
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

static bool run(const Options *options, Error *error) {
    Module *module = load_module(&options->compile, LOAD_FIXING_DIMENSIONS, error);
    Names names = split_at_commas(error->arena, options->passes);
    if (!module || !apply_passes(module, names, &options->compile, error)) return false;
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
    .relies_on_weights = true,
    .run = run,
};
