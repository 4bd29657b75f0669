#include "passes/analysis/matrix_product.h"

static const Size *count_along(Module *module, const Value *value, const Axes *axes) {
    const Size *count = size_constant(&module->sizes, 1);
    EACH (i, *axes)
        count = size_multiply(count, value_extent(value, axes->items[i]));
    return count;
}

bool as_matrix_product(Module *module, const Op *op, MatrixProduct *product) {
    if (op->kind != OP_CONTRACT || op->attributes.skips_zeros || !value_is_float(op_result(op)))
        return false;
    const Attributes *labels = &op->attributes;
    *product = (MatrixProduct){.op = op};
    /* The shared axes go in an argument's order, since its layout can't be chosen to suit. */
    int leader = !beneath_views(op_operand(op, 1))->op && beneath_views(op_operand(op, 0))->op;
    for (int side = 0; side < 2; side++) {
        const Axes *own = operand_labels(op, side);
        EACH (axis, *own)
            if (axes_find(operand_labels(op, !side), own->items[axis]) < 0)
                axes_push(&product->own[side], axis);
        EACH (axis, *operand_labels(op, leader)) {
            int label = operand_labels(op, leader)->items[axis];
            if (axes_find(operand_labels(op, !leader), label) < 0) continue;
            bool is_kept = axes_find(&labels->axes, label) >= 0;
            axes_push(is_kept ? &product->batch[side] : &product->summed[side],
                      axes_find(own, label));
        }
    }
    product->m = count_along(module, op_operand(op, 0), &product->own[0]);
    product->k = count_along(module, op_operand(op, 0), &product->summed[0]);
    product->n = count_along(module, op_operand(op, 1), &product->own[1]);
    return product->batch[0].count + 2 < MAX_RANK;
}

static void append_axes(Axes *axes, const Axes *more) {
    EACH (i, *more)
        axes_push(axes, more->items[i]);
}

Shape matrix_shape(const MatrixProduct *product, const Size *rows, const Size *columns) {
    Shape shape = {0};
    EACH (i, product->batch[0])
        shape.extents[shape.rank++] =
            value_extent(op_operand(product->op, 0), product->batch[0].items[i]);
    shape.extents[shape.rank++] = rows;
    shape.extents[shape.rank++] = columns;
    return shape;
}

Value *build_matrix(Rewriter *rewriter, const MatrixProduct *product, int side, bool sum_first) {
    const Size *own = side ? product->n : product->m;
    Axes order = product->batch[side];
    append_axes(&order, sum_first ? &product->summed[side] : &product->own[side]);
    append_axes(&order, sum_first ? &product->own[side] : &product->summed[side]);
    Value *turned = build_transpose(rewriter->builder,
                                    rewritten(rewriter, op_operand(product->op, side)), order);
    return build_reshape(rewriter->builder, turned,
                         sum_first ? matrix_shape(product, product->k, own)
                                   : matrix_shape(product, own, product->k));
}

Value *build_from_matrix(Builder *builder, const MatrixProduct *product, Value *matrix) {
    const Op *op = product->op;
    Axes kept[] = {product->batch[0], product->own[1]}, labels = {0}, order = {0};
    append_axes(&kept[0], &product->own[0]);
    Shape shape = {0};
    for (int side = 0; side < 2; side++)
        EACH (i, kept[side]) {
            axes_push(&labels, operand_labels(op, side)->items[kept[side].items[i]]);
            shape.extents[shape.rank++] = value_extent(op_operand(op, side), kept[side].items[i]);
        }
    EACH (axis, op->attributes.axes)
        axes_push(&order, axes_find(&labels, op->attributes.axes.items[axis]));
    return build_transpose(builder, build_reshape(builder, matrix, shape), order);
}
