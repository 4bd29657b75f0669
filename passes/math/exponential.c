/* exp and the functions made from it. All start from x = n ln 2 + r, with n an integer and
 * |r| <= ln 2 / 2, so that exp(x) = 2^n exp(r). Arguments are clamped to where the result has
 * saturated, which leaves no special case to select: a NaN passes through r. */
#include "passes/math/functions.h"

#include <math.h>

#define LOG2_E 0x1.71547652b82fep+0

/* What differs between the formats. Each polynomial's error is given for f32 and then for f64. */
typedef struct Constants {
    /* The functions have saturated at these arguments. */
    double exp_least, exp_most, expm1_least, sigmoid_least, sigmoid_most, tanh_most, erf_most;
    /* 2 exp(r) for |r| <= 0.3467, within 9.2e-8 and 3.8e-18. */
    Polynomial twice_exp;
    /* expm1(r) = r + r^2 P(r) for |r| <= 0.3467, within 1.4e-8 and 1.9e-17. */
    Polynomial expm1;
    /* y coth y = P(y^2) for |y| <= 0.1734, within 2.2e-9 and 8.7e-19. */
    Polynomial y_coth_y;
    /* log erfc(a) = a P(a) for 0 <= a <= erf_most, within 5.3e-8 and 7.5e-17. */
    Polynomial log_erfc;
} Constants;

static const Constants for_f32 = {
    .exp_least = -87.25,
    .exp_most = 89,
    .expm1_least = -18,
    .sigmoid_least = -88.5,
    .sigmoid_most = 20,
    .tanh_most = 9.5,
    .erf_most = 4,
    .twice_exp = {2, 0x1.fffff6p+0, 0x1.fffdc6p-1, 0x1.555a7ap-2, 0x1.573a36p-4, 0x1.0fa35ap-6},
    .expm1 = {0x1.fffffep-2, 0x1.5554b4p-3, 0x1.5556f2p-5, 0x1.122548p-7, 0x1.6b9c6cp-10},
    .y_coth_y = {1, 0x1.55551ep-2, -0x1.6aa37ap-6},
    .log_erfc = {-0x1.20dd76p+0, -0x1.45f29p-1, -0x1.a523d8p-4, 0x1.3cc2b8p-6, -0x1.dc126cp-13,
                 -0x1.4332a8p-10, 0x1.872d62p-12, -0x1.4ad754p-15}};

static const Constants for_f64 = {
    .exp_least = -708.25,
    .exp_most = 710,
    .expm1_least = -38,
    .sigmoid_least = -709.625,
    .sigmoid_most = 40,
    .tanh_most = 19.5,
    .erf_most = 6,
    .twice_exp = {2, 2, 0x1.000000000000ap+0, 0x1.5555555555501p-2, 0x1.55555555506a9p-4,
                  0x1.1111111126000p-6, 0x1.6c16c1847d634p-9, 0x1.a01a01338ee7ep-12,
                  0x1.a0199949d82cdp-15, 0x1.71df111261383p-18, 0x1.28ae12fb01ba5p-21,
                  0x1.ad9f20f7f6e14p-25},
    .expm1 = {0x1.0000000000005p-1, 0x1.5555555555540p-3, 0x1.555555555210dp-5,
              0x1.11111111173dfp-7, 0x1.6c16c17f2fc3cp-10, 0x1.a01a017ee265ep-13,
              0x1.a019a69c66aecp-16, 0x1.71de71729ce99p-19, 0x1.28a2970343d24p-22,
              0x1.ae90430c985bfp-26},
    .y_coth_y = {1, 0x1.555555555553ep-2, -0x1.6c16c16bebb90p-6, 0x1.1566aaf1ed3bdp-9,
                 -0x1.bbd41b20c19dcp-13, 0x1.6375fe725341cp-16},
    .log_erfc = {-0x1.20dd750429b6dp+0,  -0x1.45f306dc9c94ep-1,  -0x1.a4f4e2a198520p-4,
                 0x1.396685897e581p-6,   0x1.b6b6cff8e1d6fp-13,  -0x1.bca6beead797ep-10,
                 0x1.3568091aefc47p-11,  -0x1.b368e176156efp-16, -0x1.0dad359994623p-14,
                 0x1.ec209bf3b8f02p-16,  -0x1.78d9f80fa23cbp-19, -0x1.dce3352072818p-19,
                 0x1.44ed3f5b3f691p-19,  -0x1.c76deee9a5349p-21, 0x1.7044bc2c2f58ap-23,
                 -0x1.fb32d372b8dc9p-28, -0x1.158b3c630e2d5p-27, 0x1.bab42ad4702e7p-29,
                 -0x1.7cf1453646b0fp-31, 0x1.aa8cea9a0e155p-34,  -0x1.37780b8ef640bp-37,
                 0x1.0fa4d5fa48b17p-41,  -0x1.af70d69326989p-47}};

static const Constants *constants_for(const LoopOp *x) {
    return is_double(x) ? &for_f64 : &for_f32;
}

const Ln2 *ln2_like(const LoopOp *x) {
    static const Ln2 formats[] = {
        {0x1.62e43p-1, -0x1.05c61p-29, 0x1.62e4p-1, 0x1.7f7d1cp-20},
        {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56, 0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45}};
    return &formats[is_double(x)];
}

typedef struct Reduction {
    LoopOp *n;
    LoopOp *scale; /* 2^(n + offset): 0 just below the normal range, and infinity just above */
} Reduction;

/* Computes n = round(x * factor). The rounding constant includes the exponent's bias, so one shift
 * turns the rounded sum into the scale. */
static Reduction reduce(LoopBuilder *builder, LoopOp *x, double factor, int offset) {
    const FloatFormat *format = format_of(x);
    LoopOp *rounder = constant_like(builder, x, format->rounder + format->bias + offset);
    LoopOp *sum = scale_and_add(builder, x, factor, rounder);
    LoopOp *n = minus(builder, sum, rounder);
    LoopOp *bits = loop_bitcast(builder, sum);
    LoopOp *exponent = with_constant(builder, LOOP_SHIFT_LEFT, bits, format->fraction_bits);
    return (Reduction){n, loop_bitcast(builder, exponent)};
}

typedef struct Remainder {
    LoopOp *exact; /* the remainder, exact but for its own rounding */
    LoopOp *early; /* within |n| * 2e-9 of that for an f32, and with FMA ready a step sooner */
} Remainder;

/* x - n * multiple * ln 2, where `multiple` is plus or minus a power of two. */
static Remainder remainder_after(LoopBuilder *builder, LoopOp *x, LoopOp *n, double multiple) {
    const Ln2 *ln2 = ln2_like(x);
    if (builder->function->target->has_fused_multiply_add && !is_double(x)) {
        LoopOp *early = scale_and_add(builder, n, -multiple * ln2->rounded, x);
        return (Remainder){scale_and_add(builder, n, -multiple * ln2->error, early), early};
    }
    LoopOp *rough = scale_and_add(builder, n, -multiple * ln2->cut, x);
    LoopOp *exact = scale_and_add(builder, n, -multiple * ln2->cut_error, rough);
    return (Remainder){exact, exact};
}

/* 2^128 is no f32, though some results with n = 128 are. So exp scales by 2^(n - 1), and the price
 * is that results below 2^-125.5 become zero. For an f64 the exponents are 1024 and -1021.5. */
static LoopOp *clamp_for_exp(LoopBuilder *builder, LoopOp *x) {
    return clamp_between(builder, x, constants_for(x)->exp_least, constants_for(x)->exp_most);
}

LoopOp *elementary_exp(LoopBuilder *builder, LoopOp *x) {
    x = clamp_for_exp(builder, x);
    Reduction half = reduce(builder, x, LOG2_E, -1);
    LoopOp *r = remainder_after(builder, x, half.n, 1).exact;
    return times(builder, polynomial(builder, r, constants_for(x)->twice_exp), half.scale);
}

static LoopOp *reduced_expm1(LoopBuilder *builder, LoopOp *r) {
    LoopOp *square = times(builder, r, r);
    return loop_multiply_add(builder, square, polynomial(builder, r, constants_for(r)->expm1), r);
}

LoopOp *elementary_exp_of_sum(LoopBuilder *builder, LoopOp *x, LoopOp *tiny) {
    LoopOp *clamped = clamp_for_exp(builder, x);
    LoopOp *is_clamped = loop_binary(builder, LOOP_NOT_EQUAL, x, clamped);
    Reduction half = reduce(builder, clamped, LOG2_E, -1);
    LoopOp *r = remainder_after(builder, clamped, half.n, 1).exact;
    r = plus(builder, r, replace_where(builder, is_clamped, 0, tiny));
    LoopOp *growth = reduced_expm1(builder, r);
    return times(builder, scale_and_add(builder, growth, 2, constant_like(builder, x, 2)),
                 half.scale);
}

/* expm1(x) = 2^n expm1(r) + (2^n - 1), computed at half its size for the same reason as exp. */
LoopOp *elementary_expm1(LoopBuilder *builder, LoopOp *x) {
    LoopOp *clamped =
        clamp_between(builder, x, constants_for(x)->expm1_least, constants_for(x)->exp_most);
    Reduction half = reduce(builder, clamped, LOG2_E, -1);
    LoopOp *growth = reduced_expm1(builder, remainder_after(builder, clamped, half.n, 1).exact);
    LoopOp *base = with_constant(builder, LOOP_SUBTRACT, half.scale, 0.5);
    LoopOp *result = loop_multiply_add(builder, half.scale, growth, base);
    result = plus(builder, result, result);
    LoopOp *is_tiny =
        with_constant(builder, LOOP_LESS, magnitude_of(builder, x), format_of(x)->epsilon / 4);
    return loop_select(builder, is_tiny, x, result);
}

/* sigmoid and tanh divide anyway, so they take exp(2y) as the ratio (C + y) / (C - y), where
 * C = y coth y. C is so flat that it needs half of exp's terms, and that it can start from the
 * early remainder.
 *
 * With x = r - n ln 2, exp(-x) = 2^n (C - r) / (C + r), where C = r coth(r / 2). The sum below the
 * line has only positive terms, so the negative tail keeps its relative accuracy until that sum
 * overflows and the result is 0. */
LoopOp *elementary_sigmoid(LoopBuilder *builder, LoopOp *x) {
    const Constants *constants = constants_for(x);
    Polynomial coefficients;
    for (int i = 0; i < MOST_COEFFICIENTS; i++)
        coefficients[i] = ldexp(constants->y_coth_y[i], 1 - 2 * i);
    x = clamp_between(builder, x, constants->sigmoid_least, constants->sigmoid_most);
    Reduction reduction = reduce(builder, x, -LOG2_E, 0);
    Remainder r = remainder_after(builder, x, reduction.n, -1);
    LoopOp *square = times(builder, r.early, r.early);
    LoopOp *c = polynomial(builder, square, coefficients);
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
    x = clamp_between(builder, x, -constants_for(x)->tanh_most, constants_for(x)->tanh_most);
    Reduction reduction = reduce(builder, x, 2 * LOG2_E, 0);
    LoopOp *y = remainder_after(builder, x, reduction.n, 0.5).early;
    LoopOp *c = polynomial(builder, times(builder, y, y), constants_for(x)->y_coth_y);
    LoopOp *more = with_constant(builder, LOOP_ADD, reduction.scale, 1);
    /* s - 1 is computed as -(1 - s), so that tanh(-0) is -0. The negation folds into the
     * multiply-adds. */
    LoopOp *less = minus(builder, constant_like(builder, x, 1), reduction.scale);
    less = loop_unary(builder, LOOP_NEGATE, less);
    LoopOp *above = loop_multiply_add(builder, less, c, times(builder, more, y));
    LoopOp *below = loop_multiply_add(builder, more, c, times(builder, less, y));
    return loop_binary(builder, LOOP_DIVIDE, above, below);
}

/* erf(a) = -expm1(log erfc(a)) for a >= 0. The logarithm is smooth enough for one polynomial, and
 * the result is accurate near 0 and reaches exactly 1. */
LoopOp *elementary_erf(LoopBuilder *builder, LoopOp *x) {
    LoopOp *a = at_most(builder, magnitude_of(builder, x), constants_for(x)->erf_most);
    LoopOp *logarithm = times(builder, a, polynomial(builder, a, constants_for(x)->log_erfc));

    Reduction reduction = reduce(builder, logarithm, LOG2_E, 0);
    LoopOp *r = remainder_after(builder, logarithm, reduction.n, 1).early;
    LoopOp *growth = reduced_expm1(builder, r);
    LoopOp *base = minus(builder, constant_like(builder, x, 1), reduction.scale);
    LoopOp *negated_scale = loop_unary(builder, LOOP_NEGATE, reduction.scale);
    LoopOp *result = loop_multiply_add(builder, negated_scale, growth, base);
    return flip_sign(builder, result, loop_bitcast(builder, x));
}
