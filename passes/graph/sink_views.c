/* sink-views: moves a change of layout later, to where it meets the one that undoes it.
 *
 *     y = transpose(relu(transpose(x)))                   ->      y = relu(x)
 *     y = reshape(reshape(x, [B * T, C]) @ W, [B, T, D])   ->      y = x @ W
 *
 * Frameworks that keep channels before time, or multiply only matrices, leave such pairs around
 * every layer. The first would have values stored across the vector lanes, and the second hides
 * which axis is time. */
#include "passes/graph/passes.h"

/* One that takes the last axis, along which vectors go, somewhere else. */
static const Op *turning(const Value *value) {
    const Op *op = value_defined_by(value, OP_TRANSPOSE);
    return op && LAST(op->attributes.axes) != op->attributes.axes.count - 1 ? op : NULL;
}

/* Whether no kernel is free to choose the value's layout. */
static bool has_given_layout(const Value *value) {
    while (value->op && op_info(value->op->kind)->is_view && value->op->kind != OP_BROADCAST)
        value = op_operand(value->op, 0);
    return !value->op || value->op->kind == OP_BROADCAST || value->op->kind == OP_PARAMETER;
}

static Value *sink_transpose(Builder *builder, const Op *op, Values operands) {
    const Op *turn = NULL;
    EACH (i, operands)
        if (!turn) turn = turning(operands.items[i]);
    if (!turn) return NULL;
    Axes order = turn->attributes.axes, back = axes_invert(&order);
    EACH (i, operands) {
        const Op *other = turning(operands.items[i]);
        if (other ? !axes_equal(&other->attributes.axes, &order)
                  : !has_given_layout(operands.items[i]))
            return NULL;
    }
    Values straight = {0};
    EACH (i, operands)
        PUSH(builder->module->arena, straight, build_transpose(builder, operands.items[i], back));
    Op moved = *op;
    if (op->kind != OP_ELEMENTWISE) moved.attributes.axis = order.items[op->attributes.axis];
    Shape shape = op_result(op)->type.shape;
    EACH (axis, order)
        shape.extents[order.items[axis]] = value_extent(op_result(op), axis);
    return build_transpose(builder, build_like(builder, &moved, straight, shape), order);
}

/* The operand, if the value is that with two leading axes of run-time extent merged; else NULL. */
static Value *unmerged(const Value *value) {
    const Op *op = value_defined_by(value, OP_RESHAPE);
    Value *whole = op ? op_operand(op, 0) : NULL;
    if (!whole || value_rank(whole) < 2 || size_is_constant(value_extent(whole, 0)) ||
        size_is_constant(value_extent(whole, 1)))
        return NULL;
    Shape merged = shape_with(shape_remove(whole->type.shape, 0), 0,
                              size_multiply(value_extent(whole, 0), value_extent(whole, 1)));
    return shape_equal(&merged, &value->type.shape) ? whole : NULL;
}

static Shape split_like(Shape shape, const Value *whole) {
    return shape_insert(shape_with(shape, 0, value_extent(whole, 1)), 0, value_extent(whole, 0));
}

static Value *split_elementwise(Builder *builder, const Op *op, Values operands) {
    const Value *whole = NULL;
    EACH (i, operands)
        if (!whole) whole = unmerged(operands.items[i]);
    if (!whole) return NULL;
    Shape shape = split_like(op_result(op)->type.shape, whole);
    Values split = {0};
    EACH (i, operands) {
        Value *operand = operands.items[i];
        const Op *broadcast = value_defined_by(operand, OP_BROADCAST);
        Axes axes = broadcast ? broadcast->attributes.axes : (Axes){0};
        bool repeats = broadcast && axes_find(&axes, 0) < 0;
        if (!repeats && !unmerged(operand)) return NULL;
        EACH (j, axes)
            axes.items[j]++;
        PUSH(builder->module->arena, split,
             repeats ? build_broadcast(builder, op_operand(broadcast, 0), shape, axes)
                     : build_reshape(builder, operand, shape));
    }
    return build_reshape(builder, build_like(builder, op, split, shape), op_result(op)->type.shape);
}

static Axes with_first(int label, const Axes *labels) {
    Axes longer = {1, {(signed char)label}};
    EACH (i, *labels)
        axes_push(&longer, labels->items[i]);
    return longer;
}

static Value *split_contract(Builder *builder, const Op *op, Values operands) {
    enum { NEW_LABEL = 2 * MAX_RANK };
    const Attributes *labels = &op->attributes;
    Value *whole = unmerged(operands.items[0]);
    if (!whole || !labels->axes.count || labels->axes.count == MAX_RANK ||
        labels->axes.items[0] != labels->left.items[0] ||
        axes_find(&labels->right, labels->left.items[0]) >= 0)
        return NULL;
    Value *product =
        build_contract(builder, whole, with_first(NEW_LABEL, &labels->left), operands.items[1],
                       labels->right, with_first(NEW_LABEL, &labels->axes));
    return build_reshape(builder, product, op_result(op)->type.shape);
}

static bool sink_op(Rewriter *rewriter, const Op *op) {
    Builder *builder = rewriter->builder;
    bool is_elementwise = op->kind == OP_ELEMENTWISE;
    if (!is_elementwise && op->kind != OP_SLICE && op->kind != OP_CONCAT && op->kind != OP_CONTRACT)
        return false;
    Values operands = rewritten_all(rewriter, op->operands);
    Value *value =
        (op->kind == OP_CONTRACT ? split_contract : sink_transpose)(builder, op, operands);
    if (!value && is_elementwise) value = split_elementwise(builder, op, operands);
    if (value) rewrite_set(rewriter, op_result(op), value);
    return value != NULL;
}

void sink_views(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    rewrite_function(module, function, sink_op, NULL);
}
