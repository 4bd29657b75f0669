/* Shorthand for writing numerical formulas in the loop IR. Every operand may be a scalar or a
 * vector, and integers wrap. */
#ifndef SLUICE_PASSES_MATH_FORMULA_H
#define SLUICE_PASSES_MATH_FORMULA_H

#include "ir/loop/build.h"

/* The layout of an f32. */
enum { FRACTION_BITS = 23, EXPONENT_BIAS = 127, FRACTION_MASK = (1 << FRACTION_BITS) - 1 };

typedef struct FloatFormat {
    int width, fraction_bits, bias;
    double epsilon, least_normal, most;
    /* The floats near this one are exactly the integers. So adding it rounds a small number to an
     * integer, and leaves that integer in the sum's low bits. */
    double rounder;
} FloatFormat;

/* Whether it is an F64, or an I64 that may hold the bits of one. */
static inline bool is_double(const LoopOp *x) {
    return x->type.machine == MACHINE_F64 || x->type.machine == MACHINE_I64;
}

/* The format of a float, or of the float whose bits an integer holds. */
const FloatFormat *format_of(const LoopOp *x);

static inline LoopOp *plus(LoopBuilder *builder, LoopOp *left, LoopOp *right) {
    return loop_wrapping(builder, LOOP_ADD, left, right);
}

static inline LoopOp *minus(LoopBuilder *builder, LoopOp *left, LoopOp *right) {
    return loop_wrapping(builder, LOOP_SUBTRACT, left, right);
}

static inline LoopOp *times(LoopBuilder *builder, LoopOp *left, LoopOp *right) {
    return loop_wrapping(builder, LOOP_MULTIPLY, left, right);
}

/* A scalar constant of the same machine type as `model`. */
LoopOp *constant_like(LoopBuilder *builder, const LoopOp *model, double value);
/* A binary operation whose right operand is a constant. */
LoopOp *with_constant(LoopBuilder *builder, LoopKind kind, LoopOp *left, double right);
/* The same, for an integer that a double may not hold. */
LoopOp *with_integer(LoopBuilder *builder, LoopKind kind, LoopOp *left, int64_t right);
/* x * factor + addend, fused where the target can. */
LoopOp *scale_and_add(LoopBuilder *builder, LoopOp *x, double factor, LoopOp *addend);
/* Returns `value` where the condition holds, and x elsewhere. */
LoopOp *replace_where(LoopBuilder *builder, LoopOp *condition, double value, LoopOp *x);
/* These three clamps pass a NaN through. */
LoopOp *at_least(LoopBuilder *builder, LoopOp *x, double least);
LoopOp *at_most(LoopBuilder *builder, LoopOp *x, double most);
LoopOp *clamp_between(LoopBuilder *builder, LoopOp *x, double least, double most);

LoopOp *is_nan(LoopBuilder *builder, LoopOp *x);
/* Whether the key is the lesser of two numbers, or the other alone is NaN. */
LoopOp *sorts_before(LoopBuilder *builder, LoopOp *key, LoopOp *other);
LoopOp *magnitude_of(LoopBuilder *builder, LoopOp *x);
/* Returns x, negated where the integer `sign` has its top bit set. */
LoopOp *flip_sign(LoopBuilder *builder, LoopOp *x, LoopOp *sign);
/* Rounds to the nearest integer, with ties to even. */
LoopOp *round_to_even(LoopBuilder *builder, LoopOp *x);
/* The largest of an integer vector's lanes. A scalar is returned as it is. */
LoopOp *largest_lane(LoopBuilder *builder, LoopOp *value);

/* Coefficients, lowest first. Zeros at the end cost nothing. */
enum { MOST_COEFFICIENTS = 23 };
typedef double Polynomial[MOST_COEFFICIENTS];

/* coefficients[0] + coefficients[1] x + ..., by Horner's rule. */
LoopOp *polynomial(LoopBuilder *builder, LoopOp *x, const Polynomial coefficients);

#endif
