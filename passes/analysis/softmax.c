#include "passes/analysis/softmax.h"

#include "ir/tensor/index.h"
#include "passes/analysis/axes.h"

#include <float.h>

const Op *spread_reduction(const Value *value, bool *is_stopped) {
    const Shape *shape = &value->type.shape;
    Index whole = index_of_probes(shape), index = whole;
    while (value->op &&
           (op_info(value->op->kind)->is_view || value->op->kind == OP_STOP_GRADIENT)) {
        *is_stopped |= value->op->kind == OP_STOP_GRADIENT;
        index = operand_index(value->op, 0, &index, NULL);
        value = op_operand(value->op, 0);
    }
    const Op *op = value_defined_by(value, OP_REDUCE);
    if (!op || op->attributes.axes.count != 1 ||
        !shape_equal(&op_operand(op, 0)->type.shape, shape))
        return NULL;
    for (int axis = 0; axis < index.rank; axis++)
        if (index.at[axis] != whole.at[axis + (axis >= op->attributes.axes.items[0])] &&
            !size_is(value_extent(value, axis), 1))
            return NULL;
    return op;
}

bool as_softmax(Value *weights, Softmax *softmax) {
    const Op *exponential = value_computed_by(weights, SCALAR_EXP);
    const Op *shift =
        exponential ? value_computed_by(op_operand(exponential, 0), SCALAR_SUBTRACT) : NULL;
    if (!shift) return false;
    *softmax = (Softmax){weights, .scores = op_operand(shift, 0)};
    const Op *maximum = spread_reduction(op_operand(shift, 1), &softmax->is_stopped);
    if (!maximum || maximum->attributes.scalar != SCALAR_MAX ||
        op_operand(maximum, 0) != softmax->scores)
        return false;
    softmax->maximum = maximum;
    softmax->axis = (int)maximum->attributes.axes.items[0];
    return true;
}

int softmax_side(const Op *sum, Softmax *softmax) {
    bool adds = sum->kind == OP_CONTRACT ||
                (sum->kind == OP_REDUCE && sum->attributes.scalar == SCALAR_ADD);
    for (int side = 0; adds && side < sum->operands.count; side++)
        if (as_softmax(op_operand(sum, side), softmax) &&
            only_summed_axis(sum, side) == softmax->axis)
            return side;
    return -1;
}

Value *spread_over_sum(Builder *builder, const Op *sum, int side, Value *rows, Shape shape) {
    if (sum->kind != OP_CONTRACT) return rows;
    const Axes *labels = operand_labels(sum, side);
    int summed = only_summed_axis(sum, side);
    Axes order = {0}, places = {0};
    EACH (place, sum->attributes.axes) {
        int axis = axes_find(labels, sum->attributes.axes.items[place]);
        if (axis < 0) continue;
        axes_push(&order, axis - (axis > summed));
        axes_push(&places, place);
    }
    return build_broadcast(builder, build_transpose(builder, rows, order), shape, places);
}

Value *build_shifted_exponential(Builder *builder, Value *x, Value *maximum) {
    double most = x->type.element == ELEMENT_F64 ? DBL_MAX : FLT_MAX;
    Value *shift = build_with_number(builder, SCALAR_MAX, maximum, -most);
    return build_unary(builder, SCALAR_EXP, build_binary(builder, SCALAR_SUBTRACT, x, shift));
}

Value *build_weights(Builder *builder, const Softmax *softmax, Value *scores, Value *maximum) {
    const Size *extent = value_extent(scores, softmax->axis);
    return build_shifted_exponential(builder, scores,
                                     build_repeat(builder, maximum, softmax->axis, extent));
}

Value *build_rescaled(Builder *builder, const Op *sum, Value *total, Value *before, Value *after) {
    Value *factor = build_shifted_exponential(builder, before, after);
    factor =
        spread_over_sum(builder, sum, softmax_side(sum, &(Softmax){0}), factor, total->type.shape);
    return build_binary(builder, SCALAR_MULTIPLY, total, factor);
}
