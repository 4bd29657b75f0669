/* top-k: picks the few positions that are read from one end of a sort, one after the other.
 *
 *     order = sort x                  order = recur over 8 from key = -inf, at = -1 {
 *     y = order[:8]           ->        open = (x, position) > (key, at)
 *                                       key = min(where(open, x, inf))
 *                                       at = min(where(open and x == key, position, inf))
 *                                     }
 *
 * Each pick is two reductions of whole vectors. Positions are floats, to fill the same lanes. A NaN
 * sorts last, so it becomes an infinite key at a position past the end. */
#include "ir/target/cost.h"
#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"
#include "passes/passes.h"

#include <math.h>

/* The simple instructions that one element takes in a round of a merge sort, and that one vector
 * takes in a pick. Twice the longest row must still count exactly in floats. */
enum { MERGE_STEP = 24, PICK_STEP = 16, LONGEST_ROW = 1 << 23 };

typedef struct Picking {
    const Target *target;
    Uses uses;
} Picking;

/* A sort's keys, in an order in which the wanted end comes first. */
typedef struct Ranked {
    Value *keys, *positions;
    int axis;
} Ranked;

static bool reads_an_end(const Op *slice, const Op *sort) {
    const Attributes *part = &slice->attributes;
    const Size *extent = value_extent(op_result(sort), sort->attributes.axis);
    return part->axis == sort->attributes.axis &&
           ((part->step == 1 && size_is(part->start, 0)) ||
            (part->step == -1 && part->start == size_offset(extent, -1)));
}

static bool repays_picks(const Target *target, const Size *count, const Size *extent) {
    double length = size_typical(extent);
    double pick = PICK_STEP * ceil(length / target->lanes) + cost_of_lane_sums(target, 2);
    return size_is_constant(count) && extent->range.most <= LONGEST_ROW &&
           is_clear_gain(MERGE_STEP * length * log2(length), (double)size_value(count) * pick);
}

static Ranked rank_keys(Builder *builder, Value *keys, int axis, bool is_from_end) {
    Shape shape = keys->type.shape;
    const Size *extent = shape.extents[axis];
    Value *counted = build_iota(builder, size_constant(extent->owner, 0), extent);
    counted = build_convert(builder, build_convert(builder, counted, ELEMENT_I32), ELEMENT_F32);
    Value *positions = build_broadcast(builder, counted, shape, axes_range(axis, 1));
    Value *is_nan = build_binary(builder, SCALAR_NOT_EQUAL, keys, keys);
    keys = build_select(builder, is_nan, build_number(builder, keys, INFINITY), keys);
    positions = build_select(
        builder, is_nan, build_with_number(builder, SCALAR_ADD, positions, LONGEST_ROW), positions);
    if (!is_from_end) return (Ranked){keys, positions, axis};
    return (Ranked){build_unary(builder, SCALAR_NEGATE, keys),
                    build_unary(builder, SCALAR_NEGATE, positions), axis};
}

static Value *along_row(Builder *builder, const Ranked *ranked, Value *value) {
    return build_repeat(builder, value, ranked->axis, value_extent(ranked->keys, ranked->axis));
}

static Value *least_where(Builder *builder, const Ranked *ranked, Value *condition, Value *x) {
    Value *terms = build_select(builder, condition, x, build_number(builder, x, INFINITY));
    return build_reduce(builder, SCALAR_MIN, terms, axes_range(ranked->axis, 1));
}

static Block *build_pick_step(Builder *builder, const Ranked *ranked, Values firsts) {
    block_begin(builder);
    Values last = block_arguments_like(builder, firsts);
    Value *key = along_row(builder, ranked, last.items[0]),
          *position = along_row(builder, ranked, last.items[1]);
    Value *is_later_tie =
        build_binary(builder, SCALAR_AND, build_binary(builder, SCALAR_EQUAL, key, ranked->keys),
                     build_binary(builder, SCALAR_LESS, position, ranked->positions));
    Value *is_open = build_binary(
        builder, SCALAR_OR, build_binary(builder, SCALAR_LESS, key, ranked->keys), is_later_tie);
    key = least_where(builder, ranked, is_open, ranked->keys);
    Value *is_least =
        build_binary(builder, SCALAR_EQUAL, along_row(builder, ranked, key), ranked->keys);
    position = least_where(builder, ranked, build_binary(builder, SCALAR_AND, is_open, is_least),
                           ranked->positions);
    return block_end(builder, VALUES(key, position, position));
}

static Value *build_picks(Builder *builder, const Ranked *ranked, const Size *count) {
    Type row = {ELEMENT_F32, shape_remove(ranked->keys->type.shape, ranked->axis)};
    Value *lowest = build_splat(builder, row, (Scalar){.real = -INFINITY});
    Values firsts = VALUES(lowest, lowest);
    Attributes loop = {.form = LOOP_FORM_SEQUENTIAL, .count = 2, .length = count};
    Values results =
        build_loop(builder, OP_RECUR, loop, firsts, build_pick_step(builder, ranked, firsts));
    Value *positions =
        build_convert(builder, build_unary(builder, SCALAR_ABS, LAST(results)), ELEMENT_I32);
    positions = build_with_number(builder, SCALAR_AND, positions, LONGEST_ROW - 1);
    return build_convert(builder, build_move_axis(builder, positions, 0, ranked->axis),
                         ELEMENT_I64);
}

static bool pick_op(Rewriter *rewriter, const Op *op) {
    const Picking *picking = rewriter->context;
    const Op *sort = op->kind == OP_SLICE ? value_defined_by(op_operand(op, 0), OP_SORT) : NULL;
    if (!sort || op_operand(sort, 0)->type.element != ELEMENT_F32 || !reads_an_end(op, sort) ||
        users_of(&picking->uses, op_result(sort)).count > 1)
        return false;
    int axis = sort->attributes.axis;
    const Size *count = value_extent(op_result(op), axis);
    if (!repays_picks(picking->target, count, value_extent(op_result(sort), axis))) return false;
    Ranked ranked = rank_keys(rewriter->builder, rewritten(rewriter, op_operand(sort, 0)), axis,
                              op->attributes.step < 0);
    rewrite_set(rewriter, op_result(op), build_picks(rewriter->builder, &ranked, count));
    return true;
}

void pick_top_k(Module *module, Function *function, const PassOptions *options) {
    Picking picking = {platform_lead(&options->platform), uses_find(module->arena, function->body)};
    rewrite_function(module, function, pick_op, &picking);
}
