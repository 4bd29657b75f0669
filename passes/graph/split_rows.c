/* split-rows: undoes a merge of batch and time around work that treats each row alike.
 *
 *     y = reshape(tanh(reshape(x, [B * T, C]) @ W), [B, T, D])      ->      y = tanh(x @ W)
 *
 * Frameworks that multiply only matrices leave such a pair around every layer, and it hides which
 * axis is time. The first reshape moves on until it meets the second. */
#include "passes/graph/passes.h"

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

static bool split_op(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_ELEMENTWISE && op->kind != OP_CONTRACT) return false;
    Value *value = (op->kind == OP_CONTRACT ? split_contract : split_elementwise)(
        rewriter->builder, op, rewritten_all(rewriter, op->operands));
    if (value) rewrite_set(rewriter, op_result(op), value);
    return value != NULL;
}

void split_rows(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    rewrite_function(module, function, split_op, NULL);
}
