/* Contractions and reductions that aren't in a register tile. Where the result varies along the
 * lanes, each lane keeps its own total. Where it doesn't, the lanes go along the sum instead, and
 * are combined at the end. */
#include "passes/analysis/work.h"
#include "passes/lower/emitter.h"
#include "passes/math/arithmetic.h"
#include "passes/math/formula.h"

typedef struct Summing {
    Emitter *emitter;
    const Op *op;
    const Index *index;
    Shape extents;
    Index summed;
    bool is_vector;
    const Size *lane; /* set if the lanes go along the last axis of the sum */
} Summing;

ScalarOp combiner_of(const Op *op) {
    return op->kind == OP_REDUCE ? op->attributes.scalar : SCALAR_ADD;
}

bool sum_rounds(const Op *op) {
    return value_is_float(op_result(op)) && combiner_of(op) == SCALAR_ADD;
}

LoopOp *combine_totals(Emitter *emitter, const Op *op, LoopOp *left, LoopOp *right) {
    return lower_scalar(&emitter->builder, combiner_of(op), (LoopOp *[]){left, right},
                        op_result(op)->type.element);
}

LoopOp *sum_identity(Emitter *emitter, const Op *op, bool is_vector) {
    Element element = op_result(op)->type.element;
    return loop_constant(&emitter->builder, (LoopType){machine_of(element), .is_vector = is_vector},
                         scalar_identity(combiner_of(op), element));
}

/* Adds a term that is a product with a multiply-add, as a contraction does. Returns NULL for any
 * other term. */
static LoopOp *add_product(Emitter *emitter, const Op *op, Index index, LoopOp *total) {
    const Value *term = op_operand(op, 0);
    while (value_defined_by(term, OP_TRANSPOSE) &&
           users_of(&emitter->kernels->uses, term).count == 1) {
        index = operand_index(term->op, 0, &index, NULL);
        term = op_operand(term->op, 0);
    }
    const Op *product = combiner_of(op) == SCALAR_ADD ? fusible_product(emitter, term) : NULL;
    if (!product) return NULL;
    LoopOp *first = emit_element(emitter, op_operand(product, 0), &index);
    return loop_multiply_add(&emitter->builder, first,
                             emit_element(emitter, op_operand(product, 1), &index), total);
}

static void store_term(Emitter *emitter, const Op *op, int operand, const Index *index,
                       LoopOp *element) {
    for (int i = 0; emitter->kernel && i < emitter->kernel->outputs.count; i++) {
        const Output *output = &emitter->kernel->outputs.items[i];
        if (is_written_as_term(output, op, operand))
            emit_store(emitter, &output->storage, index, element);
    }
}

LoopOp *sum_step(Emitter *emitter, const Op *op, const Index *index, const Index *summed,
                 LoopOp *total) {
    LoopOp *factors[2] = {0};
    step_readout_sweeps(emitter, op, summed);
    if (op->attributes.packing)
        return add_dot(&emitter->builder, emit_words(emitter, op, index, summed), total);
    LoopOp *fused = op->kind == OP_REDUCE
                        ? add_product(emitter, op, operand_index(op, 0, index, summed), total)
                        : NULL;
    if (fused) return fused;

    EACH (i, op->operands) {
        Index inner = operand_index(op, i, index, summed);
        factors[i] = emit_element(emitter, op_operand(op, i), &inner);
        store_term(emitter, op, i, &inner, factors[i]);
    }
    if (op->kind == OP_REDUCE) return combine_totals(emitter, op, total, factors[0]);
    LoopBuilder *builder = &emitter->builder;
    if (op->attributes.skips_zeros && !emitter->is_in_support) {
        LoopOp *zero = sum_identity(emitter, op, false);
        LoopOp *operands[] = {loop_binary(builder, LOOP_EQUAL, factors[0], zero), zero, factors[1]};
        factors[1] = lower_scalar(builder, SCALAR_SELECT, operands, op_result(op)->type.element);
    }
    return loop_multiply_add(builder, factors[0], factors[1], total);
}

static LoopOp *sum_from_axis(Summing *summing, int axis, LoopOp *total);

static LoopOp *sum_at(Summing *summing, int axis, const Size *step, LoopOp *total) {
    if (summing->lane && axis == summing->extents.rank - 1)
        step = size_add(size_scale(step, summing->emitter->builder.function->target->lanes),
                        summing->lane);
    summing->summed.at[axis] = step;
    if (axis == summing->extents.rank - 1 || !is_long_sum(summing->op) ||
        !value_is_float(op_result(summing->op)))
        return sum_from_axis(summing, axis + 1, total);
    LoopOp *part = sum_from_axis(summing, axis + 1,
                                 sum_identity(summing->emitter, summing->op, summing->is_vector));
    return combine_totals(summing->emitter, summing->op, total, part);
}

static LoopOp *sum_over_range(Summing *summing, int axis, const Size *first, const Size *end,
                              LoopOp *total) {
    LoopBuilder *builder = &summing->emitter->builder;
    LoopOp *running = loop_variable(builder, total, "sum");
    Counter step = count_from(summing->emitter, "k", first, end, 1);
    const Target *target = builder->function->target;
    if (step.loop && target->is_gpu) step.loop->unroll = target->rates->sums_in_flight;
    loop_assign(builder, running, sum_at(summing, axis, step.value, loop_read(builder, running)));
    count_end(summing->emitter, step);
    cut_long_chain(builder, step, end->range.most);
    return loop_read(builder, running);
}

static bool is_extreme_of_floats(ScalarOp combiner, Element element) {
    return element_is_float(element) && (combiner == SCALAR_MAX || combiner == SCALAR_MIN);
}

/* Combines `count` terms from `first` on, as a balanced tree. */
static LoopOp *combine_as_tree(Summing *summing, int axis, const Size *first, int count) {
    if (count > 1) {
        LoopOp *left = combine_as_tree(summing, axis, first, count / 2);
        return combine_totals(
            summing->emitter, summing->op, left,
            combine_as_tree(summing, axis, size_offset(first, count / 2), count - count / 2));
    }
    summing->summed.at[axis] = size_add(
        size_scale(first, summing->emitter->builder.function->target->lanes), summing->lane);
    Index term = operand_index(summing->op, 0, summing->index, &summing->summed);
    return loop_splat(&summing->emitter->builder,
                      emit_element(summing->emitter, op_operand(summing->op, 0), &term));
}

static bool is_in_memory(const Emitter *emitter, const Value *value) {
    return placement_of(emitter->kernels, emitter->kernel, value) ||
           (value->op && op_forwards(value->op) && is_in_memory(emitter, op_operand(value->op, 0)));
}

/* A maximum that passes on NaNs has a long latency, and is the same in any order. So the terms are
 * combined a few at a time, if they are only loaded. */
static bool combines_as_trees(const Summing *summing, int axis) {
    const Emitter *emitter = summing->emitter;
    const Op *op = summing->op;
    return summing->lane && axis == summing->extents.rank - 1 && emitter->kernel &&
           is_extreme_of_floats(combiner_of(op), op_result(op)->type.element) &&
           !emitter->kernel->sweeps.count && is_in_memory(emitter, op_operand(op, 0));
}

static LoopOp *sum_over_trees(Summing *summing, int axis, const Size *steps, LoopOp *total) {
    enum { TREE_TERMS = 8 };
    Emitter *emitter = summing->emitter;
    LoopBuilder *builder = &emitter->builder;
    if (size_is_constant(steps) && size_value(steps) <= TREE_TERMS && total->kind == LOOP_CONSTANT)
        return size_is(steps, 0) ? total
                                 : combine_as_tree(summing, axis, size_constant(emitter->sizes, 0),
                                                   (int)size_value(steps));
    const Size *trees = size_floordiv(steps, size_constant(emitter->sizes, TREE_TERMS)),
               *done = size_scale(trees, TREE_TERMS);
    LoopOp *running = loop_variable(builder, total, "extreme");
    Counter tree = count_to(emitter, "k", trees);
    LoopOp *part = combine_as_tree(summing, axis, size_scale(tree.value, TREE_TERMS), TREE_TERMS);
    loop_assign(builder, running,
                combine_totals(emitter, summing->op, loop_read(builder, running), part));
    count_end(emitter, tree);
    total = loop_read(builder, running);
    return done == steps ? total : sum_over_range(summing, axis, done, steps, total);
}

/* A processor that runs in order pays for a loop's every instruction. */
static bool is_written_out(const Summing *summing) {
    /* This limits code size. */
    enum { MOST_TERMS = 16 };
    const Emitter *emitter = summing->emitter;
    const Target *target = emitter->builder.function->target;
    if (!is_long_sum(summing->op)) return true;
    int64_t terms = shape_count(emitter->sizes, &summing->extents)->range.most;
    if (target->is_gpu)
        return is_readout(emitter->kernel, summing->op) && terms <= MOST_OWN_CARRIES;
    return target->is_microcontroller && !is_integer_product(summing->op) && terms <= MOST_TERMS;
}

static LoopOp *sum_over_steps(Summing *summing, int axis, const Size *steps, LoopOp *total) {
    Emitter *emitter = summing->emitter;
    const Size *zero = size_constant(emitter->sizes, 0);
    if (size_is_constant(steps) && (size_value(steps) <= 1 || is_written_out(summing))) {
        for (int64_t step = 0; step < size_value(steps); step++)
            total = sum_at(summing, axis, size_constant(emitter->sizes, step), total);
        return total;
    }
    if (combines_as_trees(summing, axis)) return sum_over_trees(summing, axis, steps, total);
    if (!sum_rounds(summing->op) || steps->range.most <= TERMS_PER_BLOCK)
        return sum_over_range(summing, axis, zero, steps, total);
    LoopOp *grand_total = loop_variable(&emitter->builder, total, "total");
    Counter block = count_from(emitter, "block", zero, steps, TERMS_PER_BLOCK);
    LoopOp *part = sum_over_range(summing, axis, block.value,
                                  size_min(size_offset(block.value, TERMS_PER_BLOCK), steps),
                                  sum_identity(emitter, summing->op, summing->is_vector));
    loop_assign(
        &emitter->builder, grand_total,
        combine_totals(emitter, summing->op, loop_read(&emitter->builder, grand_total), part));
    count_end(emitter, block);
    return loop_read(&emitter->builder, grand_total);
}

/* Adds the terms past the last whole vector. */
static LoopOp *sum_tail(Summing *summing, int axis, const Size *vectors, const Size *left,
                        LoopOp *total) {
    Emitter *emitter = summing->emitter;
    LoopBuilder *builder = &emitter->builder;
    LoopOp *result = loop_variable(builder, total, "sum"), *count = emit_size(emitter, left);
    if (!size_is_constant(left))
        loop_if(builder, loop_binary(builder, LOOP_LESS, loop_i64(builder, 0), count));
    emitter->lanes.count = count;
    LoopOp *is_used = loop_binary(builder, LOOP_LESS, loop_lanes(builder),
                                  loop_convert(builder, count, MACHINE_I32));
    LoopOp *longer = sum_at(summing, axis, vectors, total);
    loop_assign(builder, result,
                lower_scalar(builder, SCALAR_SELECT, (LoopOp *[]){is_used, longer, total},
                             op_result(summing->op)->type.element));
    emitter->lanes.count = NULL;
    if (!size_is_constant(left)) loop_close(builder);
    return loop_read(builder, result);
}

static LoopOp *sum_from_axis(Summing *summing, int axis, LoopOp *total) {
    Emitter *emitter = summing->emitter;
    if (axis == summing->extents.rank)
        return sum_step(emitter, summing->op, summing->index, &summing->summed, total);
    const Size *extent = summing->extents.extents[axis];
    if (!summing->lane || axis < summing->extents.rank - 1)
        return sum_over_steps(summing, axis, extent, total);
    const Size *lanes = size_constant(emitter->sizes, emitter->builder.function->target->lanes);
    const Size *vectors = size_floordiv(extent, lanes), *left = size_modulo(extent, lanes);
    total = sum_over_steps(summing, axis, vectors, total);
    return size_is(left, 0) ? total : sum_tail(summing, axis, vectors, left, total);
}

/* Maps a float's bits to an integer that is ordered as the floats are, and back. */
static LoopOp *in_float_order(LoopBuilder *builder, LoopOp *bits) {
    LoopOp *sign = with_integer(builder, LOOP_SHIFT_SIGNED, bits, 31);
    return loop_binary(builder, LOOP_XOR, bits, with_integer(builder, LOOP_AND, sign, INT32_MAX));
}

/* Integers need no test for NaN at each step. The integer that wins over all is one's image. */
static LoopOp *extreme_of_lanes(Emitter *emitter, ScalarOp combiner, LoopOp *totals) {
    LoopBuilder *builder = &emitter->builder;
    LoopOp *keys = replace_where(builder, is_nan(builder, totals),
                                 combiner == SCALAR_MAX ? INT32_MAX : INT32_MIN,
                                 in_float_order(builder, loop_bitcast(builder, totals)));
    return loop_bitcast(
        builder, in_float_order(builder, combine_lanes(emitter, combiner, ELEMENT_I32, keys)));
}

LoopOp *combine_lanes(Emitter *emitter, ScalarOp combiner, Element element, LoopOp *totals) {
    LoopBuilder *builder = &emitter->builder;
    if (is_extreme_of_floats(combiner, element) && element == ELEMENT_F32 &&
        builder->function->target->lanes > 4)
        return extreme_of_lanes(emitter, combiner, totals);
    bool is_mask = totals->type.machine == MACHINE_BOOL;
    if (is_mask) totals = lower_scalar(builder, SCALAR_CONVERT, &totals, ELEMENT_I32);
    if (is_mask) element = ELEMENT_I32;
    for (int distance = builder->function->target->lanes / 2; distance; distance /= 2) {
        LoopOp *swapped = loop_swap_lanes(builder, totals, distance);
        totals = lower_scalar(builder, combiner, (LoopOp *[]){totals, swapped}, element);
    }
    LoopOp *total = loop_emit(builder, (LoopOp){LOOP_FIRST_LANE, loop_type(totals->type.machine),
                                                .operands = LOOP_OPS(totals)});
    return is_mask ? lower_scalar(builder, SCALAR_CONVERT, &total, ELEMENT_BOOL) : total;
}

static bool suits_lanes(const Summing *summing) {
    int lanes = summing->emitter->builder.function->target->lanes;
    return lanes > 1 && is_long_sum(summing->op) && !is_integer_product(summing->op) &&
           op_result(summing->op)->type.element != ELEMENT_I64 &&
           summing->extents.extents[summing->extents.rank - 1]->range.most > lanes / 2;
}

LoopOp *evaluate_sum(Emitter *emitter, const Op *op, const Index *index) {
    if (emitter->team && emitter->builder.scope == emitter->row_scope && is_long_sum(op))
        return evaluate_team_sum(emitter, op, index);
    Lanes outer = emitter->lanes;
    Summing summing = {emitter, op, index, summed_shape(op),
                       .is_vector = outer.lane && index_mentions(index, outer.lane)};
    summing.summed.rank = summing.extents.rank;
    if (summing.is_vector || !suits_lanes(&summing))
        return sum_from_axis(&summing, 0, sum_identity(emitter, op, summing.is_vector));
    summing.is_vector = true;
    summing.lane =
        local_variable(emitter, (Range){0, emitter->builder.function->target->lanes - 1});
    emitter->lanes = (Lanes){.lane = summing.lane};
    LoopOp *totals = sum_from_axis(&summing, 0, sum_identity(emitter, op, true));
    emitter->lanes = outer;
    return combine_lanes(emitter, combiner_of(op), op_result(op)->type.element, totals);
}
