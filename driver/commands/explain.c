/* sluice explain: what the compiler did to each line of a model, and what the result costs. */
#include "compiler/explain.h"
#include "driver/options.h"

static bool run(const Options *options, Error *error) {
    Text report = {.arena = error->arena};
    bool ok = explain(&report, &options->compile, error);
    fputs(text_string(&report), stdout);
    return ok;
}

static const Flag flags[] = {
    STREAM_FLAG("explain the streaming form along DIM too"),
    VJP_FLAG("explain the gradient of each entry instead"),
};

const Command explain_command = {
    .name = "explain",
    .summary = "say what the compiler did to each line, and what the model costs",
    .usage = "MODEL [FLAGS]",
    .description =
        "Shows what was fused, scanned or streamed, and why a recurrence stayed sequential,\n"
        "under each source line. Then gives the parameters, FLOPs, state and workspace, as\n"
        "formulas and at the --dim sizes.\n",
    .example = "gru.slc --dim B=1 --dim T=1000",
    .tries_dimensions = true,
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .relies_on_weights = true,
    .run = run,
};
