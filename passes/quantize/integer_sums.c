/* integer-sums: takes the scales out of a product of scaled integers, as quantised files write it.
 *
 *     y = (f32(a) * s) @ (f32(b) * t)      ->      y = f32(a @ b) * s * t
 *
 * A scale may differ along any axis that isn't summed. The integers' types must show that their sum
 * can't overflow. `integer-products` then gives it to the dot instructions. */
#include "passes/passes.h"
#include "passes/quantize/products.h"

static bool sum_integers(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_CONTRACT || op_result(op)->type.element != ELEMENT_F32) return false;
    Builder *builder = rewriter->builder;
    const Attributes *labels = &op->attributes;
    LabelledValues scales = {0};
    Values integers = rewritten_all(rewriter, op->operands);
    EACH (side, integers) {
        Labelled factor = {integers.items[side],
                           kept_labels(*operand_labels(op, side), &labels->axes)};
        integers.items[side] = integers_within(builder, factor, SCALAR_MULTIPLY, &scales);
        if (!integers.items[side]) return false;
    }
    Factors factors;
    if (!arrange_integers(builder, op, integers, &factors) || largest_sum(op, integers) > INT32_MAX)
        return false;
    Value *value = build_convert(
        builder, build_contraction(builder, integers.items[0], integers.items[1], *labels),
        ELEMENT_F32);
    EACH (i, scales)
        value = build_binary(
            builder, SCALAR_MULTIPLY, value,
            broadcast_by_labels(builder, scales.items[i], value->type.shape, &labels->axes));
    rewrite_set(rewriter, op_result(op), value);
    return true;
}

void factor_integer_sums(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    rewrite_function(module, function, sum_integers, NULL);
}
