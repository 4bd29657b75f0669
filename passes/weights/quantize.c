/* quantize: with --quantize int8, rounds a product's weights to 255 levels, scaled for each output.
 *
 *     y = x @ W          ->          scale = max(abs(W), along the sum) / 127
 *                                    y = (x @ f32(i8(round(W / scale)))) * scale
 *
 * This is the one pass that changes results. `prepare` then stores the whole numbers as bytes, and
 * the products widen them in registers. */
#include "ir/tensor/rewrite.h"
#include "passes/analysis/weights.h"
#include "passes/analysis/work.h"
#include "passes/passes.h"

#include <float.h>

/* Smaller weights stay in the cache anyway, so quantising them gains nothing. Both limits are tuned
 * break-even points. */
enum { FEWEST_ELEMENTS = 1 << 14, SHORTEST_SUM = 16 };

typedef struct Quantizing {
    const Function *function;
    WeightValues weights;
} Quantizing;

static Value *build_levels(Builder *builder, Value *weight, Value *scales) {
    Value *levels =
        build_unary(builder, SCALAR_ROUND, build_binary(builder, SCALAR_DIVIDE, weight, scales));
    return build_convert(builder, build_convert(builder, levels, ELEMENT_I8), ELEMENT_F32);
}

static void quantize_side(Rewriter *rewriter, const Op *op, int side) {
    Builder *builder = rewriter->builder;
    const Axes *labels = operand_labels(op, side);
    Axes summed = {0}, kept = {0}, order = {0}, places = {0};
    EACH (axis, *labels)
        axes_push(axes_find(&op->attributes.axes, labels->items[axis]) < 0 ? &summed : &kept, axis);
    EACH (place, op->attributes.axes) {
        int axis = axes_find(labels, op->attributes.axes.items[place]);
        if (axis < 0) continue;
        axes_push(&order, axes_find(&kept, axis));
        axes_push(&places, place);
    }
    Values operands = rewritten_all(rewriter, op->operands);
    Value *weight = operands.items[side];
    Value *scales =
        build_reduce(builder, SCALAR_MAX, build_unary(builder, SCALAR_ABS, weight), summed);
    scales = build_with_number(
        builder, SCALAR_MAX, build_with_number(builder, SCALAR_DIVIDE, scales, INT8_MAX), FLT_MIN);
    operands.items[side] =
        build_levels(builder, weight, build_broadcast(builder, scales, weight->type.shape, kept));
    Shape shape = op_result(op)->type.shape;
    scales = build_broadcast(builder, build_transpose(builder, scales, order), shape, places);
    rewrite_set(
        rewriter, op_result(op),
        build_binary(builder, SCALAR_MULTIPLY, build_like(builder, op, operands, shape), scales));
}

static bool quantize_op(Rewriter *rewriter, const Op *op) {
    const Quantizing *quantizing = rewriter->context;
    Module *module = rewriter->builder->module;
    if (op->kind != OP_CONTRACT || !value_is_float(op_result(op))) return false;
    Shape summed = summed_shape(op);
    for (int side = 0; side < 2; side++) {
        const Value *weight = op_operand(op, side);
        if (!is_weight(&quantizing->weights, weight) ||
            is_fixed(&quantizing->weights, op_operand(op, !side)) ||
            size_value(shape_count(&module->sizes, &weight->type.shape)) < FEWEST_ELEMENTS ||
            size_value(shape_count(&module->sizes, &summed)) < SHORTEST_SUM)
            continue;
        quantize_side(rewriter, op, side);
        module_remark(module, "quantize", quantizing->function, op->span,
                      "its weights are 8-bit, with a scale for each output");
        return true;
    }
    return false;
}

void quantize(Module *module, Function *function, const PassOptions *options) {
    if (!options->quantizes) return;
    rewrite_function(module, function, quantize_op,
                     &(Quantizing){function, weight_values_by_step(module->arena, function->body)});
}
