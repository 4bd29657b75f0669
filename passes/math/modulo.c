/* The remainder of floats. x - y floor(x / y) loses every digit when the quotient is large, and
 * can land outside [0, y). So this is long division of the significands, which is exact. */
#include "passes/math/functions.h"
#include "passes/math/wide.h"

#include <math.h>

/* |x| = significand * 2^(exponent - bias). The significand is a float below 2, and the exponent an
 * integer. */
typedef struct Unpacked {
    LoopOp *significand, *exponent;
} Unpacked;

/* The float 2^(exponent - bias). */
static LoopOp *power_of_two(LoopBuilder *builder, LoopOp *exponent) {
    int place = format_of(exponent)->fraction_bits;
    return loop_bitcast(builder, with_constant(builder, LOOP_SHIFT_LEFT, exponent, place));
}

static Unpacked unpack(LoopBuilder *builder, LoopOp *x) {
    const FloatFormat *format = format_of(x);
    int64_t unit = INT64_C(1) << format->fraction_bits;
    LoopOp *bits = loop_bitcast(builder, magnitude_of(builder, x));
    LoopOp *field = with_constant(builder, LOOP_SHIFT_RIGHT, bits, format->fraction_bits);
    LoopOp *fraction = with_integer(builder, LOOP_AND, bits, unit - 1);
    LoopOp *normal =
        loop_bitcast(builder, with_integer(builder, LOOP_OR, fraction, format->bias * unit));
    LoopOp *denormal = with_constant(builder, LOOP_SUBTRACT, normal, 1);
    LoopOp *is_denormal = with_constant(builder, LOOP_EQUAL, field, 0);
    return (Unpacked){loop_select(builder, is_denormal, denormal, normal),
                      at_least(builder, field, 1)};
}

/* The remainder of significands, for a quotient whose units the format holds. The rounded quotient
 * is at most one too large. */
static LoopOp *short_division(LoopBuilder *builder, LoopOp *dividend, LoopOp *divisor) {
    LoopOp *quotient = round_to_even(builder, loop_binary(builder, LOOP_DIVIDE, dividend, divisor));
    LoopOp *rest = residual(builder, dividend, quotient, divisor);
    LoopOp *overshot = with_constant(builder, LOOP_LESS, rest, 0);
    return loop_select(builder, overshot, plus(builder, rest, divisor), rest);
}

/* |x| mod |y|, for finite |x| >= |y| > 0. Each round gives as many bits of the quotient as a
 * fraction has. */
static LoopOp *long_division(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    const FloatFormat *format = format_of(x);
    Unpacked top = unpack(builder, x), bottom = unpack(builder, y);
    LoopOp *divisor = at_least(builder, bottom.significand, format->epsilon);
    LoopOp *gap = at_least(builder, minus(builder, top.exponent, bottom.exponent), 0);
    LoopOp *rest =
        loop_variable(builder, short_division(builder, top.significand, divisor), "rest");
    LoopOp *bits_left = loop_variable(builder, gap, "bits_left");

    LoopOp *widest_gap = loop_convert(builder, largest_lane(builder, gap), MACHINE_I64);
    loop_for(builder, "bit", loop_i64(builder, 0), widest_gap, format->fraction_bits);
    LoopOp *left = loop_read(builder, bits_left);
    LoopOp *shift = at_most(builder, left, format->fraction_bits);
    LoopOp *scale = power_of_two(builder, with_constant(builder, LOOP_ADD, shift, format->bias));
    LoopOp *dividend = times(builder, loop_read(builder, rest), scale);
    loop_assign(builder, rest, short_division(builder, dividend, divisor));
    loop_assign(builder, bits_left, minus(builder, left, shift));
    loop_close(builder);

    LoopOp *significand = loop_read(builder, rest);
    return times(builder, significand, power_of_two(builder, bottom.exponent));
}

/* C's fmod, which has x's sign. */
static LoopOp *truncated_remainder(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    LoopOp *x_size = magnitude_of(builder, x), *y_size = magnitude_of(builder, y);
    LoopOp *rest = long_division(builder, x, y);
    rest = flip_sign(builder, rest, loop_bitcast(builder, x));
    rest = loop_select(builder, loop_binary(builder, LOOP_LESS, x_size, y_size), x, rest);
    LoopOp *is_finite = with_constant(builder, LOOP_LESS_EQUAL, x_size, format_of(x)->most);
    LoopOp *can_divide = loop_binary(builder, LOOP_LESS, constant_like(builder, x, 0), y_size);
    LoopOp *is_defined = loop_binary(builder, LOOP_AND, is_finite, can_divide);
    return loop_select(builder, is_defined, rest, constant_like(builder, x, NAN));
}

LoopOp *elementary_modulo(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    LoopOp *rest = truncated_remainder(builder, x, y);
    LoopOp *along_y = flip_sign(builder, rest, loop_bitcast(builder, y));
    LoopOp *has_wrong_sign = with_constant(builder, LOOP_LESS, along_y, 0);
    return loop_select(builder, has_wrong_sign, plus(builder, rest, y), rest);
}
