/* What kernels and their buffers are called, in generated code and in a profile. */
#include "passes/lower/lowering.h"

#include <string.h>

const char *buffer_label(Arena *arena, const Buffer *buffer) {
    /* A prepared weight is its source's name, a # and a number. */
    size_t length = buffer->parameter ? strcspn(buffer->name, "#") : strlen(buffer->name);
    return buffer->name[length] ? string_copy(arena, buffer->name, length) : buffer->name;
}

const char *kernel_kind(const Kernel *kernel) {
    if (kernel->sweeps.count) return "sweep";
    if (kernel->sums.count)
        return kernel->sums.items[0].op->kind == OP_CONTRACT ? "product" : "reduction";
    if (kernel->ops.count) return "elementwise";
    EACH (i, kernel->references)
        if (!kernel->references.items[i].is_write) return "copy";
    return "fill";
}

/* The layer whose weight the kernel sums over: `blocks.0.up` for `blocks.0.up.weight`. */
static const char *summed_layer(Arena *arena, const Kernel *kernel) {
    EACH (i, kernel->references) {
        const Reference *reference = &kernel->references.items[i];
        if (!reference->summed || !reference->buffer->parameter) continue;
        const char *name = buffer_label(arena, reference->buffer), *dot = strrchr(name, '.');
        return dot ? string_copy(arena, name, (size_t)(dot - name)) : name;
    }
    return NULL;
}

const char *kernel_subject(Arena *arena, const Kernel *kernel) {
    const char *layer = kernel->sweeps.count ? NULL : summed_layer(arena, kernel);
    if (layer) return layer;
    EACH (i, kernel->outputs) {
        const Buffer *buffer = kernel->outputs.items[i].storage.buffer;
        if (buffer->kind == BUFFER_TENSOR) return buffer->name;
    }
    EACH (i, kernel->outputs)
        if (kernel->outputs.items[i].value->name) return kernel->outputs.items[i].value->name;
    EACH (i, kernel->ops)
        EACH (j, kernel->ops.items[i]->results) {
            const char *name = kernel->ops.items[i]->results.items[j]->name;
            if (name) return name;
        }
    EACH (i, kernel->references) {
        const Buffer *buffer = kernel->references.items[i].buffer;
        if (buffer->kind != BUFFER_SCRATCH) return buffer_label(arena, buffer);
    }
    return NULL;
}

/* Keeps each file's lines in order, and each line once. Returns the new count. */
static int insert_line(Span *spans, int count, Span span) {
    int place = 0;
    while (place < count && (spans[place].source != span.source || spans[place].line < span.line))
        place++;
    if (!span.source || (place < count && spans[place].line == span.line)) return count;
    memmove(spans + place + 1, spans + place, sizeof span * (size_t)(count - place));
    spans[place] = span;
    return count + 1;
}

void quote_source_lines(Arena *arena, LoopFunction *function, const Kernel *kernel) {
    /* This limits the size of the comment on a generated kernel. */
    enum { MOST_LINES = 12 };
    Span spans[MOST_LINES];
    int count = 0;
    for (int i = kernel->ops.count - 1; i >= 0 && count < MOST_LINES; i--)
        count = insert_line(spans, count, span_in_user_code(kernel->ops.items[i]->span));
    for (int i = 0; i < count; i++) {
        const char *text = span_line_text(arena, spans[i]);
        PUSH(arena, function->comments,
             string_format(arena, "%s: %s", span_place(arena, spans[i]),
                           text + strspn(text, " \t")));
    }
}

/* Scratch buffers of several names may share a slot of the workspace, and so its pointer. */
LoopOp *name_pointer(Arena *arena, LoopOp *pointer, const Buffer *buffer) {
    if (!pointer || buffer->kind == BUFFER_TENSOR) return pointer;
    const char *name = buffer_label(arena, buffer);
    bool is_shared = pointer->name && !string_equal(pointer->name, name);
    pointer->name = is_shared ? "scratch" : name;
    return pointer;
}
