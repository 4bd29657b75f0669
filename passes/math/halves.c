/* Converts between floats and narrower formats. An F16's subnormals are converted as integers,
 * since the processor may be flushing subnormal floats to zero. */
#include "passes/math/halves.h"

#include "passes/math/formula.h"

/* These are parameters of the floating-point formats. */
enum {
    BYTE_SIGN = 0x80,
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
    if (precision == ELEMENT_I8) {
        if (!bits->type.is_vector)
            bits = with_constant(builder, LOOP_SUBTRACT,
                                 with_constant(builder, LOOP_XOR, bits, BYTE_SIGN), BYTE_SIGN);
        return loop_convert(builder, bits, MACHINE_F32);
    }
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
    if (precision == ELEMENT_I8) return loop_convert(builder, value, MACHINE_I32);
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
