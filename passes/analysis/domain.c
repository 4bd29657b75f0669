#include "passes/analysis/domain.h"

#include "passes/analysis/work.h"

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

const Size *domain_extent(const Op *op, int place) {
    int rank = value_rank(op_result(op));
    return place < rank ? value_extent(op_result(op), place)
                        : summed_shape(op).extents[place - rank];
}

static int place_of_label(const Attributes *labels, int label) {
    int place = axes_find(&labels->axes, label);
    if (place >= 0) return place;
    place = labels->axes.count;
    for (int axis = 0; labels->left.items[axis] != label; axis++)
        place += axes_find(&labels->axes, labels->left.items[axis]) < 0;
    return place;
}

static int place_in_reduction(const Op *op, int axis) {
    const Axes *reduced = &op->attributes.axes;
    int found = axes_find(reduced, axis), place = axis;
    if (found >= 0) return value_rank(op_result(op)) + found;
    EACH (i, *reduced)
        place -= reduced->items[i] < axis;
    return place;
}

static const Size *count_before(const Shape *shape, int axis) {
    Shape leading = *shape;
    leading.rank = axis;
    return shape_count(shape->extents[axis]->owner, &leading);
}

static int place_in_reshape(const Shape *from, int axis, const Shape *to) {
    if (size_is(from->extents[axis], 1)) return NO_PLACE;
    for (int place = 0; place < to->rank; place++)
        if (to->extents[place] == from->extents[axis] &&
            count_before(to, place) == count_before(from, axis))
            return place;
    return NO_PLACE;
}

/* For an operand in which `own` axes stand where the result has `others`. */
static int place_around(int axis, int first, int own, int others) {
    return axis < first ? axis : axis < first + own ? NO_PLACE : axis - own + others;
}

static int place_in_lookup(const Op *op, int operand, int axis) {
    const Attributes *lookup = &op->attributes;
    int looked_up = value_rank(op_operand(op, 1)) - lookup->count;
    if (operand == 1 && axis < lookup->count) return axis;
    if (op->kind == OP_GATHER)
        return operand ? lookup->axis + axis - lookup->count
                       : place_around(axis, lookup->axis, 1, looked_up);
    return operand == 1 ? NO_PLACE : place_around(axis, lookup->axis, operand ? looked_up : 1, 1);
}

static int place_of(const Op *op, int operand, int axis) {
    const Attributes *attributes = &op->attributes;
    switch (op->kind) {
    case OP_CONTRACT:
        return place_of_label(attributes,
                              (operand ? attributes->right : attributes->left).items[axis]);
    case OP_REDUCE: return place_in_reduction(op, axis);
    case OP_THRESHOLD: return place_around(axis, attributes->axes.items[0], 1, 0);
    case OP_RESHAPE:
        return place_in_reshape(&op_operand(op, 0)->type.shape, axis, &op_result(op)->type.shape);
    case OP_TRANSPOSE: return axes_find(&attributes->axes, axis);
    case OP_BROADCAST: return attributes->axes.items[axis];
    case OP_WINDOW: return place_around(axis, attributes->axis, 1, 2);
    case OP_GATHER:
    case OP_SCATTER: return place_in_lookup(op, operand, axis);
    case OP_ELEMENTWISE:
    case OP_EXTERNAL: return axis;
    default: return place_around(axis, attributes->axis, 1, 1);
    }
}

Axes domain_places(const Op *op, int operand) {
    Axes places = {0};
    for (int axis = 0; axis < value_rank(op_operand(op, operand)); axis++)
        axes_push(&places, place_of(op, operand, axis));
    return places;
}

bool domain_is_separable(const Op *op, int place) {
    if (op->kind == OP_BROADCAST || op->kind == OP_CONTRACT || op->kind == OP_GATHER ||
        !op->operands.count)
        return true;
    Axes places = domain_places(op, 0);
    return axes_find(&places, place) >= 0;
}
