/* split-rows: undoes a merge of batch and time around work that treats each row alike.
 *
 *     y = reshape(tanh(reshape(x, [B * T, C]) @ W), [B, T, D])      ->      y = tanh(x @ W)
 *
 * Frameworks that multiply only matrices leave such a pair around every layer, and so does a
 * recurrence over frequency. The merge hides which axis is time. Each operation that only passes
 * the merged axis along is rebuilt with the two original axes, between reshapes that cancel with
 * those of its neighbours. */
#include "passes/passes.h"

/* A reshape merges the extents `outer` and `inner` into `whole`. `inner` is only known at run
 * time. */
typedef struct Merge {
    const Size *whole, *outer, *inner;
} Merge;

static const Size *count_between(Shape shape, int first, int end) {
    const Size *count = size_constant(shape.extents[0]->owner, 1);
    for (int axis = first; axis < end; axis++)
        count = size_multiply(count, shape.extents[axis]);
    return count;
}

/* Returns how many leading axes together hold `count` elements, or -1. */
static int axes_holding(Shape shape, const Size *count) {
    for (int end = 0; end <= shape.rank; end++)
        if (count_between(shape, 0, end) == count) return end;
    return -1;
}

/* Whether the value is a reshape that merges two extents into this axis. */
static bool is_merged(const Value *value, int axis, Merge *merge) {
    const Op *op = value_defined_by(value, OP_RESHAPE);
    const Size *whole = value_extent(value, axis);
    if (!op || size_is_constant(whole) || !value_rank(op_operand(op, 0))) return false;
    Shape from = op_operand(op, 0)->type.shape, to = value->type.shape;
    int first = axes_holding(from, count_between(to, 0, axis));
    int end = axes_holding(from, count_between(to, 0, axis + 1));
    for (int cut = first + 1; first >= 0 && cut < (end < 0 ? from.rank : end); cut++) {
        const Size *outer = count_between(from, first, cut);
        if (size_is_constant(from.extents[cut]) || size_is(outer, 1)) continue;
        const Size *inner =
            end < 0 ? size_divide_exactly(whole, outer) : count_between(from, cut, end);
        *merge = (Merge){whole, outer, inner};
        return inner && !size_is_constant(inner);
    }
    return false;
}

/* Records the merges that make rows. A merge into a matrix's last axis only lengthens its vectors,
 * and is left alone. */
static void find_merges(Arena *arena, Map *merges, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            find_merges(arena, merges, op->regions[region]);
        int rank = op->kind == OP_RESHAPE ? value_rank(op_result(op)) : 0;
        Merge merge;
        for (int axis = 0; axis < (rank > 1 ? rank - 1 : rank); axis++)
            if (is_merged(op_result(op), axis, &merge))
                map_set_pointer(arena, merges, merge.whole,
                                arena_copy(arena, &merge, sizeof merge));
    }
}

static bool find_in_operands(const Map *merges, Values operands, Merge *merge) {
    EACH (i, operands)
        for (int axis = 0; axis < value_rank(operands.items[i]); axis++)
            if (map_get_pointer(merges, value_extent(operands.items[i], axis)) &&
                is_merged(operands.items[i], axis, merge))
                return true;
    return false;
}

/* Finds the merged extent in a broadcast, such as a loop's initial state, which no reshape made. */
static bool find_in_result(const Map *merges, const Op *op, Merge *merge) {
    for (int axis = 0; op->kind == OP_BROADCAST && axis < value_rank(op_result(op)); axis++) {
        const Merge *known = map_get_pointer(merges, value_extent(op_result(op), axis));
        if (known) *merge = *known;
        if (known) return true;
    }
    return false;
}

/* Returns an axis's new number once the merged axes before it are split. */
static int moved(Merge merge, const Value *value, int axis) {
    int place = axis;
    for (int before = 0; before < axis; before++)
        place += value_extent(value, before) == merge.whole;
    return place;
}

static Type split_type(Merge merge, Type type) {
    for (int axis = type.shape.rank - 1; axis >= 0; axis--)
        if (type.shape.extents[axis] == merge.whole)
            type.shape = shape_insert(shape_with(type.shape, axis, merge.inner), axis, merge.outer);
    return type;
}

static Values split_values(Builder *builder, Merge merge, Values values) {
    Values split = {0};
    EACH (i, values)
        PUSH(builder->module->arena, split,
             build_reshape(builder, values.items[i],
                           split_type(merge, values.items[i]->type).shape));
    return split;
}

static void set_merged(Rewriter *rewriter, Values old, Values split) {
    EACH (i, old)
        rewrite_set(rewriter, old.items[i],
                    build_reshape(rewriter->builder, split.items[i], old.items[i]->type.shape));
}

/* Renumbers a list of the value's axes. A merged axis becomes two entries. */
static Axes split_axes(Merge merge, const Value *value, Axes axes) {
    Axes split = {0};
    EACH (i, axes)
        for (int axis = moved(merge, value, axes.items[i]);
             axis < moved(merge, value, axes.items[i] + 1); axis++)
            axes_push(&split, axis);
    return split;
}

/* Extends a contraction's labels for the value with a second label for each merged axis. */
static Axes split_labels(Merge merge, const Value *value, Axes labels) {
    Axes split = {0};
    EACH (axis, labels) {
        axes_push(&split, labels.items[axis]);
        if (value_extent(value, axis) == merge.whole)
            axes_push(&split, labels.items[axis] + 2 * MAX_RANK);
    }
    return split;
}

static bool have_room(Merge merge, Values values) {
    EACH (i, values)
        if (moved(merge, values.items[i], value_rank(values.items[i])) > MAX_RANK) return false;
    return true;
}

static bool works_along(Merge merge, Values values, int axis) {
    EACH (i, values)
        if (axis < value_rank(values.items[i]) &&
            value_extent(values.items[i], axis) == merge.whole)
            return true;
    return false;
}

/* Adapts the attributes to the split axes. Returns false if the operation needs the merged axis. */
static bool split_attributes(Merge merge, const Op *op, Attributes *split) {
    const Value *operand = op_operand(op, 0), *result = op_result(op);
    *split = op->attributes;
    switch (op->kind) {
    case OP_ELEMENTWISE:
    case OP_EXTERNAL: return true;
    case OP_RECUR:
    case OP_SCAN: return split->length != merge.whole;
    case OP_CONTRACT:
        split->left = split_labels(merge, operand, split->left);
        split->right = split_labels(merge, op_operand(op, 1), split->right);
        split->axes = split_labels(merge, result, split->axes);
        return true;
    case OP_REDUCE:
    case OP_TRANSPOSE: split->axes = split_axes(merge, operand, split->axes); return true;
    case OP_BROADCAST: split->axes = split_axes(merge, result, split->axes); return true;
    case OP_SLICE:
    case OP_WINDOW:
    case OP_CONCAT:
        split->axis = moved(merge, operand, split->axis);
        return !works_along(merge, op->operands, op->attributes.axis) &&
               !works_along(merge, op->results, op->attributes.axis);
    default: return false;
    }
}

static Block *split_step(Rewriter *rewriter, Merge merge, const Block *step) {
    Builder *builder = rewriter->builder;
    block_begin(builder);
    Values arguments = block_arguments_like(builder, step->arguments);
    EACH (i, arguments)
        arguments.items[i]->type = split_type(merge, arguments.items[i]->type);
    set_merged(rewriter, step->arguments, arguments);
    EACH (i, step->ops)
        rewrite_op(rewriter, step->ops.items[i]);
    return block_end(builder, split_values(builder, merge, rewritten_all(rewriter, step->results)));
}

static bool split_op(Rewriter *rewriter, const Op *op) {
    Builder *builder = rewriter->builder;
    Values operands = rewritten_all(rewriter, op->operands);
    Merge merge;
    Op split = {.kind = op->kind};
    if (!find_in_operands(rewriter->context, operands, &merge) &&
        !find_in_result(rewriter->context, op, &merge))
        return false;
    if (!have_room(merge, operands) || !have_room(merge, op->results) ||
        !split_attributes(merge, op, &split.attributes))
        return false;
    split.operands = split_values(builder, merge, operands);
    set_merged(rewriter, op->results,
               op->regions[0]
                   ? build_loop(builder, op->kind, split.attributes, split.operands,
                                split_step(rewriter, merge, op->regions[0]))
                   : VALUES(build_folded(builder, &split, split_type(merge, op_result(op)->type))));
    return true;
}

void split_rows(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    Map merges = {0};
    find_merges(module->arena, &merges, function->body);
    if (merges.count) rewrite_function(module, function, split_op, &merges);
}
