/* log, log1p and power. All start from x = 2^n (1 + f), with n an integer and 1 + f between
 * sqrt(1/2) and sqrt(2), so that log x = n ln 2 + log1p(f). */
#include "passes/math/functions.h"
#include "passes/math/wide.h"

#include <math.h>

typedef struct Reduction {
    LoopOp *n, *f;
} Reduction;

/* Returns n for a positive normal x, as an integer that is still shifted to the exponent's place.
 */
static LoopOp *exponent_field(LoopBuilder *builder, LoopOp *x) {
    int64_t sqrt_half_bits = is_double(x) ? 0x3fe6a09e667f3bcd : 0x3f3504f3;
    LoopOp *bits = with_integer(builder, LOOP_SUBTRACT, loop_bitcast(builder, x), sqrt_half_bits);
    return with_integer(builder, LOOP_AND, bits, -(INT64_C(1) << format_of(x)->fraction_bits));
}

/* Few processors can shift a vector of I64 by its sign, or convert it. So an f64's n is made
 * positive, and put in the low bits of the rounder. */
static LoopOp *exponent_value(LoopBuilder *builder, LoopOp *field) {
    const FloatFormat *format = format_of(field);
    if (!is_double(field)) {
        LoopOp *n = with_constant(builder, LOOP_SHIFT_SIGNED, field, format->fraction_bits);
        return loop_convert(builder, n, MACHINE_F32);
    }
    Scalar rounder = {.real =
                          format->rounder + ldexp(1, format->width - 1 - format->fraction_bits)};
    LoopOp *n = with_constant(builder, LOOP_SHIFT_RIGHT, field, format->fraction_bits);
    LoopOp *sum = loop_bitcast(builder, with_integer(builder, LOOP_XOR, n, rounder.integer));
    return with_constant(builder, LOOP_SUBTRACT, sum, rounder.real);
}

/* Returns x / 2^n. */
static LoopOp *without_exponent(LoopBuilder *builder, LoopOp *x, LoopOp *field) {
    return loop_bitcast(builder, minus(builder, loop_bitcast(builder, x), field));
}

static Reduction reduce(LoopBuilder *builder, LoopOp *x) {
    int shift = format_of(x)->fraction_bits + 1;
    LoopOp *is_denormal = with_constant(builder, LOOP_LESS, x, format_of(x)->least_normal);
    x = loop_select(builder, is_denormal, with_constant(builder, LOOP_MULTIPLY, x, ldexp(1, shift)),
                    x);
    LoopOp *field = exponent_field(builder, x);
    LoopOp *n = exponent_value(builder, field);
    n = loop_select(builder, is_denormal, with_constant(builder, LOOP_SUBTRACT, n, shift), n);
    LoopOp *f = with_constant(builder, LOOP_SUBTRACT, without_exponent(builder, x, field), 1);
    return (Reduction){n, f};
}

static LoopOp *reduced_log1p_f32(LoopBuilder *builder, LoopOp *f) {
    /* log1p(f) = f + f^2 P(f) for -0.2929 <= f <= 0.4143, within 3e-8. */
    static const Polynomial p = {-0x1.fffffap-2, 0x1.5556fp-2,  -0x1.0004a8p-2, 0x1.98d3a2p-3,
                                 -0x1.535c32p-3, 0x1.317c96p-3, -0x1.250548p-3, 0x1.65f03cp-4};
    LoopOp *square = times(builder, f, f);
    return loop_multiply_add(builder, square, polynomial(builder, f, p), f);
}

/* Here a division saves two thirds of the terms: with s = f / (2 + f), log1p(f) = 2 atanh(s). Its
 * first term, 2s, is taken as f - s f, so that the rounding of s matters little. */
static LoopOp *reduced_log1p_f64(LoopBuilder *builder, LoopOp *f) {
    /* 2 atanh(s) = 2s + s^3 P(s^2) for |s| <= 0.1716, within 1.2e-18. */
    static const Polynomial p = {0x1.5555555555592p-1, 0x1.999999997fed5p-2, 0x1.24924941e7fe3p-2,
                                 0x1.c71c520cfcdffp-3, 0x1.74663ec115988p-3, 0x1.39a1b2b50dee7p-3,
                                 0x1.2f06164e00fafp-3};
    LoopOp *s = loop_binary(builder, LOOP_DIVIDE, f, with_constant(builder, LOOP_ADD, f, 2));
    LoopOp *square = times(builder, s, s), *negated = loop_unary(builder, LOOP_NEGATE, f);
    LoopOp *slope = loop_multiply_add(builder, square, polynomial(builder, square, p), negated);
    return loop_multiply_add(builder, s, slope, f);
}

static LoopOp *reduced_log(LoopBuilder *builder, Reduction reduction) {
    LoopOp *f = reduction.f;
    LoopOp *near = (is_double(f) ? reduced_log1p_f64 : reduced_log1p_f32)(builder, f);
    return scale_and_add(builder, reduction.n, ln2_like(f)->rounded, near);
}

/* Returns `result` where x is positive and finite, and the logarithm's special values elsewhere. */
static LoopOp *with_special_values(LoopBuilder *builder, LoopOp *x, LoopOp *result) {
    result = loop_select(builder, with_constant(builder, LOOP_LESS_EQUAL, x, format_of(x)->most),
                         result, x);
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
    LoopOp *scaled_four = without_exponent(builder, constant_like(builder, x, 4), field);
    LoopOp *offset = scale_and_add(builder, scaled_four, -0.25, constant_like(builder, x, 1));
    LoopOp *f = minus(builder, without_exponent(builder, x, field), offset);
    LoopOp *result = reduced_log(builder, (Reduction){exponent_value(builder, field), f});
    result = loop_select(builder, with_constant(builder, LOOP_EQUAL, x, 0), x, result);
    return with_special_values(builder, sum, result);
}

/* Adds n times the cut ln 2. */
static Wide add_exponent(LoopBuilder *builder, LoopOp *n, Wide near) {
    LoopOp *whole = with_constant(builder, LOOP_MULTIPLY, n, ln2_like(n)->cut);
    Wide sum = exact_sum(builder, whole, near.high);
    return (Wide){sum.high, plus(builder, near.low, sum.low)};
}

/* The three largest terms, n ln 2 + f - f^2 / 2, are summed exactly. */
static Wide wide_log_f32(LoopBuilder *builder, LoopOp *n, LoopOp *f) {
    /* log1p(f) = f - f^2 / 2 + f^3 P(f) for -0.2929 <= f <= 0.4143, within 7.7e-10. */
    static const Polynomial p = {0x1.555548p-2,  -0x1.000006p-2, 0x1.99a476p-3,
                                 -0x1.555c44p-3, 0x1.233ba2p-3,  -0x1.fc28c8p-4,
                                 0x1.e6c006p-4,  -0x1.de01f8p-4, 0x1.14737ep-4};
    Wide square = exact_product(builder, f, f);
    Wide near = exact_sum(builder, f, with_constant(builder, LOOP_MULTIPLY, square.high, -0.5));
    Wide sum = add_exponent(builder, n, near);
    LoopOp *rest = scale_and_add(builder, square.low, -0.5, sum.low);
    rest = scale_and_add(builder, n, ln2_like(f)->cut_error, rest);
    LoopOp *cube = times(builder, square.high, f);
    return (Wide){sum.high, loop_multiply_add(builder, cube, polynomial(builder, f, p), rest)};
}

/* With s as above, n ln 2 + 2s + 2s^3 / 3 has twice the precision. */
static Wide wide_log_f64(LoopBuilder *builder, LoopOp *n, LoopOp *f) {
    /* 2 atanh(s) = 2s + 2s^3 / 3 + s^5 P(s^2) for |s| <= 0.1716, within 7.7e-23. */
    static const Polynomial p = {0x1.9999999999996p-2, 0x1.2492492492f52p-2, 0x1.c71c71c5965ccp-3,
                                 0x1.745d182976013p-3, 0x1.3b1364bf6f42fp-3, 0x1.112070d6020d8p-3,
                                 0x1.de3d277c2518ep-4, 0x1.eac84821f0a3bp-4};
    const double two_thirds = 0x1.5555555555555p-1, two_thirds_error = 0x1.5555555555555p-55;
    Wide divisor = exact_sum(builder, constant_like(builder, f, 2), f);
    Wide s = {.high = loop_binary(builder, LOOP_DIVIDE, f, divisor.high)};
    LoopOp *left = residual(builder, f, s.high, divisor.high);
    left = minus(builder, left, times(builder, s.high, divisor.low));
    s.low = loop_binary(builder, LOOP_DIVIDE, left, divisor.high);

    Wide square = wide_product(builder, s, s);
    LoopOp *more = loop_multiply_add(builder, square.high, polynomial(builder, square.high, p),
                                     constant_like(builder, f, two_thirds_error));
    Wide factor = exact_sum(builder, constant_like(builder, f, two_thirds), more);
    Wide tail = wide_product(builder, wide_product(builder, square, s), factor);
    Wide near = exact_sum(builder, plus(builder, s.high, s.high), tail.high);
    Wide sum = add_exponent(builder, n, near);
    LoopOp *rest = scale_and_add(builder, s.low, 2, plus(builder, sum.low, tail.low));
    return (Wide){sum.high, scale_and_add(builder, n, ln2_like(f)->cut_error, rest)};
}

static Wide wide_log(LoopBuilder *builder, LoopOp *x) {
    Reduction reduction = reduce(builder, x);
    Wide terms = (is_double(x) ? wide_log_f64 : wide_log_f32)(builder, reduction.n, reduction.f);
    Wide result = exact_sum(builder, terms.high, terms.low);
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
    LoopOp *is_finite =
        loop_binary(builder, LOOP_LESS_EQUAL, constant_like(builder, x, -format_of(x)->most), x);
    LoopOp *is_complex = loop_binary(builder, LOOP_AND, is_negative, is_finite);
    LoopOp *for_fraction = replace_where(builder, is_complex, NAN, size);
    return loop_select(builder, is_fraction, for_fraction, for_integer);
}

/* Computes exp(y log |x|). exp turns its argument's absolute error into a relative one, so the
 * logarithm needs twice the precision. */
LoopOp *elementary_power(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    /* Any exponent this large is even and saturates, as infinity does, but can multiply zero. */
    double huge = ldexp(1, format_of(y)->fraction_bits + 17);
    y = clamp_between(builder, y, -huge, huge);
    Wide logarithm = wide_log(builder, magnitude_of(builder, x));
    Wide product = exact_product(builder, y, logarithm.high);
    LoopOp *tiny = loop_multiply_add(builder, y, logarithm.low, product.low);
    LoopOp *size = elementary_exp_of_sum(builder, product.high, tiny);
    LoopOp *result = with_sign_of_base(builder, x, y, size);
    result = replace_where(builder, with_constant(builder, LOOP_EQUAL, x, 1), 1, result);
    return replace_where(builder, with_constant(builder, LOOP_EQUAL, y, 0), 1, result);
}
