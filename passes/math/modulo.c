/* The remainder of floats. x - y floor(x / y) loses every digit when the quotient is large, and
 * can land outside [0, y). So this is long division of the significands, which is exact. */
#include "passes/math/functions.h"

#include <float.h>
#include <math.h>

/* |x| = significand * 2^(exponent - 150), both I32. */
typedef struct Unpacked {
    LoopOp *significand, *exponent;
} Unpacked;

static Unpacked unpack(LoopBuilder *builder, LoopOp *x) {
    LoopOp *bits = loop_bitcast(builder, magnitude_of(builder, x));
    LoopOp *field = with_constant(builder, LOOP_SHIFT_RIGHT, bits, FRACTION_BITS);
    LoopOp *exponent = at_least(builder, field, 1);
    /* Taking one less than the exponent from the field leaves the implicit bit, if there is one. */
    LoopOp *excess = with_constant(builder, LOOP_SUBTRACT, exponent, 1);
    excess = with_constant(builder, LOOP_SHIFT_LEFT, excess, FRACTION_BITS);
    return (Unpacked){minus(builder, bits, excess), exponent};
}

/* The F32 2^(exponent - 127). */
static LoopOp *power_of_two(LoopBuilder *builder, LoopOp *exponent) {
    return loop_bitcast(builder, with_constant(builder, LOOP_SHIFT_LEFT, exponent, FRACTION_BITS));
}

/* (value << shift) mod divisor, for a quotient below 2^24. The rounded quotient is at most one too
 * large, and the remainder is small, so it doesn't matter that the products wrap. */
static LoopOp *shifted_remainder(LoopBuilder *builder, LoopOp *value, LoopOp *shift,
                                 LoopOp *divisor) {
    LoopOp *scale = power_of_two(builder, with_constant(builder, LOOP_ADD, shift, EXPONENT_BIAS));
    LoopOp *dividend = times(builder, loop_convert(builder, value, MACHINE_F32), scale);
    LoopOp *ratio =
        loop_binary(builder, LOOP_DIVIDE, dividend, loop_convert(builder, divisor, MACHINE_F32));
    LoopOp *multiple = times(builder, loop_convert(builder, ratio, MACHINE_I32), divisor);
    LoopOp *rest = minus(builder, loop_binary(builder, LOOP_SHIFT_LEFT, value, shift), multiple);
    LoopOp *overshot = with_constant(builder, LOOP_LESS, rest, 0);
    return loop_select(builder, overshot, plus(builder, rest, divisor), rest);
}

/* |x| mod |y|, for finite |x| >= |y| > 0. It takes one round for each 23 bits of the quotient. */
static LoopOp *long_division(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    Unpacked top = unpack(builder, x), bottom = unpack(builder, y);
    LoopOp *divisor = at_least(builder, bottom.significand, 1);
    LoopOp *gap = at_least(builder, minus(builder, top.exponent, bottom.exponent), 0);
    LoopOp *first = shifted_remainder(builder, top.significand, loop_i32(builder, 0), divisor);
    LoopOp *rest = loop_variable(builder, first, "rest");
    LoopOp *bits_left = loop_variable(builder, gap, "bits_left");

    LoopOp *widest_gap = loop_convert(builder, largest_lane(builder, gap), MACHINE_I64);
    loop_for(builder, "bit", loop_i64(builder, 0), widest_gap, FRACTION_BITS);
    LoopOp *left = loop_read(builder, bits_left);
    LoopOp *shift = at_most(builder, left, FRACTION_BITS);
    LoopOp *next = shifted_remainder(builder, loop_read(builder, rest), shift, divisor);
    loop_assign(builder, rest, next);
    loop_assign(builder, bits_left, minus(builder, left, shift));
    loop_close(builder);

    LoopOp *significand = loop_convert(builder, loop_read(builder, rest), MACHINE_F32);
    LoopOp *fraction = with_constant(builder, LOOP_MULTIPLY, significand, FLT_EPSILON);
    return times(builder, fraction, power_of_two(builder, bottom.exponent));
}

/* C's fmod, which has x's sign. */
static LoopOp *truncated_remainder(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    LoopOp *x_size = magnitude_of(builder, x), *y_size = magnitude_of(builder, y);
    LoopOp *rest = long_division(builder, x, y);
    rest = flip_sign(builder, rest, loop_bitcast(builder, x));
    rest = loop_select(builder, loop_binary(builder, LOOP_LESS, x_size, y_size), x, rest);
    LoopOp *is_finite = with_constant(builder, LOOP_LESS_EQUAL, x_size, FLT_MAX);
    LoopOp *can_divide = loop_binary(builder, LOOP_LESS, loop_f32(builder, 0), y_size);
    LoopOp *is_defined = loop_binary(builder, LOOP_AND, is_finite, can_divide);
    return loop_select(builder, is_defined, rest, loop_f32(builder, NAN));
}

LoopOp *elementary_modulo(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    LoopOp *rest = truncated_remainder(builder, x, y);
    LoopOp *along_y = flip_sign(builder, rest, loop_bitcast(builder, y));
    LoopOp *has_wrong_sign = with_constant(builder, LOOP_LESS, along_y, 0);
    return loop_select(builder, has_wrong_sign, plus(builder, rest, y), rest);
}
