/* The small steps that numerical formulas share. */
#include "passes/math/formula.h"

#include <float.h>

const FloatFormat *format_of(const LoopOp *x) {
    static const FloatFormat formats[] = {
        {32, FRACTION_BITS, EXPONENT_BIAS, FLT_EPSILON, FLT_MIN, FLT_MAX, 0x1.8p23},
        {64, DBL_MANT_DIG - 1, DBL_MAX_EXP - 1, DBL_EPSILON, DBL_MIN, DBL_MAX, 0x1.8p52}};
    return &formats[is_double(x)];
}

LoopOp *constant_like(LoopBuilder *builder, const LoopOp *model, double value) {
    Machine machine = model->type.machine;
    Scalar scalar = {.real = value};
    if (machine != MACHINE_F32 && machine != MACHINE_F64) scalar.integer = (int64_t)value;
    return loop_constant(builder, loop_type(machine), scalar);
}

static LoopOp *combine(LoopBuilder *builder, LoopKind kind, LoopOp *left, LoopOp *right) {
    if (kind == LOOP_ADD || kind == LOOP_SUBTRACT || kind == LOOP_MULTIPLY)
        return loop_wrapping(builder, kind, left, right);
    return loop_binary(builder, kind, left, right);
}

LoopOp *with_constant(LoopBuilder *builder, LoopKind kind, LoopOp *left, double right) {
    return combine(builder, kind, left, constant_like(builder, left, right));
}

LoopOp *with_integer(LoopBuilder *builder, LoopKind kind, LoopOp *left, int64_t right) {
    LoopType type = loop_type(left->type.machine);
    return combine(builder, kind, left, loop_constant(builder, type, (Scalar){.integer = right}));
}

LoopOp *scale_and_add(LoopBuilder *builder, LoopOp *x, double factor, LoopOp *addend) {
    return loop_multiply_add(builder, x, constant_like(builder, x, factor), addend);
}

LoopOp *replace_where(LoopBuilder *builder, LoopOp *condition, double value, LoopOp *x) {
    return loop_select(builder, condition, constant_like(builder, x, value), x);
}

/* LOOP_MIN and LOOP_MAX give their second operand when either is NaN. */
LoopOp *at_least(LoopBuilder *builder, LoopOp *x, double least) {
    return loop_binary(builder, LOOP_MAX, constant_like(builder, x, least), x);
}

LoopOp *at_most(LoopBuilder *builder, LoopOp *x, double most) {
    return loop_binary(builder, LOOP_MIN, constant_like(builder, x, most), x);
}

LoopOp *clamp_between(LoopBuilder *builder, LoopOp *x, double least, double most) {
    return at_most(builder, at_least(builder, x, least), most);
}

LoopOp *is_nan(LoopBuilder *builder, LoopOp *x) {
    return loop_binary(builder, LOOP_NOT_EQUAL, x, x);
}

LoopOp *sorts_before(LoopBuilder *builder, LoopOp *key, LoopOp *other) {
    LoopOp *is_less = loop_binary(builder, LOOP_LESS, key, other);
    if (!machine_is_float(key->type.machine)) return is_less;
    LoopOp *is_number = loop_binary(builder, LOOP_EQUAL, key, key);
    return loop_binary(builder, LOOP_OR, is_less,
                       loop_binary(builder, LOOP_AND, is_number, is_nan(builder, other)));
}

LoopOp *magnitude_of(LoopBuilder *builder, LoopOp *x) {
    int64_t mask = is_double(x) ? INT64_MAX : INT32_MAX;
    return loop_bitcast(builder, with_integer(builder, LOOP_AND, loop_bitcast(builder, x), mask));
}

LoopOp *flip_sign(LoopBuilder *builder, LoopOp *x, LoopOp *sign) {
    LoopOp *top_bit = with_integer(builder, LOOP_AND, sign, is_double(x) ? INT64_MIN : INT32_MIN);
    return loop_bitcast(builder, loop_binary(builder, LOOP_XOR, loop_bitcast(builder, x), top_bit));
}

LoopOp *round_to_even(LoopBuilder *builder, LoopOp *x) {
    if (x->type.is_vector && !is_double(x) && target_rounds_vectors(builder->function->target))
        return loop_unary(builder, LOOP_ROUND, x);
    double all_integers = 1 / format_of(x)->epsilon; /* from here on, a float has no fraction */
    LoopOp *size = magnitude_of(builder, x);
    LoopOp *shifted = with_constant(builder, LOOP_ADD, size, all_integers);
    LoopOp *rounded = with_constant(builder, LOOP_SUBTRACT, shifted, all_integers);
    LoopOp *with_sign = flip_sign(builder, rounded, loop_bitcast(builder, x));
    LoopOp *has_fraction = with_constant(builder, LOOP_LESS, size, all_integers);
    return loop_select(builder, has_fraction, with_sign, x);
}

LoopOp *polynomial(LoopBuilder *builder, LoopOp *x, const Polynomial coefficients) {
    int count = MOST_COEFFICIENTS;
    while (coefficients[count - 1] == 0)
        count--;
    LoopOp *sum = constant_like(builder, x, coefficients[count - 1]);
    for (int i = count - 2; i >= 0; i--)
        sum = loop_multiply_add(builder, sum, x, constant_like(builder, x, coefficients[i]));
    return sum;
}

LoopOp *largest_lane(LoopBuilder *builder, LoopOp *value) {
    if (!value->type.is_vector) return value;
    for (int distance = 1; distance < builder->function->target->lanes; distance *= 2)
        value = loop_binary(builder, LOOP_MAX, value, loop_swap_lanes(builder, value, distance));
    LoopOp first = {LOOP_FIRST_LANE, loop_type(value->type.machine), .operands = LOOP_OPS(value)};
    return loop_emit(builder, first);
}
