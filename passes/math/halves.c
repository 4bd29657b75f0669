/* Converts between floats and narrower formats. An F16's subnormals are converted as integers,
 * since the processor may be flushing subnormal floats to zero. */
#include "passes/math/halves.h"

#include "passes/math/formula.h"

#include <math.h>

/* These are parameters of the floating-point formats. */
enum {
    HALF_BITS = 16,
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7c00,
    HALF_LEAST_NORMAL = 0x400,
    EXTRA_FRACTION_BITS = 13,
    EXTRA_BIAS = (EXPONENT_BIAS - 15) << FRACTION_BITS,
    FLOAT_INFINITY = 0xff << FRACTION_BITS
};
#define HALF_SPACING 0x1p-24

LoopOp *widen_half(LoopBuilder *builder, Element precision, LoopOp *bits) {
    if (precision == ELEMENT_BF16)
        return loop_bitcast(builder, with_constant(builder, LOOP_SHIFT_LEFT, bits, HALF_BITS));
    LoopOp *magnitude = with_constant(builder, LOOP_AND, bits, HALF_SIGN - 1);
    LoopOp *moved = with_constant(builder, LOOP_SHIFT_LEFT, magnitude, EXTRA_FRACTION_BITS);
    LoopOp *is_finite = with_constant(builder, LOOP_LESS, magnitude, HALF_INFINITY);
    LoopOp *normal = with_constant(builder, LOOP_ADD, moved, EXTRA_BIAS);
    LoopOp *special = with_constant(builder, LOOP_OR, moved, FLOAT_INFINITY);
    LoopOp *large = loop_bitcast(builder, loop_select(builder, is_finite, normal, special));
    LoopOp *small = with_constant(builder, LOOP_MULTIPLY,
                                  loop_convert(builder, magnitude, MACHINE_F32), HALF_SPACING);
    LoopOp *is_small = with_constant(builder, LOOP_LESS, magnitude, HALF_LEAST_NORMAL);
    LoopOp *value = loop_select(builder, is_small, small, large);
    return flip_sign(builder, value, with_constant(builder, LOOP_SHIFT_LEFT, bits, HALF_BITS));
}

LoopOp *narrow_to_half(LoopBuilder *builder, Element precision, LoopOp *value) {
    LoopOp *top = with_constant(builder, LOOP_SHIFT_RIGHT, loop_bitcast(builder, value), HALF_BITS);
    if (precision == ELEMENT_BF16) return top;
    LoopOp *magnitude = magnitude_of(builder, value), *bits = loop_bitcast(builder, magnitude);
    LoopOp *is_finite = with_constant(builder, LOOP_LESS, bits, FLOAT_INFINITY);
    LoopOp *normal = with_constant(builder, LOOP_SUBTRACT, bits, EXTRA_BIAS);
    LoopOp *large =
        with_constant(builder, LOOP_SHIFT_RIGHT, loop_select(builder, is_finite, normal, bits),
                      EXTRA_FRACTION_BITS);
    LoopOp *steps = with_constant(builder, LOOP_MULTIPLY, magnitude, 1 / HALF_SPACING);
    LoopOp *is_small = with_constant(builder, LOOP_LESS, steps, HALF_LEAST_NORMAL);
    steps = loop_select(builder, is_small, steps, loop_f32(builder, 0));
    LoopOp *small = loop_convert(builder, steps, MACHINE_I32);
    LoopOp *half = with_constant(builder, LOOP_AND, loop_select(builder, is_small, small, large),
                                 HALF_SIGN - 1);
    return loop_binary(builder, LOOP_OR, half, with_constant(builder, LOOP_AND, top, HALF_SIGN));
}

/* A sum with a larger power of two rounds away the bits that an F16 lacks. */
static LoopOp *round_to_f16(LoopBuilder *builder, LoopOp *value) {
    const double least_normal = 0x1p-14, overflows = 65520;
    LoopOp *magnitude = magnitude_of(builder, value);
    LoopOp *power = with_constant(builder, LOOP_AND,
                                  loop_bitcast(builder, at_least(builder, magnitude, least_normal)),
                                  FLOAT_INFINITY);
    LoopOp *rounder = with_constant(builder, LOOP_MULTIPLY, loop_bitcast(builder, power),
                                    1 << EXTRA_FRACTION_BITS);
    LoopOp *rounded = minus(builder, plus(builder, magnitude, rounder), rounder);
    LoopOp *is_huge =
        loop_binary(builder, LOOP_LESS_EQUAL, loop_f32(builder, overflows), magnitude);
    return flip_sign(builder, replace_where(builder, is_huge, INFINITY, rounded),
                     loop_bitcast(builder, value));
}

LoopOp *lower_round_to_half(LoopBuilder *builder, Element precision, LoopOp *value) {
    if (precision == ELEMENT_F16) return round_to_f16(builder, value);
    LoopOp *bits = loop_bitcast(builder, value);
    LoopOp *is_odd = with_constant(builder, LOOP_AND,
                                   with_constant(builder, LOOP_SHIFT_RIGHT, bits, HALF_BITS), 1);
    bits = with_constant(builder, LOOP_ADD, plus(builder, bits, is_odd), HALF_SIGN - 1);
    bits = with_constant(builder, LOOP_AND, bits, -(1 << HALF_BITS));
    return replace_where(builder, is_nan(builder, value), NAN, loop_bitcast(builder, bits));
}
