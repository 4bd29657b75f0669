/* Dekker's sums and products, which also give their rounding errors. */
#include "passes/math/wide.h"

Wide exact_sum(LoopBuilder *builder, LoopOp *large, LoopOp *small) {
    LoopOp *sum = plus(builder, large, small);
    return (Wide){sum, minus(builder, small, minus(builder, sum, large))};
}

/* Splits x into two halves, whose products are exact. An f64 has an odd number of bits, so the
 * high half is rounded, and the low half's sign stands for one of them. */
static Wide halves(LoopBuilder *builder, LoopOp *x) {
    int64_t unit = INT64_C(1) << (format_of(x)->fraction_bits / 2 + 1);
    LoopOp *bits = loop_bitcast(builder, x);
    if (is_double(x)) bits = with_integer(builder, LOOP_ADD, bits, unit / 2);
    LoopOp *high = loop_bitcast(builder, with_integer(builder, LOOP_AND, bits, -unit));
    return (Wide){high, minus(builder, x, high)};
}

Wide exact_product(LoopBuilder *builder, LoopOp *left, LoopOp *right) {
    LoopOp *product = times(builder, left, right);
    LoopOp *error = loop_unary(builder, LOOP_NEGATE, product);
    if (builder->function->target->has_fused_multiply_add)
        return (Wide){product, loop_multiply_add(builder, left, right, error)};
    Wide a = halves(builder, left), b = halves(builder, right);
    error = loop_multiply_add(builder, a.high, b.high, error);
    error = loop_multiply_add(builder, a.high, b.low, error);
    error = loop_multiply_add(builder, a.low, b.high, error);
    return (Wide){product, loop_multiply_add(builder, a.low, b.low, error)};
}

Wide wide_product(LoopBuilder *builder, Wide left, Wide right) {
    Wide product = exact_product(builder, left.high, right.high);
    LoopOp *low = loop_multiply_add(builder, left.high, right.low, product.low);
    return (Wide){product.high, loop_multiply_add(builder, left.low, right.high, low)};
}

LoopOp *residual(LoopBuilder *builder, LoopOp *x, LoopOp *left, LoopOp *right) {
    if (builder->function->target->has_fused_multiply_add)
        return loop_multiply_add(builder, loop_unary(builder, LOOP_NEGATE, left), right, x);
    Wide product = exact_product(builder, left, right);
    return minus(builder, minus(builder, x, product.high), product.low);
}
