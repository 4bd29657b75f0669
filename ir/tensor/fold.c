/* Local simplifications, applied as each operation is built:
 *
 *     multiply(x, 1)                        x
 *     exp(broadcast(w))                     broadcast(exp(w))
 *     slice(slice(x, 2..), 3..)             slice(x, 5..)
 *
 * A rule returns the simpler value, or NULL. None changes a result beyond the sign of a zero; in
 * particular x * 0 stays, since x may be NaN. */
#include "ir/tensor/build.h"
#include "ir/tensor/index.h"
#include "ir/tensor/widen.h"

static Value *fold_constants(Builder *builder, const Op *op, const Type *type) {
    Scalar scalars[3];
    EACH (i, op->operands)
        if (!value_is_splat(op_operand(op, i), &scalars[i])) return NULL;
    return build_splat(builder, *type,
                       scalar_apply(op->attributes.scalar, LAST(op->operands)->type.element,
                                    type->element, scalars));
}

static Value *fold_sum(Builder *builder, bool subtract, Value *x, Value *y) {
    if (value_is_number(y, 0)) return x;
    if (value_is_number(x, 0)) return subtract ? build_unary(builder, SCALAR_NEGATE, y) : y;
    if (value_computed_by(y, SCALAR_NEGATE))
        return build_binary(builder, subtract ? SCALAR_ADD : SCALAR_SUBTRACT, x,
                            op_operand(y->op, 0));
    if (!subtract && value_computed_by(x, SCALAR_NEGATE))
        return build_binary(builder, SCALAR_SUBTRACT, y, op_operand(x->op, 0));
    return NULL;
}

static Value *fold_product(Builder *builder, Value *x, Value *factor) {
    if (value_is_number(factor, 1)) return x;
    return value_is_number(factor, -1) ? build_unary(builder, SCALAR_NEGATE, x) : NULL;
}

/* Widening loses nothing, so it can be undone. */
static Value *fold_conversion(Value *x, Element element) {
    if (x->type.element == element) return x;
    const Op *first = value_computed_by(x, SCALAR_CONVERT);
    bool undoes = first && op_operand(first, 0)->type.element == element &&
                  element_widened(element) == x->type.element;
    return undoes ? op_operand(first, 0) : NULL;
}

static Value *fold_identities(Builder *builder, const Op *op, const Type *type) {
    Value *x = op_operand(op, 0), *y = LAST(op->operands), *folded = NULL;
    Scalar condition;
    switch (op->attributes.scalar) {
    case SCALAR_CONVERT: return fold_conversion(x, type->element);
    case SCALAR_NEGATE:
    case SCALAR_NOT:
        return value_computed_by(x, op->attributes.scalar) ? op_operand(x->op, 0) : NULL;
    case SCALAR_ADD: return fold_sum(builder, false, x, y);
    case SCALAR_SUBTRACT: return fold_sum(builder, true, x, y);
    case SCALAR_MULTIPLY:
        folded = fold_product(builder, x, y);
        return folded ? folded : fold_product(builder, y, x);
    case SCALAR_DIVIDE: return value_is_number(y, 1) ? x : NULL;
    case SCALAR_SELECT:
        if (value_is_splat(x, &condition)) return op_operand(op, condition.integer ? 1 : 2);
        return op_operand(op, 1) == y ? y : NULL;
    default: return NULL;
    }
}

/* Detects a softmax's shift by its maximum. That stays unfolded even if the scores are a broadcast,
 * so that later passes still recognise the softmax. */
static bool shifts_by_own_reduction(const Op *op) {
    if (op->attributes.scalar != SCALAR_SUBTRACT) return false;
    const Value *shift = beneath_views(op_operand(op, 1));
    if (value_defined_by(shift, OP_STOP_GRADIENT)) shift = beneath_views(op_operand(shift->op, 0));
    return value_defined_by(shift, OP_REDUCE) && op_operand(shift->op, 0) == op_operand(op, 0);
}

/* When no operand varies along some axis, computes once and repeats the result. */
static Value *fold_broadcast_operands(Builder *builder, const Op *op, const Type *type) {
    EACH (i, op->operands)
        if (!value_defined_by(op_operand(op, i), OP_BROADCAST)) return NULL;
    if (shifts_by_own_reduction(op)) return NULL;
    Axes varying = {0};
    Shape shape = {0};
    for (int axis = 0; axis < type->shape.rank; axis++) {
        bool varies = false;
        EACH (i, op->operands)
            varies |= axes_find(&op_operand(op, i)->op->attributes.axes, axis) >= 0;
        if (!varies) continue;
        axes_push(&varying, axis);
        shape.extents[shape.rank++] = type->shape.extents[axis];
    }
    if (varying.count == type->shape.rank) return NULL;
    Value *operands[3];
    EACH (i, op->operands) {
        const Op *broadcast = op_operand(op, i)->op;
        Axes axes = {0};
        EACH (j, broadcast->attributes.axes)
            axes_push(&axes, axes_find(&varying, broadcast->attributes.axes.items[j]));
        operands[i] = build_broadcast(builder, op_operand(broadcast, 0), shape, axes);
    }
    Value *small = build_elementwise(builder, op->attributes.scalar,
                                     (Values){operands, op->operands.count, 0}, type->element);
    return build_broadcast(builder, small, type->shape, varying);
}

static Value *fold_elementwise(Builder *builder, const Op *op, const Type *type) {
    Value *folded = fold_constants(builder, op, type);
    if (!folded) folded = fold_identities(builder, op, type);
    return folded ? folded : fold_broadcast_operands(builder, op, type);
}

/* The items of `outer` at the places that `inner` lists. */
static Axes compose(const Axes *outer, const Axes *inner) {
    Axes axes = {0};
    EACH (i, *inner)
        axes_push(&axes, outer->items[inner->items[i]]);
    return axes;
}

static bool is_ascending(const Axes *axes) {
    for (int i = 1; i < axes->count; i++)
        if (axes->items[i] < axes->items[i - 1]) return false;
    return true;
}

/* Numbers the labels in order of appearance, so that equal contractions are spelled alike. */
static Value *fold_labels(Builder *builder, const Op *op) {
    Axes lists[] = {op->attributes.left, op->attributes.right, op->attributes.axes};
    signed char numbers[UINT8_MAX + 1] = {0}, count = 0;
    bool changed = false;
    for (int list = 0; list < COUNT_OF(lists); list++)
        EACH (i, lists[list]) {
            signed char *label = &lists[list].items[i], *number = &numbers[(unsigned char)*label];
            if (!*number) *number = ++count;
            changed |= *label != *number - 1;
            *label = (signed char)(*number - 1);
        }
    if (!changed) return NULL;
    return build_contract(builder, op_operand(op, 0), lists[0], op_operand(op, 1), lists[1],
                          lists[2]);
}

static Value *fold_contract(Builder *builder, const Op *op) {
    Value *operands[] = {op_operand(op, 0), op_operand(op, 1)};
    Axes labels[] = {op->attributes.left, op->attributes.right};
    for (int side = 0; side < 2; side++) {
        const Op *transpose = value_defined_by(operands[side], OP_TRANSPOSE);
        if (!transpose) continue;
        Axes inverse = axes_invert(&transpose->attributes.axes);
        labels[side] = compose(&labels[side], &inverse);
        operands[side] = op_operand(transpose, 0);
        return build_contract(builder, operands[0], labels[0], operands[1], labels[1],
                              op->attributes.axes);
    }
    return fold_labels(builder, op);
}

static Value *fold_transpose(Builder *builder, Value *x, const Axes *axes, const Type *type) {
    if (is_ascending(axes)) return x;
    if (value_defined_by(x, OP_TRANSPOSE))
        return build_transpose(builder, op_operand(x->op, 0),
                               compose(&x->op->attributes.axes, axes));
    if (!value_defined_by(x, OP_BROADCAST)) return NULL;
    Axes inverse = axes_invert(axes), moved = compose(&inverse, &x->op->attributes.axes);
    return is_ascending(&moved) ? build_broadcast(builder, op_operand(x->op, 0), type->shape, moved)
                                : NULL;
}

static Value *fold_slice_of_concat(Builder *builder, const Op *concat, const Size *start,
                                   const Size *length) {
    int axis = concat->attributes.axis;
    EACH (i, concat->operands) {
        Value *part = op_operand(concat, i);
        if (start->range.least >= 0 &&
            size_at_most(size_add(start, length), value_extent(part, axis)))
            return build_slice(builder, part, axis, start, length, 1);
        start = size_subtract(start, value_extent(part, axis));
    }
    return NULL;
}

static Value *fold_slice(Builder *builder, Value *x, const Attributes *slice, const Type *type) {
    const Size *length = type->shape.extents[slice->axis];
    if (size_is(slice->start, 0) && slice->step == 1 && length == value_extent(x, slice->axis))
        return x;
    if (size_is(length, 1) && slice->step != 1)
        return build_slice(builder, x, slice->axis, slice->start, length, 1);
    if (!x->op) return NULL;
    const Attributes *inner = &x->op->attributes;
    if (x->op->kind == OP_BROADCAST && axes_find(&inner->axes, slice->axis) < 0)
        return build_broadcast(builder, op_operand(x->op, 0), type->shape, inner->axes);
    if (x->op->kind == OP_SLICE && inner->axis == slice->axis)
        return build_slice(builder, op_operand(x->op, 0), slice->axis,
                           size_add(inner->start, size_scale(slice->start, inner->step)), length,
                           inner->step * slice->step);
    if (x->op->kind == OP_CONCAT && inner->axis == slice->axis && slice->step == 1)
        return fold_slice_of_concat(builder, x->op, slice->start, length);
    return NULL;
}

static Value *fold_view(Builder *builder, const Op *op, const Type *type) {
    Value *x = op_operand(op, 0);
    const Axes *axes = &op->attributes.axes;
    Scalar scalar;
    if (op->kind == OP_BROADCAST) {
        if (value_rank(x) == type->shape.rank) return x;
        if (!value_defined_by(x, OP_BROADCAST)) return NULL;
        return build_broadcast(builder, op_operand(x->op, 0), type->shape,
                               compose(axes, &x->op->attributes.axes));
    }
    if (value_is_splat(x, &scalar)) return build_splat(builder, *type, scalar);
    if (op->kind == OP_TRANSPOSE) return fold_transpose(builder, x, axes, type);
    if (op->kind == OP_SLICE) return fold_slice(builder, x, &op->attributes, type);
    if (shape_equal(&x->type.shape, &type->shape)) return x;
    if (op->kind == OP_RESHAPE && value_defined_by(x, OP_RESHAPE))
        return build_reshape(builder, op_operand(x->op, 0), type->shape);
    return NULL;
}

/* The slice of this one position that the value holds, with its elements in order; or NULL. */
static const Op *pick_behind(const Value *value, int position) {
    while (value_defined_by(value, OP_RESHAPE) ||
           (value_defined_by(value, OP_BROADCAST) && !operand_is_reread(value->op, 0)))
        value = op_operand(value->op, 0);
    const Op *slice = value_defined_by(value, OP_SLICE);
    return slice && size_is(slice->attributes.start, position) &&
                   size_is(value_extent(value, slice->attributes.axis), 1)
               ? slice
               : NULL;
}

/* A stack of all the positions along an axis, such as a complex tensor's parts, moves that axis. */
static Value *fold_stack(Builder *builder, const Op *op) {
    const Op *first = pick_behind(op_operand(op, 0), 0);
    if (!first) return NULL;
    Value *whole = op_operand(first, 0);
    int from = first->attributes.axis, to = op->attributes.axis;
    Shape part =
        shape_insert(shape_remove(whole->type.shape, from), to < value_rank(whole) ? to : 0,
                     size_constant(&builder->module->sizes, 1));
    EACH (i, op->operands) {
        const Op *pick = pick_behind(op_operand(op, i), i);
        if (!pick || op_operand(pick, 0) != whole || pick->attributes.axis != from ||
            !shape_equal(&part, &op_operand(op, i)->type.shape))
            return NULL;
    }
    return size_is(value_extent(whole, from), op->operands.count)
               ? build_move_axis(builder, whole, from, to)
               : NULL;
}

static Value *fold_concat(Builder *builder, const Op *op) {
    if (op->operands.count == 1) return op_operand(op, 0);
    Values filled = {0};
    EACH (i, op->operands)
        if (!size_is(value_extent(op_operand(op, i), op->attributes.axis), 0))
            PUSH(builder->module->arena, filled, op_operand(op, i));
    if (filled.count == op->operands.count) return fold_stack(builder, op);
    return filled.count ? build_concat(builder, filled, op->attributes.axis) : op_operand(op, 0);
}

static Value *fold_update(Builder *builder, const Op *op) {
    Value *base = op_operand(op, 0), *piece = op_operand(op, 1);
    ScalarOp merge = op->attributes.scalar;
    if (size_is(value_extent(piece, op->attributes.axis), 0)) return base;
    if (op->kind == OP_APPEND || !type_equal(&base->type, &piece->type)) return NULL;
    return merge == SCALAR_REPLACE ? piece : build_binary(builder, merge, base, piece);
}

static Value *fold(Builder *builder, const Op *op, const Type *type) {
    if (op_info(op->kind)->is_view) return fold_view(builder, op, type);
    switch (op->kind) {
    case OP_ELEMENTWISE: return fold_elementwise(builder, op, type);
    case OP_CONTRACT:
        return op->attributes.skips_zeros || op->attributes.packing ? NULL
                                                                    : fold_contract(builder, op);
    case OP_CONCAT: return fold_concat(builder, op);
    case OP_UPDATE:
    case OP_APPEND: return fold_update(builder, op);
    case OP_ENSURE: return value_is_number(op_operand(op, 1), 1) ? op_operand(op, 0) : NULL;
    case OP_REDUCE: return op->attributes.axes.count ? NULL : op_operand(op, 0);
    case OP_SIZE:
        if (!size_is_constant(op->attributes.start)) return NULL;
        return build_splat(builder, *type, (Scalar){.integer = size_value(op->attributes.start)});
    default: return NULL;
    }
}

Value *build_folded(Builder *builder, const Op *pattern, Type type) {
    Value *folded = build_widened(builder, pattern, type);
    if (!folded) folded = fold(builder, pattern, &type);
    return folded ? folded : op_result(build_op(builder, pattern, &type, 1));
}
