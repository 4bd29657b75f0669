/* softmax: divides a long weighted sum, rather than each of its weights.
 *
 *     p = e / sum(e)                    ->      y = (e @ v) / sum(e)
 *     y = p @ v
 *
 * Both sums then need only one pass over the scores, whether tiled or streamed. This pass runs
 * before the gradient is derived, so that the gradient needs only one pass too. */
#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/axes.h"
#include "passes/analysis/softmax.h"
#include "passes/passes.h"

/* With few weights, as in a router, dividing the weights is cheaper than dividing their weighted
 * sum. */
enum { SHORTEST_SUM = 512 };

static bool only_feeds_sums(const Uses *uses, const Value *weights, int axis) {
    Users users = users_of(uses, weights);
    EACH (i, users) {
        const Op *user = users.items[i];
        if (!user || user->kind != OP_CONTRACT || op_operand(user, 0) == op_operand(user, 1) ||
            only_summed_axis(user, op_operand(user, 1) == weights) != axis)
            return false;
    }
    return true;
}

/* The sum that normalises the weights, if the division can be delayed. Otherwise NULL. */
static const Op *normalizer_of(const Uses *uses, const Value *weights) {
    const Op *division = value_computed_by(weights, SCALAR_DIVIDE);
    if (!division) return NULL;
    Softmax softmax;
    bool is_stopped = false;
    const Op *total = spread_reduction(op_operand(division, 1), &is_stopped);
    if (!total || is_stopped || op_operand(total, 0) != op_operand(division, 0) ||
        softmax_side(total, &softmax) < 0)
        return NULL;
    const Size *extent = value_extent(weights, softmax.axis);
    bool is_long = !size_is_constant(extent) || size_value(extent) >= SHORTEST_SUM;
    return is_long && only_feeds_sums(uses, weights, softmax.axis) ? total : NULL;
}

/* One over a softmax's total. That total is at least 1, unless it has no terms; the weighted sum is
 * then 0, and must stay 0. */
static Value *build_reciprocal(Builder *builder, Value *total, const Size *terms) {
    Value *one = build_number(builder, total, 1);
    if (terms->range.least < 1) {
        Value *count = build_size(builder, terms);
        Value *is_empty = build_with_number(builder, SCALAR_EQUAL, count, 0);
        Value *filler = build_convert(builder, is_empty, total->type.element);
        total = build_binary(builder, SCALAR_ADD, total,
                             build_broadcast_to(builder, filler, total->type.shape));
    }
    return build_binary(builder, SCALAR_DIVIDE, one, total);
}

/* Whether the total is itself empty whenever its sum has no terms, as in self-attention. */
static bool has_terms_if_read(const Value *total, const Size *terms) {
    for (int axis = 0; axis < value_rank(total); axis++)
        if (value_extent(total, axis) == terms) return true;
    return false;
}

static bool divide_late(Rewriter *rewriter, const Op *op) {
    Builder *builder = rewriter->builder;
    for (int side = 0; op->kind == OP_CONTRACT && side < 2; side++) {
        const Op *normalizer = normalizer_of(rewriter->context, op_operand(op, side));
        if (!normalizer) continue;
        Values operands = rewritten_all(rewriter, op->operands);
        operands.items[side] = rewritten(rewriter, op_operand(normalizer, 0));
        Shape shape = op_result(op)->type.shape;
        Value *sum = build_like(builder, op, operands, shape);
        Value *total = rewritten(rewriter, op_result(normalizer));
        const Size *terms = value_extent(operands.items[side], only_summed_axis(op, side));
        if (has_terms_if_read(total, terms)) terms = size_constant(terms->owner, 1);
        Value *scale =
            spread_over_sum(builder, op, side, build_reciprocal(builder, total, terms), shape);
        rewrite_set(rewriter, op_result(op), build_binary(builder, SCALAR_MULTIPLY, sum, scale));
        return true;
    }
    return false;
}

void delay_normalizers(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    Uses uses = uses_find(module->arena, function->body);
    rewrite_function(module, function, divide_late, &uses);
}
