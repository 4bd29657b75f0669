#include "passes/cpu/matrix.h"

static const Size *count_along(Module *module, const Value *value, const Axes *axes) {
    const Size *count = size_constant(&module->sizes, 1);
    EACH (i, *axes)
        count = size_multiply(count, value_extent(value, axes->items[i]));
    return count;
}

bool as_matrix_product(Module *module, const Op *op, MatrixProduct *product) {
    if (op->kind != OP_CONTRACT || op->attributes.skips_zeros ||
        op_result(op)->type.element != ELEMENT_F32)
        return false;
    const Attributes *labels = &op->attributes;
    *product = (MatrixProduct){.op = op};
    for (int side = 0; side < 2; side++) {
        EACH (axis, *operand_labels(op, side))
            if (axes_find(&labels->axes, operand_labels(op, side)->items[axis]) >= 0)
                axes_push(&product->own[side], axis);
        EACH (axis, labels->left)
            if (axes_find(&labels->axes, labels->left.items[axis]) < 0)
                axes_push(&product->summed[side],
                          axes_find(operand_labels(op, side), labels->left.items[axis]));
    }
    product->m = count_along(module, op_operand(op, 0), &product->own[0]);
    product->k = count_along(module, op_operand(op, 0), &product->summed[0]);
    product->n = count_along(module, op_operand(op, 1), &product->own[1]);
    return product->own[0].count + product->own[1].count == labels->axes.count;
}

Value *build_matrix(Rewriter *rewriter, const MatrixProduct *product, int side, bool sum_first) {
    const Size *own = side ? product->n : product->m;
    Axes order = sum_first ? product->summed[side] : product->own[side];
    const Axes *rest = sum_first ? &product->own[side] : &product->summed[side];
    EACH (i, *rest)
        axes_push(&order, rest->items[i]);
    Value *turned = build_transpose(rewriter->builder,
                                    rewritten(rewriter, op_operand(product->op, side)), order);
    return build_reshape(rewriter->builder, turned,
                         (Shape){2, {sum_first ? product->k : own, sum_first ? own : product->k}});
}

Value *build_from_matrix(Builder *builder, const MatrixProduct *product, Value *matrix) {
    const Op *op = product->op;
    Shape shape = {0};
    Axes labels = {0}, order = {0};
    for (int side = 0; side < 2; side++)
        EACH (i, product->own[side]) {
            axes_push(&labels, operand_labels(op, side)->items[product->own[side].items[i]]);
            shape.extents[shape.rank++] =
                value_extent(op_operand(op, side), product->own[side].items[i]);
        }
    EACH (axis, op->attributes.axes)
        axes_push(&order, axes_find(&labels, op->attributes.axes.items[axis]));
    return build_transpose(builder, build_reshape(builder, matrix, shape), order);
}
