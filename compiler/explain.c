#include "compiler/explain.h"

#include "compiler/describe.h"
#include "compiler/figures.h"
#include "compiler/load.h"
#include "compiler/sample.h"
#include "compiler/stages.h"
#include "ir/interface/interface.h"
#include "passes/analysis/work.h"
#include "passes/gpu/lower/traffic.h"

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

static void print_line(Text *out, Span span) {
    const char *text = span_line_text(out->arena, span);
    if (span.source)
        text_format(out, "%s:%d: %s\n", span.source->path, span.line, text + strspn(text, " \t"));
    else
        text_append(out, "the whole model\n");
}

static void print_remarks(Text *out, const Module *module, bool names_entries) {
    int count = module->remarks.count;
    Note *notes = NEW_ARRAY(module->arena, Note, count + 1);
    EACH (i, module->remarks) {
        const Remark *remark = &module->remarks.items[i];
        notes[i] = (Note){span_in_user_code(remark->span), i, remark};
    }
    qsort(notes, (size_t)count, sizeof *notes, compare_notes);
    for (int i = 0; i < count; i++) {
        const Remark *remark = notes[i].remark;
        if (!i || compare_lines(&notes[i - 1], &notes[i])) print_line(out, notes[i].span);
        text_format(out, "    %s: %s", remark->pass, remark->text);
        if (names_entries && remark->function) text_format(out, " (in %s)", remark->function);
        text_append(out, "\n");
    }
    if (count) text_append(out, "\n");
}

static void print_parameters(Text *out, const Interface *interface) {
    int64_t count = 0;
    EACH (i, interface->parameters) {
        const Shape *shape = &interface->parameters.items[i]->type.shape;
        int64_t elements = 1;
        for (int axis = 0; axis < shape->rank; axis++)
            elements *= size_value(shape->extents[axis]);
        count += elements;
    }
    text_format(out, "parameters: %" PRId64 " in %d tensor%s; %" PRId64 " bytes when packed\n",
                count, interface->parameters.count, interface->parameters.count == 1 ? "" : "s",
                interface->packed_size);
}

static Bindings print_sizes(Text *out, Arena *arena, const Entry *entry,
                            const int64_t *dimensions) {
    Bindings bindings = {0};
    EACH (i, entry->dimensions) {
        if (dimensions[i] == UNKNOWN_SIZE) continue;
        text_format(out, "%s %s = %" PRId64, bindings.count ? "," : "  at",
                    size_string(entry->dimensions.items[i]), dimensions[i]);
        PUSH(arena, bindings, (Binding){entry->dimensions.items[i], dimensions[i]});
    }
    if (bindings.count) text_append(out, "\n");
    return bindings;
}

/* Which kernels run depends on the sizes, so these figures have no formula. */
static void print_traffic(Text *out, const KernelFunction *kernels, Bindings bindings,
                          const char *suffix) {
    if (!kernels->is_on_device) return;
    if (bindings.count < kernels->function->dimensions.count) {
        if (!*suffix)
            text_append(
                out, "  for the launches and the bytes moved, give every dimension with --dim\n");
        return;
    }
    Traffic traffic = count_traffic(kernels, bindings);
    text_format(out, "  %-22s %.0f\n", string_format(out->arena, "launches%s", suffix),
                traffic.launches);
    text_format(out, "  %-22s %.0f\n", string_format(out->arena, "bytes moved%s", suffix),
                traffic.bytes);
}

static void print_costs(Text *out, const CompileOptions *options, const KernelModule *kernels,
                        const Entry *entry, const int64_t *dimensions) {
    Module *module = kernels->module;
    Bindings bindings = print_sizes(out, module->arena, entry, dimensions);
    const Function *whole = entry->calls[ROLE_WHOLE].function;
    print_figure(out, "FLOPs", block_flops(module, whole->body), &bindings);
    print_other_costs(out, options, whole->name, dimensions, module->arena);
    const KernelFunction *steps = kernels_of(kernels, whole);
    print_figure(out, "workspace bytes",
                 steps->is_on_device ? steps->workspace_size : entry->workspace_size, &bindings);
    print_traffic(out, steps, bindings, "");
    if (!entry_streams(entry)) return;
    const Function *push = entry->calls[ROLE_PUSH].function,
                   *flush = entry->calls[ROLE_FLUSH].function;
    text_format(out, "  streams along %s, which below is the length of a push\n",
                size_string(push->along));
    print_figure(out, "FLOPs in a push", block_flops(module, push->body), &bindings);
    print_traffic(out, kernels_of(kernels, push), bindings, " in a push");
    print_figure(out, "state bytes", entry->state_size, &bindings);
    print_figure(out, "stream workspace bytes", entry->stream_workspace_size, &bindings);
    if (flush && flush->written) print_figure(out, "positions of delay", flush->written, &bindings);
}

/* Tries the stream pass on a fresh copy of the entry. */
static bool print_streaming(Text *out, const CompileOptions *options, const char *entry,
                            const char *dimension, Error *error) {
    Module *module = reload_entry(options, entry, NULL, error);
    if (!module) return false;
    Error refusal = {.arena = error->arena};
    CompileOptions streaming = *options;
    streaming.stream = dimension;
    streaming.streams_only = true;
    if (optimize(module, &streaming, NULL, &refusal)) {
        const Entry *streamed =
            interface_find_entry(interface_create(module, "model", false), entry);
        if (streamed && entry_streams(streamed))
            text_format(out, "  streams along %s (--stream %s), with %s bytes of state\n",
                        dimension, dimension, size_string(streamed->state_size));
        return true;
    }
    if (refusal.fault == FAULT_INTERNAL) {
        *error = refusal;
        return false;
    }
    text_format(out, "  doesn't stream along %s: %s\n", dimension, refusal.message);
    if (refusal.span.source) {
        text_append(out, "    ");
        print_line(out, span_in_user_code(refusal.span));
    }
    return true;
}

static bool print_streaming_choices(Text *out, const CompileOptions *options,
                                    const ModelEntry *entry, Error *error) {
    const Module *module = reload_entry(options, entry->name, NULL, error);
    if (!module) return false;
    const Function *function = module_find_function(module, entry->name, ROLE_WHOLE);
    for (int i = 0; i < entry->dimension_count; i++)
        if (is_time_dimension(function, i) &&
            !print_streaming(out, options, entry->name, entry->dimensions[i].name, error))
            return false;
    return true;
}

static void note_kernels(void *context, const char *pass, const Module *module,
                         const KernelModule *kernels, const LoopModule *loops) {
    (void)pass, (void)module, (void)loops;
    *(const KernelModule **)context = kernels;
}

bool explain(Text *out, const CompileOptions *options, Error *error) {
    Module *module = load_module(options, 0, error);
    if (!module) return false;
    const Model *model = describe_entries(module);
    const KernelModule *kernels = NULL;
    const LoopModule *loops =
        optimize(module, options, NULL, error)
            ? lower(module, options, &(Observer){note_kernels, (void *)&kernels}, error)
            : NULL;
    if (!loops) return false;

    print_remarks(out, module, model->entry_count > 1);
    print_parameters(out, loops->interface);
    if (module->sample_rate) text_format(out, "sample rate: %" PRId64 " Hz\n", module->sample_rate);
    for (int i = 0; i < model->entry_count; i++) {
        const ModelEntry *entry = &model->entries[i];
        const int64_t *dimensions = parse_dimensions(entry, options->dimensions, error);
        if (!dimensions) return false;
        text_format(out, "\n%s\n", entry_signature(error->arena, entry));
        print_costs(out, options, kernels, interface_find_entry(loops->interface, entry->name),
                    dimensions);
        if (!options->stream && !options->derives_vjp &&
            !print_streaming_choices(out, options, entry, error))
            return false;
    }
    return true;
}
