/* sluice explain: what the compiler did to each line of a model, and what the result costs. */
#include "driver/describe.h"
#include "driver/figures.h"
#include "driver/known_weights.h"
#include "driver/load.h"
#include "driver/sample.h"
#include "passes/analysis/work.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct Note {
    Span span; /* in the user's code */
    int order;
    const Remark *remark;
} Note;

static const char *note_path(const Note *note) {
    return note->span.source ? note->span.source->path : "";
}

static int compare_lines(const Note *left, const Note *right) {
    int order = strcmp(note_path(left), note_path(right));
    return order ? order : left->span.line - right->span.line;
}

static int compare_notes(const void *left, const void *right) {
    int order = compare_lines(left, right);
    return order ? order : ((const Note *)left)->order - ((const Note *)right)->order;
}

static void print_line(Arena *arena, Span span) {
    const char *text = span_line_text(arena, span);
    if (span.source)
        printf("%s:%d: %s\n", span.source->path, span.line, text + strspn(text, " \t"));
    else
        puts("the whole model");
}

static void print_remarks(const Module *module, bool names_entries) {
    int count = module->remarks.count;
    Note *notes = NEW_ARRAY(module->arena, Note, count + 1);
    EACH (i, module->remarks) {
        const Remark *remark = &module->remarks.items[i];
        notes[i] = (Note){span_in_user_code(remark->span), i, remark};
    }
    qsort(notes, (size_t)count, sizeof *notes, compare_notes);
    for (int i = 0; i < count; i++) {
        const Remark *remark = notes[i].remark;
        if (!i || compare_lines(&notes[i - 1], &notes[i])) print_line(module->arena, notes[i].span);
        printf("    %s: %s", remark->pass, remark->text);
        if (names_entries && remark->function) printf(" (in %s)", remark->function);
        putchar('\n');
    }
    if (count) putchar('\n');
}

static void print_parameters(const Interface *interface) {
    int64_t count = 0;
    EACH (i, interface->parameters) {
        const Shape *shape = &interface->parameters.items[i]->type.shape;
        int64_t elements = 1;
        for (int axis = 0; axis < shape->rank; axis++)
            elements *= size_value(shape->extents[axis]);
        count += elements;
    }
    printf("parameters: %" PRId64 " in %d tensor%s; %" PRId64 " bytes when packed\n", count,
           interface->parameters.count, interface->parameters.count == 1 ? "" : "s",
           interface->packed_size);
}

static Bindings print_sizes(Arena *arena, const Entry *entry, const int64_t *dimensions) {
    Bindings bindings = {0};
    EACH (i, entry->dimensions) {
        if (dimensions[i] == UNKNOWN_SIZE) continue;
        printf("%s %s = %" PRId64, bindings.count ? "," : "  at",
               size_string(entry->dimensions.items[i]), dimensions[i]);
        PUSH(arena, bindings, (Binding){entry->dimensions.items[i], dimensions[i]});
    }
    if (bindings.count) putchar('\n');
    return bindings;
}

static void print_costs(const Options *options, const PassOptions *passes, Module *module,
                        const Entry *entry, const int64_t *dimensions) {
    Bindings bindings = print_sizes(module->arena, entry, dimensions);
    const Function *whole = entry->calls[ROLE_WHOLE].function;
    print_figure("FLOPs", block_flops(module, whole->body), &bindings);
    print_other_costs(options, passes, whole->name, dimensions, module->arena);
    print_figure("workspace bytes", entry->workspace_size, &bindings);
    if (!entry_streams(entry)) return;
    const Function *push = entry->calls[ROLE_PUSH].function,
                   *flush = entry->calls[ROLE_FLUSH].function;
    printf("  streams along %s, which below is the length of a push\n", size_string(push->along));
    print_figure("FLOPs in a push", block_flops(module, push->body), &bindings);
    print_figure("state bytes", entry->state_size, &bindings);
    print_figure("stream workspace bytes", entry->stream_workspace_size, &bindings);
    if (flush && flush->written) print_figure("positions of delay", flush->written, &bindings);
}

/* Tries the stream pass on a fresh copy of the entry. */
static bool print_streaming(const Options *options, PassOptions passes, const char *entry,
                            const char *dimension, Error *error) {
    Module *module = reload_entry(options, entry, NULL, error);
    if (!module) return false;
    Error refusal = {.arena = error->arena};
    passes.stream_dimension = dimension;
    passes.streams_only = true;
    if (run_graph_passes(module, &passes, &refusal)) {
        const Entry *streamed = interface_find_entry(interface_create(module, "model"), entry);
        if (streamed && entry_streams(streamed))
            printf("  streams along %s (--stream %s), with %s bytes of state\n", dimension,
                   dimension, size_string(streamed->state_size));
        return true;
    }
    if (refusal.fault == FAULT_INTERNAL) {
        *error = refusal;
        return false;
    }
    printf("  doesn't stream along %s: %s\n", dimension, refusal.message);
    if (refusal.span.source) {
        fputs("    ", stdout);
        print_line(error->arena, span_in_user_code(refusal.span));
    }
    return true;
}

static bool print_streaming_choices(const Options *options, const PassOptions *passes,
                                    const ModelEntry *entry, Error *error) {
    const Module *module = reload_entry(options, entry->name, NULL, error);
    if (!module) return false;
    const Function *function = module_find_function(module, entry->name, ROLE_WHOLE);
    for (int i = 0; i < entry->dimension_count; i++)
        if (is_time_dimension(function, i) &&
            !print_streaming(options, *passes, entry->name, entry->dimensions[i].name, error))
            return false;
    return true;
}

static bool explain(const Options *options, Error *error) {
    PassOptions passes;
    if (!get_pass_options(options, "native", &passes, error)) return false;
    offer_weights(&options->request.weights, &passes, error->arena);
    Module *module = load_module(options, 0, error);
    if (!module) return false;
    const Model *model = describe_entries(module);
    if (!run_graph_passes(module, &passes, error)) return false;
    const LoopModule *loops = run_lowering(module, &passes, error);
    if (!loops) return false;

    print_remarks(module, model->entry_count > 1);
    print_parameters(loops->interface);
    if (module->sample_rate) printf("sample rate: %" PRId64 " Hz\n", module->sample_rate);
    for (int i = 0; i < model->entry_count; i++) {
        const ModelEntry *entry = &model->entries[i];
        const int64_t *dimensions = parse_dimensions(entry, options->dimensions, error);
        if (!dimensions) return false;
        printf("\n%s\n", entry_signature(error->arena, entry));
        print_costs(options, &passes, module, interface_find_entry(loops->interface, entry->name),
                    dimensions);
        if (!passes.stream_dimension && !options->derives_vjp &&
            !print_streaming_choices(options, &passes, entry, error))
            return false;
    }
    return true;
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
    .run = explain,
};
