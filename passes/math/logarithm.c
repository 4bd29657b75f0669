/* log, log1p and power. All start from x = 2^n (1 + f), with n an integer and 1 + f between
 * sqrt(1/2) and sqrt(2), so that log x = n ln 2 + log1p(f). */
#include "passes/math/functions.h"

#include <float.h>
#include <math.h>

/* These are the bits of sqrt(1/2) as an f32, where the range of the reduced argument starts. */
enum { SQRT_HALF_BITS = 0x3f3504f3 };

typedef struct Reduction {
    LoopOp *n, *f;
} Reduction;

/* Returns n for a positive normal x, as an I32 that is still shifted to the exponent's place. */
static LoopOp *exponent_field(LoopBuilder *builder, LoopOp *x) {
    LoopOp *bits = with_constant(builder, LOOP_SUBTRACT, loop_bitcast(builder, x), SQRT_HALF_BITS);
    return with_constant(builder, LOOP_AND, bits, ~FRACTION_MASK);
}

static LoopOp *exponent_value(LoopBuilder *builder, LoopOp *field) {
    LoopOp *n = with_constant(builder, LOOP_SHIFT_SIGNED, field, FRACTION_BITS);
    return loop_convert(builder, n, MACHINE_F32);
}

/* Returns x / 2^n. */
static LoopOp *without_exponent(LoopBuilder *builder, LoopOp *x, LoopOp *field) {
    return loop_bitcast(builder, minus(builder, loop_bitcast(builder, x), field));
}

static Reduction reduce(LoopBuilder *builder, LoopOp *x) {
    LoopOp *is_denormal = with_constant(builder, LOOP_LESS, x, FLT_MIN);
    x = loop_select(builder, is_denormal, with_constant(builder, LOOP_MULTIPLY, x, 0x1p24), x);
    LoopOp *field = exponent_field(builder, x);
    LoopOp *n = exponent_value(builder, field);
    n = loop_select(builder, is_denormal, with_constant(builder, LOOP_SUBTRACT, n, 24), n);
    LoopOp *f = with_constant(builder, LOOP_SUBTRACT, without_exponent(builder, x, field), 1);
    return (Reduction){n, f};
}

static LoopOp *reduced_log(LoopBuilder *builder, Reduction reduction) {
    /* log1p(f) = f + f^2 P(f) for -0.2929 <= f <= 0.4143, within 3e-8. */
    static const double p[] = {-0x1.fffffap-2, 0x1.5556fp-2,  -0x1.0004a8p-2, 0x1.98d3a2p-3,
                               -0x1.535c32p-3, 0x1.317c96p-3, -0x1.250548p-3, 0x1.65f03cp-4};
    LoopOp *f = reduction.f;
    LoopOp *square = times(builder, f, f);
    LoopOp *near = loop_multiply_add(builder, square, polynomial(builder, f, p, COUNT_OF(p)), f);
    return scale_and_add(builder, reduction.n, LN2, near);
}

/* Returns `result` where x is positive and finite, and the logarithm's special values elsewhere. */
static LoopOp *with_special_values(LoopBuilder *builder, LoopOp *x, LoopOp *result) {
    result = loop_select(builder, with_constant(builder, LOOP_LESS_EQUAL, x, FLT_MAX), result, x);
    result = replace_where(builder, with_constant(builder, LOOP_LESS, x, 0), NAN, result);
    return replace_where(builder, with_constant(builder, LOOP_EQUAL, x, 0), -INFINITY, result);
}

LoopOp *elementary_log(LoopBuilder *builder, LoopOp *x) {
    return with_special_values(builder, x, reduced_log(builder, reduce(builder, x)));
}

/* The rounded 1 + x only chooses n. Then f = x / 2^n - (1 - 1 / 2^n) keeps all of x's bits. */
LoopOp *elementary_log1p(LoopBuilder *builder, LoopOp *x) {
    LoopOp *sum = with_constant(builder, LOOP_ADD, x, 1);
    LoopOp *field = exponent_field(builder, sum);
    /* Unlike 1 / 2^n, 4 / 2^n is normal for every n. */
    LoopOp *scaled_four = without_exponent(builder, loop_f32(builder, 4), field);
    LoopOp *offset = scale_and_add(builder, scaled_four, -0.25, loop_f32(builder, 1));
    LoopOp *f = minus(builder, without_exponent(builder, x, field), offset);
    LoopOp *result = reduced_log(builder, (Reduction){exponent_value(builder, field), f});
    result = loop_select(builder, with_constant(builder, LOOP_EQUAL, x, 0), x, result);
    return with_special_values(builder, sum, result);
}

/* A number of about twice f32's precision: the unevaluated sum of two. */
typedef struct Wide {
    LoopOp *high, *low;
} Wide;

/* Adds without a rounding error. `large` must be zero, or at least as large as `small` in
 * magnitude. */
static Wide exact_sum(LoopBuilder *builder, LoopOp *large, LoopOp *small) {
    LoopOp *sum = plus(builder, large, small);
    return (Wide){sum, minus(builder, small, minus(builder, sum, large))};
}

/* Splits x into two halves of 12 bits each, whose products are exact. */
static Wide halves(LoopBuilder *builder, LoopOp *x) {
    LoopOp *bits = with_constant(builder, LOOP_AND, loop_bitcast(builder, x), ~0xfff);
    LoopOp *high = loop_bitcast(builder, bits);
    return (Wide){high, minus(builder, x, high)};
}

static Wide exact_product(LoopBuilder *builder, LoopOp *left, LoopOp *right) {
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

/* The three largest terms, n ln 2 + f - f^2 / 2, are summed exactly. */
static Wide wide_log(LoopBuilder *builder, LoopOp *x) {
    /* log1p(f) = f - f^2 / 2 + f^3 P(f) for -0.2929 <= f <= 0.4143, within 7.7e-10. */
    static const double p[] = {0x1.555548p-2,  -0x1.000006p-2, 0x1.99a476p-3,
                               -0x1.555c44p-3, 0x1.233ba2p-3,  -0x1.fc28c8p-4,
                               0x1.e6c006p-4,  -0x1.de01f8p-4, 0x1.14737ep-4};
    Reduction reduction = reduce(builder, x);
    LoopOp *n = reduction.n, *f = reduction.f;
    Wide square = exact_product(builder, f, f);
    Wide near = exact_sum(builder, f, with_constant(builder, LOOP_MULTIPLY, square.high, -0.5));
    Wide sum = exact_sum(builder, with_constant(builder, LOOP_MULTIPLY, n, LN2_SHORT), near.high);

    LoopOp *rest = scale_and_add(builder, square.low, -0.5, plus(builder, near.low, sum.low));
    rest = scale_and_add(builder, n, LN2_SHORT_ERROR, rest);
    LoopOp *cube = times(builder, square.high, f);
    rest = loop_multiply_add(builder, cube, polynomial(builder, f, p, COUNT_OF(p)), rest);
    Wide result = exact_sum(builder, sum.high, rest);
    return (Wide){with_special_values(builder, x, result.high), result.low};
}

static LoopOp *has_fraction(LoopBuilder *builder, LoopOp *x) {
    return loop_binary(builder, LOOP_NOT_EQUAL, round_to_even(builder, x), x);
}

/* Makes x^y from |x|^y. A negative x takes only integer exponents, and keeps its sign for odd
 * ones. */
static LoopOp *with_sign_of_base(LoopBuilder *builder, LoopOp *x, LoopOp *y, LoopOp *size) {
    LoopOp *is_fraction = has_fraction(builder, y);
    LoopOp *is_not_even = has_fraction(builder, with_constant(builder, LOOP_MULTIPLY, y, 0.5));
    LoopOp *with_sign = flip_sign(builder, size, loop_bitcast(builder, x));
    LoopOp *for_integer = loop_select(builder, is_not_even, with_sign, size);

    LoopOp *is_negative = with_constant(builder, LOOP_LESS, x, 0);
    LoopOp *is_finite = loop_binary(builder, LOOP_LESS_EQUAL, loop_f32(builder, -FLT_MAX), x);
    LoopOp *is_complex = loop_binary(builder, LOOP_AND, is_negative, is_finite);
    LoopOp *for_fraction = replace_where(builder, is_complex, NAN, size);
    return loop_select(builder, is_fraction, for_fraction, for_integer);
}

/* Computes exp(y log |x|). exp turns its argument's absolute error into a relative one, so the
 * logarithm needs twice the precision. */
LoopOp *elementary_power(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    /* Any exponent this large is even and saturates, as infinity does, but can multiply zero. */
    y = clamp_between(builder, y, -0x1p40, 0x1p40);
    Wide logarithm = wide_log(builder, magnitude_of(builder, x));
    Wide product = exact_product(builder, y, logarithm.high);
    LoopOp *tiny = loop_multiply_add(builder, y, logarithm.low, product.low);
    LoopOp *size = elementary_exp_of_sum(builder, product.high, tiny);
    LoopOp *result = with_sign_of_base(builder, x, y, size);
    result = replace_where(builder, with_constant(builder, LOOP_EQUAL, x, 1), 1, result);
    return replace_where(builder, with_constant(builder, LOOP_EQUAL, y, 0), 1, result);
}
