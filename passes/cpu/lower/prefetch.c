/* Prefetches the operands that a sum will read later, where the processor wouldn't foresee them. */
#include "passes/cpu/lower/schedule.h"
#include "passes/lower/emitter.h"
#include "support/integer.h"

void emit_prefetch(Emitter *emitter, const Buffer *buffer, const Size *address) {
    LoopOp *pointer = pointer_for(emitter, buffer, &address), *index = emit_size(emitter, address);
    loop_emit(&emitter->builder, (LoopOp){LOOP_PREFETCH, .operands = LOOP_OPS(pointer, index)});
}

void emit_fetches(Emitter *emitter, const Size *part, int64_t parts) {
    int64_t line = line_floats(emitter->builder.function->target);
    EACH (i, emitter->kernel->fetches) {
        const Fetch *fetch = &emitter->kernel->fetches.items[i];
        int64_t length = ceil_divide(fetch->end - fetch->first, parts * line) * line;
        const Size *first = size_offset(size_scale(part, length), fetch->first),
                   *end = size_min(size_constant(emitter->sizes, fetch->end),
                                   shape_count(emitter->sizes, &fetch->shape));
        Counter element =
            count_from(emitter, "ahead", first, size_min(size_offset(first, length), end), line);
        Index index = index_unflatten(element.value, &fetch->shape);
        emit_prefetch(emitter, fetch->buffer, size_at(fetch->address, &fetch->point, &index));
        count_end(emitter, element);
    }
}

/* Prefetches the operand of a later term. Hardware prefetching is too late for a walk down a column
 * of a wide matrix. It is also too late for weights narrower than floats, whose tile has fewer
 * cache lines in flight. */
static void prefetch_later_term(Emitter *emitter, const Buffer *buffer, const Size *address) {
    /* This is a tuned break-even point, in elements. */
    enum { SHORTEST_STRIDE = 128 };
    const Size *stride = emitter->later_term ? size_slope(address, emitter->term) : NULL;
    if (!stride || !size_is_constant(stride)) return;
    bool is_narrow = element_is_narrow(buffer_storage(buffer));
    int64_t line = is_narrow ? size_value(stride) : line_floats(emitter->builder.function->target);
    if (line < line_floats(emitter->builder.function->target) ||
        size_constant_term(address) % line || (!is_narrow && size_value(stride) < SHORTEST_STRIDE))
        return;
    emit_prefetch(emitter, buffer,
                  size_add(address, size_multiply(stride, size_subtract(emitter->later_term,
                                                                        emitter->term))));
}

/* Notes the part of the next weight panel that this term prefetches. A packed operand's panels
 * follow one another, and have a cache line for each term. */
static void plan_next_panel(Emitter *emitter, const Buffer *buffer, const Size *address) {
    Lookahead *ahead = &emitter->lookahead;
    const Size *term = ahead->line ? ahead->line : emitter->term;
    if (!ahead->count || (buffer->kind != BUFFER_WEIGHT && buffer->kind != BUFFER_SCRATCH)) return;
    int64_t line = emitter->builder.function->target->line_bytes /
                   (buffer->parameter ? element_bytes(buffer_storage(buffer)) : LANE_BYTES);
    const Size *panel = size_subtract(address, size_scale(term, line));
    if (size_mentions(panel, emitter->term) || size_constant_term(panel) % line) return;
    const Size *part = size_scale(ahead->length, line / LOOKAHEAD_PARTS);
    const Size *next =
        size_add(panel, size_scale(ahead->length, ceil_divide(ahead->columns, line) * line));
    const Size *start = size_min(size_add(next, size_multiply(ahead->first, part)),
                                 size_subtract(buffer->count, size_multiply(ahead->count, part)));
    const Size *advance = size_scale(ahead->count, line / LOOKAHEAD_PARTS);
    PUSH(emitter->builder.arena, ahead->wanted,
         (Import){size_add(start, size_multiply(advance, term)), .buffer = buffer});
}

void look_ahead_of_load(Emitter *emitter, const Buffer *buffer, const Size *address) {
    prefetch_later_term(emitter, buffer, address);
    plan_next_panel(emitter, buffer, address);
}

/* The prefetches come after the term. Between its loads, they would keep compilers from folding
 * those loads into the multiply-adds. */
void prefetch_next_panels(Emitter *emitter) {
    Imports *wanted = &emitter->lookahead.wanted;
    EACH (i, *wanted)
        emit_prefetch(emitter, wanted->items[i].buffer, wanted->items[i].size);
    *wanted = (Imports){0};
}
