#include "passes/analysis/axes.h"

#include "ir/tensor/index.h"

bool has_domain(const Op *op) {
    switch (op->kind) {
    case OP_ELEMENTWISE:
    case OP_EXTERNAL:
    case OP_CONTRACT:
    case OP_REDUCE:
    case OP_THRESHOLD:
    case OP_CONCAT:
    case OP_GATHER:
    case OP_SCATTER:
    case OP_SORT: return true;
    default: return op_info(op->kind)->is_view;
    }
}

int domain_rank(const Op *op) {
    return value_rank(op_result(op)) + summed_shape(op).rank;
}

const Size *domain_extent(const Op *op, int iterator) {
    int rank = value_rank(op_result(op));
    return iterator < rank ? value_extent(op_result(op), iterator)
                           : summed_shape(op).extents[iterator - rank];
}

/* For an operation whose index map only picks and permutes iterators. Such a map copies its
 * arguments without reading them, so distinct addresses can stand for the iterators. */
static Axes iterators_from_index_map(const Op *op, int operand) {
    Size marks[MOST_ITERATORS];
    Index kept = {.rank = value_rank(op_result(op))}, summed = {0};
    for (int axis = 0; axis < MAX_RANK; axis++) {
        kept.at[axis] = &marks[axis];
        summed.at[axis] = &marks[kept.rank + axis];
    }
    bool is_table = op->kind == OP_GATHER && !operand;
    Index read =
        is_table ? table_index(op, &kept, NULL) : operand_index(op, operand, &kept, &summed);
    Axes iterators = {0};
    for (int axis = 0; axis < value_rank(op_operand(op, operand)); axis++)
        axes_push(&iterators, read.at[axis] ? (int)(read.at[axis] - marks) : NO_ITERATOR);
    return iterators;
}

static const Size *count_before(const Shape *shape, int axis) {
    Shape leading = *shape;
    leading.rank = axis;
    return shape_count(shape->extents[axis]->owner, &leading);
}

/* A reshape keeps an axis that has the same extent, and as many elements before it, in both
 * shapes. */
static int iterator_in_reshape(const Shape *from, int axis, const Shape *to) {
    if (size_is(from->extents[axis], 1)) return NO_ITERATOR;
    for (int iterator = 0; iterator < to->rank; iterator++)
        if (to->extents[iterator] == from->extents[axis] &&
            count_before(to, iterator) == count_before(from, axis))
            return iterator;
    return NO_ITERATOR;
}

/* For an operation that replaces `own` axes of its operand, from `first` on, by `others` axes. */
static int iterator_around(int axis, int first, int own, int others) {
    return axis < first ? axis : axis < first + own ? NO_ITERATOR : axis - own + others;
}

static int iterator_in_scatter(const Op *op, int operand, int axis) {
    int paired = op->attributes.count, indexed = value_rank(op_operand(op, 1)) - paired;
    if (operand == 1) return axis < paired ? axis : NO_ITERATOR;
    return iterator_around(axis, op->attributes.axis, operand ? indexed : 1, 1);
}

/* For an operation that computes new positions along some axes, and keeps the other axes. */
static int iterator_of_kept_axis(const Op *op, int operand, int axis) {
    switch (op->kind) {
    case OP_RESHAPE:
        return iterator_in_reshape(&op_operand(op, 0)->type.shape, axis,
                                   &op_result(op)->type.shape);
    case OP_SCATTER: return iterator_in_scatter(op, operand, axis);
    default: return iterator_around(axis, op->attributes.axis, 1, op->kind == OP_WINDOW ? 2 : 1);
    }
}

static Axes followed_iterators(const Op *op, int operand) {
    Axes iterators = {0};
    switch (op->kind) {
    case OP_ELEMENTWISE:
    case OP_EXTERNAL:
    case OP_CHECK_INDEX:
    case OP_ENSURE:
    case OP_STOP_GRADIENT: return axes_range(0, value_rank(op_operand(op, operand)));
    case OP_CONTRACT:
    case OP_REDUCE:
    case OP_THRESHOLD:
    case OP_TRANSPOSE:
    case OP_BROADCAST:
    case OP_GATHER: return iterators_from_index_map(op, operand);
    default:
        for (int axis = 0; axis < value_rank(op_operand(op, operand)); axis++)
            axes_push(&iterators, iterator_of_kept_axis(op, operand, axis));
        return iterators;
    }
}

Axes operand_iterators(const Op *op, int operand) {
    Axes iterators = followed_iterators(op, operand);
    if (op->kind == OP_THRESHOLD) iterators.items[op->attributes.axes.items[0]] = NO_ITERATOR;
    return iterators;
}

/* Whether an operand is constant along each iterator that none of its axes follows. */
static bool repeats_operands(const Op *op) {
    return op->kind == OP_BROADCAST || op->kind == OP_CONTRACT || op->kind == OP_GATHER;
}

bool domain_is_separable(const Op *op, int iterator) {
    if (repeats_operands(op) || !op->operands.count) return true;
    Axes iterators = operand_iterators(op, 0);
    return axes_find(&iterators, iterator) >= 0;
}

/* Whether each element of the result reads its operands at fixed positions, or through a gather. */
static bool has_index_maps(const Op *op) {
    if (op->kind == OP_SCATTER || op->kind == OP_SORT) return false;
    return has_domain(op) || op_forwards(op) || op->kind == OP_STOP_GRADIENT;
}

int iterator_of_axis(const Op *op, int operand, int axis) {
    if (axis < 0) return axis;
    if (!has_index_maps(op)) return AXIS_MIXED;
    int iterator = (int)followed_iterators(op, operand).items[axis];
    bool follows = iterator != NO_ITERATOR && !size_is(domain_extent(op, iterator), 1);
    return follows ? iterator : AXIS_MIXED;
}

int operand_axis(const Op *op, int operand, int iterator) {
    if (iterator < 0) return iterator;
    if (!has_index_maps(op) || size_is(domain_extent(op, iterator), 1)) return AXIS_MIXED;
    Axes iterators = followed_iterators(op, operand);
    int axis = axes_find(&iterators, iterator);
    return axis >= 0 ? axis : repeats_operands(op) ? AXIS_ABSENT : AXIS_MIXED;
}

int only_summed_axis(const Op *op, int operand) {
    if (summed_shape(op).rank != 1) return AXIS_ABSENT;
    return operand_axis(op, operand, value_rank(op_result(op)));
}

int innermost_axis(const Value *value) {
    const Op *op = value->op;
    if (op && op->kind == OP_TRANSPOSE)
        return axes_find(&op->attributes.axes, innermost_axis(op_operand(op, 0)));
    if (op && op->kind == OP_SLICE && op->attributes.step == 1)
        return innermost_axis(op_operand(op, 0));
    return value_rank(value) - 1;
}

bool is_consecutive(const Value *value, int axis) {
    const Op *op = value->op;
    if (op && op->kind == OP_TRANSPOSE)
        return is_consecutive(op_operand(op, 0), op->attributes.axes.items[axis]);
    bool slides = op && op->kind == OP_WINDOW && op->attributes.axis == axis;
    if ((slides || value_defined_by(value, OP_SLICE)) && op->attributes.step == 1)
        return is_consecutive(op_operand(op, 0), axis);
    return axis == value_rank(value) - 1;
}
