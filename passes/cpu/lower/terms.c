#include "passes/cpu/lower/terms.h"

#include "passes/cpu/lower/schedule.h"
#include "support/integer.h"

void add_terms(Emitter *emitter, const Op *op, Accumulators sums, LoopOps totals,
               const Index *summed) {
    LoopBuilder *builder = &emitter->builder;
    EACH (i, sums) {
        emitter->lanes.count = sums.items[i].count ? emit_size(emitter, sums.items[i].count) : NULL;
        loop_assign(builder, totals.items[i],
                    sum_step(emitter, op, &sums.items[i].index, summed,
                             loop_read(builder, totals.items[i])));
    }
    emitter->lanes.count = NULL;
}

/* An axis as short as a weight's width stays whole, which costs little accuracy and spares a loop.
 */
Terms begin_terms(Emitter *emitter, const Shape *extents, bool may_cut) {
    /* This is a parameter of the summation, which trades accuracy against a loop. */
    enum { LONGEST_UNCUT = 1 << 16 };
    const Size *zero = size_constant(emitter->sizes, 0), *one = size_constant(emitter->sizes, 1);
    Terms terms = {.first.rank = extents->rank, .end.rank = extents->rank};
    for (int axis = 0; axis < extents->rank; axis++) {
        const Size *extent = extents->extents[axis];
        terms.first.at[axis] = zero;
        terms.end.at[axis] = extent;
        if (!may_cut || extent->range.most <= LONGEST_UNCUT) continue;
        Counter block = count_from(emitter, "block", zero, size_max(extent, one), TERMS_PER_BLOCK);
        PUSH(emitter->builder.arena, terms.loops, block);
        terms.first.at[axis] = block.value;
        terms.end.at[axis] = size_min(size_offset(block.value, TERMS_PER_BLOCK), extent);
    }
    return terms;
}

static bool has_one_row(const Kernel *kernel) {
    int axes = 0;
    for (int axis = 0; axis < kernel->domain.rank; axis++)
        axes += !size_is(kernel->domain.extents[axis], 1);
    return axes == 1 && shape_is_static(&kernel->domain);
}

/* Returns into how many interleaved parts a tile cuts each of its sums, to hide their latency. That
 * changes the order of the terms, so it is for kernels that have one row in every call. */
static int count_parts(const Emitter *emitter, const Op *op, int sums) {
    Shape terms = summed_shape(op);
    if (op->kind != OP_CONTRACT || op->attributes.skips_zeros || !shape_is_static(&terms) ||
        !has_one_row(emitter->kernel))
        return 1;
    int parts = emitter->builder.function->target->rates->sums_in_flight / sums;
    while (parts > 1 && size_value(terms.extents[terms.rank - 1]) % parts)
        parts--;
    return parts > 1 ? parts : 1;
}

static void add_terms_in_parts(Emitter *emitter, const Op *op, Accumulators sums, LoopOps totals,
                               int parts) {
    /* This limits code size. */
    enum { MOST_UNROLLED_TERMS = 48 };
    LoopBuilder *builder = &emitter->builder;
    LoopOps *partial = NEW_ARRAY(builder->arena, LoopOps, parts);
    partial[0] = totals;
    for (int i = sums.count; i < parts * sums.count; i++)
        PUSH(builder->arena, partial[i / sums.count],
             loop_variable(builder, sum_identity(emitter, op, emitter->lanes.lane != NULL), "sum"));
    Shape extents = summed_shape(op);
    Counter counters[MAX_RANK] = {0};
    Index summed = {.rank = extents.rank};
    int last = extents.rank - 1;
    bool is_short =
        size_value(shape_count(emitter->sizes, &extents)) * sums.count <= MOST_UNROLLED_TERMS;
    for (int axis = 0; axis <= last; axis++) {
        int64_t step = axis == last ? parts : 1, trips = size_value(extents.extents[axis]) / step;
        counters[axis] = count_to(emitter, "k", size_constant(emitter->sizes, trips));
        summed.at[axis] = size_scale(counters[axis].value, step);
        if (is_short && counters[axis].loop) counters[axis].loop->unroll = (int)trips;
    }
    for (int part = 0; part < parts; part++, summed.at[last] = size_offset(summed.at[last], 1))
        add_terms(emitter, op, sums, partial[part], &summed);
    for (int axis = last; axis >= 0; axis--)
        count_end(emitter, counters[axis]);
    for (int apart = 1; apart < parts; apart *= 2)
        for (int part = 0; part + apart < parts; part += 2 * apart)
            EACH (i, sums) {
                LoopOp *first = loop_read(builder, partial[part].items[i]);
                loop_assign(builder, partial[part].items[i],
                            loop_binary(builder, LOOP_ADD, first,
                                        loop_read(builder, partial[part + apart].items[i])));
            }
}

/* Adds `count` taps from `summed` on. One row's tap reads what the next row's earlier tap does, so
 * the terms go by what they read, a column at a time. Each sum still has its terms in order. */
static void add_taps(Emitter *emitter, const Op *op, Accumulators sums, LoopOps totals,
                     Index summed, int count) {
    const Size *first = summed.at[summed.rank - 1];
    int rows = LAST(sums).row + 1, columns = sums.count / rows;
    for (int column = 0; column < columns; column++)
        for (int read = 0; read < rows + count - 1; read++)
            for (int row = (int)larger(read - count + 1, 0); row <= smaller(read, rows - 1);
                 row++) {
                int i = columns <= rows ? row * columns + column : column * rows + row;
                summed.at[summed.rank - 1] = size_offset(first, read - row);
                add_terms(emitter, op, (Accumulators){&sums.items[i], 1, 0},
                          (LoopOps){&totals.items[i], 1, 0}, &summed);
            }
}

/* Returns how many of the first taps only meet padding, in all the rows. Skipping them spares the
 * NaN of an infinite weight, which must not depend on where threads cut the rows. */
static const Size *taps_on_padding(const Emitter *emitter, const Op *op, Accumulators sums) {
    const Size *zero = size_constant(emitter->sizes, 0);
    const Op *window = op_operand(op, window_operand(op))->op;
    const Op *concat = value_defined_by(op_operand(window, 0), OP_CONCAT);
    if (!emitter->has_all_rows || !concat || concat->attributes.axis != window->attributes.axis ||
        window->attributes.step != 1 || !value_is_number(op_operand(concat, 0), 0))
        return zero;
    const Size *zeros = value_extent(op_operand(concat, 0), concat->attributes.axis);
    return size_max(size_subtract(zeros, LAST(sums).index.at[sliding_axis(op)]), zero);
}

/* Takes as many taps at a time as the spare registers can hold weights for. */
static void add_sliding_terms(Emitter *emitter, const Op *op, Accumulators sums, LoopOps totals) {
    enum { MOST_TAPS = 4 };
    Shape extents = summed_shape(op);
    Counter counters[MAX_RANK] = {0};
    Index summed = {.rank = extents.rank};
    int last = extents.rank - 1,
        spare = emitter->builder.function->target->registers - sums.count - 1;
    int64_t taps = size_value(extents.extents[last]),
            together = smaller(larger(spare, 1), smaller(taps, MOST_TAPS));
    extents.extents[last] = size_constant(emitter->sizes, taps / together);
    for (int axis = 0; axis <= last; axis++) {
        const Size *first = axis == last ? size_floordiv(taps_on_padding(emitter, op, sums),
                                                         size_constant(emitter->sizes, together))
                                         : size_constant(emitter->sizes, 0);
        counters[axis] = count_from(emitter, "k", first, extents.extents[axis], 1);
        summed.at[axis] = size_scale(counters[axis].value, axis == last ? together : 1);
    }
    add_taps(emitter, op, sums, totals, summed, (int)together);
    count_end(emitter, counters[last]);
    summed.at[last] = size_constant(emitter->sizes, taps - taps % together);
    add_taps(emitter, op, sums, totals, summed, (int)(taps % together));
    for (int axis = last - 1; axis >= 0; axis--)
        count_end(emitter, counters[axis]);
}

/* Tells the prefetches which line of its weight panel this term is in. */
static void note_place_in_panel(Emitter *emitter, const Op *op, const Index *summed) {
    Shape extents = summed_shape(op);
    emitter->lookahead.line = flattened(size_constant(emitter->sizes, 0), summed, &extents);
    emitter->lookahead.length = shape_count(emitter->sizes, &extents);
}

void add_all_terms(Emitter *emitter, const Op *op, Accumulators sums, LoopOps totals,
                   const Terms *block, bool waits) {
    /* With this few multiply-adds for each term, the loop's own instructions are noticeable on wide
     * targets, so the loop is unrolled. These limits and the prefetch distance, TERMS_AHEAD, are
     * tuned break-even points. */
    enum { SMALL_LOOP = 12, NARROW_LANES = 4, TERMS_AHEAD = 48 };
    if (sliding_axis(op) != NO_AXIS && LAST(sums).row && !emitter->imports_constants &&
        !block->loops.count) {
        add_sliding_terms(emitter, op, sums, totals);
        return;
    }
    int parts = waits || block->loops.count ? 1 : count_parts(emitter, op, sums.count);
    if (parts > 1) {
        add_terms_in_parts(emitter, op, sums, totals, parts);
        return;
    }
    Counter counters[MAX_RANK] = {0};
    Index summed = {.rank = block->first.rank};
    for (int axis = 0; axis < summed.rank; axis++) {
        counters[axis] = count_from(emitter, "k", block->first.at[axis], block->end.at[axis], 1);
        summed.at[axis] = counters[axis].value;
    }
    LoopOp *innermost = counters[summed.rank - 1].loop;
    bool is_wide = innermost && emitter->builder.function->target->lanes > NARROW_LANES;
    if (is_wide && sums.count <= SMALL_LOOP && sums.count > 4) innermost->unroll = 2;
    const Size *term = summed.at[summed.rank - 1];
    if (is_wide) emitter->term = term;
    note_place_in_panel(emitter, op, &summed);
    if (is_wide && waits)
        emitter->later_term = size_min(size_offset(term, TERMS_AHEAD),
                                       size_offset(block->end.at[summed.rank - 1], -1));
    add_terms(emitter, op, sums, totals, &summed);
    prefetch_next_panels(emitter);
    emitter->term = emitter->later_term = emitter->lookahead.line = NULL;
    for (int axis = summed.rank - 1; axis >= 0; axis--)
        count_end(emitter, counters[axis]);
}
