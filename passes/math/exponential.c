/* exp and the functions made from it. All start from x = n ln 2 + r, with n an integer and
 * |r| <= ln 2 / 2, so that exp(x) = 2^n exp(r). Arguments are clamped to where the result has
 * saturated, which leaves no special case to select: a NaN passes through r. */
#include "passes/math/functions.h"

#define LOG2_E 0x1.715476p+0

typedef struct Reduction {
    LoopOp *n;
    LoopOp *scale; /* 2^(n + offset): 0 just below the normal range, and infinity just above */
} Reduction;

/* Computes n = round(x * factor). The rounding constant includes the exponent's bias, so one shift
 * turns the rounded sum into the scale. */
static Reduction reduce(LoopBuilder *builder, LoopOp *x, double factor, int offset) {
    LoopOp *rounder = loop_f32(builder, ROUNDER + EXPONENT_BIAS + offset);
    LoopOp *sum = scale_and_add(builder, x, factor, rounder);
    LoopOp *n = minus(builder, sum, rounder);
    LoopOp *bits = loop_bitcast(builder, sum);
    LoopOp *exponent = with_constant(builder, LOOP_SHIFT_LEFT, bits, FRACTION_BITS);
    return (Reduction){n, loop_bitcast(builder, exponent)};
}

typedef struct Remainder {
    LoopOp *exact; /* the remainder, exact but for its own rounding */
    LoopOp *early; /* within |n| * 2e-9 of that, and with FMA ready a step sooner */
} Remainder;

/* x - n * multiple * ln 2, where `multiple` is plus or minus a power of two. */
static Remainder remainder_after(LoopBuilder *builder, LoopOp *x, LoopOp *n, double multiple) {
    if (builder->function->target->has_fused_multiply_add) {
        LoopOp *early = scale_and_add(builder, n, -multiple * LN2, x);
        return (Remainder){scale_and_add(builder, n, -multiple * LN2_ERROR, early), early};
    }
    LoopOp *rough = scale_and_add(builder, n, -multiple * LN2_SHORT, x);
    LoopOp *exact = scale_and_add(builder, n, -multiple * LN2_SHORT_ERROR, rough);
    return (Remainder){exact, exact};
}

/* 2^128 is no f32, though some results with n = 128 are. So exp scales by 2^(n - 1), and the price
 * is that results below 2^-125.5 become zero. */
static LoopOp *clamp_for_exp(LoopBuilder *builder, LoopOp *x) {
    return clamp_between(builder, x, -87.25, 89);
}

LoopOp *elementary_exp(LoopBuilder *builder, LoopOp *x) {
    /* 2 exp(r) for |r| <= 0.3467, within 9.2e-8. */
    static const double twice_exp[] = {
        2, 0x1.fffff6p+0, 0x1.fffdc6p-1, 0x1.555a7ap-2, 0x1.573a36p-4, 0x1.0fa35ap-6};
    x = clamp_for_exp(builder, x);
    Reduction half = reduce(builder, x, LOG2_E, -1);
    LoopOp *r = remainder_after(builder, x, half.n, 1).exact;
    return times(builder, polynomial(builder, r, twice_exp, COUNT_OF(twice_exp)), half.scale);
}

static LoopOp *reduced_expm1(LoopBuilder *builder, LoopOp *r) {
    /* expm1(r) = r + r^2 P(r) for |r| <= 0.3467, within 1.4e-8. */
    static const double p[] = {0x1.fffffep-2, 0x1.5554b4p-3, 0x1.5556f2p-5, 0x1.122548p-7,
                               0x1.6b9c6cp-10};
    LoopOp *square = times(builder, r, r);
    return loop_multiply_add(builder, square, polynomial(builder, r, p, COUNT_OF(p)), r);
}

LoopOp *elementary_exp_of_sum(LoopBuilder *builder, LoopOp *x, LoopOp *tiny) {
    LoopOp *clamped = clamp_for_exp(builder, x);
    LoopOp *is_clamped = loop_binary(builder, LOOP_NOT_EQUAL, x, clamped);
    Reduction half = reduce(builder, clamped, LOG2_E, -1);
    LoopOp *r = remainder_after(builder, clamped, half.n, 1).exact;
    r = plus(builder, r, replace_where(builder, is_clamped, 0, tiny));
    LoopOp *growth = reduced_expm1(builder, r);
    return times(builder, scale_and_add(builder, growth, 2, loop_f32(builder, 2)), half.scale);
}

/* expm1(x) = 2^n expm1(r) + (2^n - 1), computed at half its size for the same reason as exp. */
LoopOp *elementary_expm1(LoopBuilder *builder, LoopOp *x) {
    LoopOp *clamped = clamp_between(builder, x, -18, 89);
    Reduction half = reduce(builder, clamped, LOG2_E, -1);
    LoopOp *growth = reduced_expm1(builder, remainder_after(builder, clamped, half.n, 1).exact);
    LoopOp *base = with_constant(builder, LOOP_SUBTRACT, half.scale, 0.5);
    LoopOp *result = loop_multiply_add(builder, half.scale, growth, base);
    result = plus(builder, result, result);
    LoopOp *is_tiny = with_constant(builder, LOOP_LESS, magnitude_of(builder, x), 0x1p-25);
    return loop_select(builder, is_tiny, x, result);
}

/* sigmoid and tanh divide anyway, so they take exp(2y) as the ratio (C + y) / (C - y), where
 * C = y coth y. C is so flat that three terms do the work of exp's six, and that it can start from
 * the early remainder. For |y| <= 0.1734, within 2.2e-9: */
static const double y_coth_y[] = {1, 0x1.55551ep-2, -0x1.6aa37ap-6};

/* With x = r - n ln 2, exp(-x) = 2^n (C - r) / (C + r), where C = r coth(r / 2). The sum below the
 * line has only positive terms, so the negative tail keeps its relative accuracy until that sum
 * overflows and the result is 0. */
LoopOp *elementary_sigmoid(LoopBuilder *builder, LoopOp *x) {
    const double coefficients[] = {2 * y_coth_y[0], y_coth_y[1] / 2, y_coth_y[2] / 8};
    x = clamp_between(builder, x, -88.5, 20);
    Reduction reduction = reduce(builder, x, -LOG2_E, 0);
    Remainder r = remainder_after(builder, x, reduction.n, -1);
    LoopOp *square = times(builder, r.early, r.early);
    LoopOp *c = polynomial(builder, square, coefficients, COUNT_OF(coefficients));
    LoopOp *above = plus(builder, c, r.exact);
    LoopOp *below = loop_multiply_add(builder, reduction.scale, minus(builder, c, r.exact), above);
    return loop_binary(builder, LOOP_DIVIDE, above, below);
}

/* With x = n ln 2 / 2 + y and s = 2^n, the addition formula gives
 *
 *     tanh x = ((s + 1) y + (s - 1) C) / ((s + 1) C + (s - 1) y),
 *
 * which near zero is y / C: nothing cancels. tanh is flat where n is large, so the early remainder
 * is enough. */
LoopOp *elementary_tanh(LoopBuilder *builder, LoopOp *x) {
    x = clamp_between(builder, x, -9.5, 9.5);
    Reduction reduction = reduce(builder, x, 2 * LOG2_E, 0);
    LoopOp *y = remainder_after(builder, x, reduction.n, 0.5).early;
    LoopOp *c = polynomial(builder, times(builder, y, y), y_coth_y, COUNT_OF(y_coth_y));
    LoopOp *more = with_constant(builder, LOOP_ADD, reduction.scale, 1);
    /* s - 1 is computed as -(1 - s), so that tanh(-0) is -0. The negation folds into the
     * multiply-adds. */
    LoopOp *less = minus(builder, loop_f32(builder, 1), reduction.scale);
    less = loop_unary(builder, LOOP_NEGATE, less);
    LoopOp *above = loop_multiply_add(builder, less, c, times(builder, more, y));
    LoopOp *below = loop_multiply_add(builder, more, c, times(builder, less, y));
    return loop_binary(builder, LOOP_DIVIDE, above, below);
}

/* erf(a) = -expm1(log erfc(a)) for a >= 0. The logarithm is smooth enough for one polynomial, and
 * the result is accurate near 0 and reaches exactly 1. */
LoopOp *elementary_erf(LoopBuilder *builder, LoopOp *x) {
    /* log erfc(a) = a P(a) for 0 <= a <= 4, within 5.3e-8. */
    static const double p[] = {-0x1.20dd76p+0,  -0x1.45f29p-1,   -0x1.a523d8p-4, 0x1.3cc2b8p-6,
                               -0x1.dc126cp-13, -0x1.4332a8p-10, 0x1.872d62p-12, -0x1.4ad754p-15};
    LoopOp *a = at_most(builder, magnitude_of(builder, x), 4);
    LoopOp *logarithm = times(builder, a, polynomial(builder, a, p, COUNT_OF(p)));

    Reduction reduction = reduce(builder, logarithm, LOG2_E, 0);
    LoopOp *r = remainder_after(builder, logarithm, reduction.n, 1).early;
    LoopOp *growth = reduced_expm1(builder, r);
    LoopOp *base = minus(builder, loop_f32(builder, 1), reduction.scale);
    LoopOp *negated_scale = loop_unary(builder, LOOP_NEGATE, reduction.scale);
    LoopOp *result = loop_multiply_add(builder, negated_scale, growth, base);
    return flip_sign(builder, result, loop_bitcast(builder, x));
}
