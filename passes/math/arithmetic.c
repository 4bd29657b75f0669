/* Gives each scalar operation the total meaning that support/scalar.h defines, out of machine
 * operations that are partial: they may not divide by zero, shift too far or convert what doesn't
 * fit. */
#include "passes/math/arithmetic.h"

#include "passes/math/dots.h"
#include "passes/math/elementary.h"
#include "passes/math/formula.h"
#include "passes/math/halves.h"

#include <assert.h>
#include <float.h>
#include <math.h>

static bool is_float(const LoopOp *op) {
    return machine_is_float(op->type.machine);
}

/* Returns the value of a float constant, or NaN if the operation isn't one. */
static double float_constant(const LoopOp *op) {
    return op->kind == LOOP_CONSTANT ? op->constant.real : NAN;
}

static int width_of(const LoopOp *integer) {
    return integer->type.machine == MACHINE_I32 ? 32 : 64;
}

static LoopOp *lower_negate(LoopBuilder *builder, LoopOp *x) {
    if (is_float(x)) return loop_unary(builder, LOOP_NEGATE, x);
    return minus(builder, constant_like(builder, x, 0), x);
}

static LoopOp *lower_abs(LoopBuilder *builder, LoopOp *x) {
    if (is_float(x)) return magnitude_of(builder, x);
    return loop_binary(builder, LOOP_MAX, x, lower_negate(builder, x));
}

static LoopOp *lower_not(LoopBuilder *builder, LoopOp *x) {
    return with_constant(builder, LOOP_XOR, x, x->type.machine == MACHINE_BOOL ? 1 : -1);
}

static LoopOp *lower_floor(LoopBuilder *builder, LoopOp *x) {
    LoopOp *nearest = round_to_even(builder, x);
    LoopOp *went_up = loop_binary(builder, LOOP_LESS, x, nearest);
    LoopOp *lower = with_constant(builder, LOOP_SUBTRACT, nearest, 1);
    return loop_select(builder, went_up, lower, nearest);
}

/* `kind` is LOOP_MIN or LOOP_MAX, which pass on a NaN only from their second operand. */
static LoopOp *lower_extreme(LoopBuilder *builder, LoopKind kind, LoopOp *x, LoopOp *y) {
    if (!is_float(x) || !isnan(float_constant(x))) return loop_binary(builder, kind, x, y);
    if (!isnan(float_constant(y))) return loop_binary(builder, kind, y, x);
    LoopOp *extreme = loop_binary(builder, kind, x, y);
    return loop_select(builder, is_nan(builder, x), x, extreme);
}

static LoopOp *lower_float_divide(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    double divisor = float_constant(y);
    int exponent = 0;
    bool has_exact_inverse = fabs(frexp(divisor, &exponent)) == 0.5 && fabs(divisor) >= FLT_MIN &&
                             fabs(divisor) <= 1 / FLT_MIN;
    if (has_exact_inverse) return with_constant(builder, LOOP_MULTIPLY, x, 1 / divisor);
    return loop_binary(builder, LOOP_DIVIDE, x, y);
}

/* The base-2 logarithm of an integer constant that is a power of two; otherwise -1. */
static int exact_log2(const LoopOp *op) {
    for (int shift = 0; shift < width_of(op) - 1; shift++)
        if (loop_is_integer(op, INT64_C(1) << shift)) return shift;
    return -1;
}

static LoopOp *lower_integer_divide(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    int shift = exact_log2(y);
    if (shift >= 0) return with_constant(builder, LOOP_SHIFT_SIGNED, x, shift);

    /* Dividing by 0 or -1 can trap. For both, the quotient happens to be the product. */
    LoopOp *is_zero = with_constant(builder, LOOP_EQUAL, y, 0);
    LoopOp *can_trap =
        loop_binary(builder, LOOP_OR, is_zero, with_constant(builder, LOOP_EQUAL, y, -1));
    LoopOp *divisor = replace_where(builder, can_trap, 1, y);
    LoopOp *quotient = loop_binary(builder, LOOP_DIVIDE, x, divisor);

    LoopOp *is_inexact = loop_binary(builder, LOOP_NOT_EQUAL, times(builder, quotient, divisor), x);
    LoopOp *is_negative =
        with_constant(builder, LOOP_LESS, loop_binary(builder, LOOP_XOR, x, y), 0);
    LoopOp *went_up = loop_binary(builder, LOOP_AND, is_inexact, is_negative);
    LoopOp *lower = with_constant(builder, LOOP_SUBTRACT, quotient, 1);
    quotient = loop_select(builder, went_up, lower, quotient);
    return loop_select(builder, can_trap, times(builder, x, y), quotient);
}

static LoopOp *lower_integer_modulo(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    return minus(builder, x, times(builder, lower_integer_divide(builder, x, y), y));
}

/* This follows real_quotient in support/scalar.c. */
static LoopOp *lower_floor_divide(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    LoopOp *remainder = call_elementary(builder, SCALAR_MODULO, (LoopOp *[]){x, y});
    LoopOp *multiple =
        loop_select(builder, is_nan(builder, remainder), x, minus(builder, x, remainder));
    LoopOp *quotient = round_to_even(builder, lower_float_divide(builder, multiple, y));
    return replace_where(builder, loop_binary(builder, LOOP_EQUAL, remainder, y), -1, quotient);
}

static LoopOp *lower_power(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    double exponent = float_constant(y);
    if (exponent == -1) return loop_binary(builder, LOOP_DIVIDE, constant_like(builder, x, 1), x);
    if (exponent == 1) return x;
    if (exponent == 2) return times(builder, x, x);
    if (exponent == 3) return times(builder, times(builder, x, x), x);
    return call_elementary(builder, SCALAR_POWER, (LoopOp *[]){x, y});
}

static LoopOp *lower_shift(LoopBuilder *builder, LoopKind kind, LoopOp *x, LoopOp *count) {
    int mask = width_of(x) - 1;
    if (count->kind == LOOP_CONSTANT)
        return with_constant(builder, kind, x, (double)(count->constant.integer & mask));
    return loop_binary(builder, kind, x, with_constant(builder, LOOP_AND, count, mask));
}

static LoopOp *lower_not_equal(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    return loop_binary(builder, x->type.machine == MACHINE_BOOL ? LOOP_XOR : LOOP_NOT_EQUAL, x, y);
}

static LoopOp *lower_equal(LoopBuilder *builder, LoopOp *x, LoopOp *y) {
    if (x->type.machine == MACHINE_BOOL) return lower_not(builder, lower_not_equal(builder, x, y));
    return loop_binary(builder, LOOP_EQUAL, x, y);
}

static LoopOp *lower_select(LoopBuilder *builder, LoopOp *condition, LoopOp *x, LoopOp *y) {
    if (x->type.machine != MACHINE_BOOL) return loop_select(builder, condition, x, y);
    LoopOp *change = loop_binary(builder, LOOP_AND, condition, lower_not_equal(builder, x, y));
    return loop_binary(builder, LOOP_XOR, y, change);
}

static LoopOp *saturate_to_integer(LoopBuilder *builder, LoopOp *x, Element result) {
    Machine machine = machine_of(result);
    Scalar most = scalar_from_double(result, INFINITY),
           least = scalar_from_double(result, -INFINITY);
    double limit = (double)most.integer + 1;
    double largest_below_limit =
        limit * (1 - (x->type.machine == MACHINE_F32 ? FLT_EPSILON : DBL_EPSILON) / 2);
    /* Where the least is 0, the maximum with it makes 0 of a NaN too. */
    if (element_kind(result) == KIND_UNSIGNED)
        return loop_convert(builder,
                            with_constant(builder, LOOP_MIN, with_constant(builder, LOOP_MAX, x, 0),
                                          largest_below_limit),
                            machine);
    LoopOp *number = replace_where(builder, is_nan(builder, x), 0, x);
    LoopOp *fitting = clamp_between(builder, number, (double)least.integer, largest_below_limit);
    LoopOp *truncated = loop_convert(builder, fitting, machine);
    if (element_is_narrow(result)) return truncated;
    return loop_select(builder, with_constant(builder, LOOP_LESS, number, limit), truncated,
                       loop_constant(builder, loop_type(machine), most));
}

static LoopOp *wrap_to_narrow(LoopBuilder *builder, LoopOp *x, Element result) {
    int bits = 8 * element_bytes(result);
    if (element_kind(result) == KIND_UNSIGNED)
        return with_constant(builder, LOOP_AND, x, (1 << bits) - 1);
    return with_constant(builder, LOOP_SHIFT_SIGNED,
                         with_constant(builder, LOOP_SHIFT_LEFT, x, 32 - bits), 32 - bits);
}

/* A narrow value is held as the I32 or the F32 that equals it. */
static LoopOp *lower_convert(LoopBuilder *builder, LoopOp *x, Element result) {
    Machine machine = machine_of(result);
    if (x->type.machine == MACHINE_BOOL && machine == MACHINE_BOOL) return x;
    if (machine == MACHINE_BOOL) return with_constant(builder, LOOP_NOT_EQUAL, x, 0);
    if (x->type.machine == MACHINE_BOOL) {
        LoopOp *one = loop_constant(builder, loop_type(machine), scalar_from_double(result, 1));
        return loop_select(builder, x, one, constant_like(builder, one, 0));
    }
    if (is_float(x) && !element_is_float(result)) return saturate_to_integer(builder, x, result);
    x = loop_convert(builder, x, machine);
    if (element_is_half(result)) return lower_round_to_half(builder, result, x);
    return element_is_narrow(result) ? wrap_to_narrow(builder, x, result) : x;
}

static LoopOp *lower_unary(LoopBuilder *builder, ScalarOp op, LoopOp *x, Element result) {
    switch (op) {
    case SCALAR_NEGATE: return lower_negate(builder, x);
    case SCALAR_ABS: return lower_abs(builder, x);
    case SCALAR_FLOOR: return lower_floor(builder, x);
    case SCALAR_ROUND: return round_to_even(builder, x);
    case SCALAR_SQRT: return loop_unary(builder, LOOP_SQRT, x);
    case SCALAR_NOT: return lower_not(builder, x);
    case SCALAR_CONVERT: return lower_convert(builder, x, result);
    default: return call_elementary(builder, op, &x);
    }
}

static LoopOp *lower_binary(LoopBuilder *builder, ScalarOp op, LoopOp *x, LoopOp *y) {
    switch (op) {
    case SCALAR_ADD: return plus(builder, x, y);
    case SCALAR_SUBTRACT: return minus(builder, x, y);
    case SCALAR_MULTIPLY: return times(builder, x, y);
    case SCALAR_DIVIDE:
        if (is_float(x)) return lower_float_divide(builder, x, y);
        return lower_integer_divide(builder, x, y);
    case SCALAR_MODULO:
        if (is_float(x)) return call_elementary(builder, op, (LoopOp *[]){x, y});
        return lower_integer_modulo(builder, x, y);
    case SCALAR_FLOOR_DIVIDE: return lower_floor_divide(builder, x, y);
    case SCALAR_POWER: return lower_power(builder, x, y);
    case SCALAR_MIN: return lower_extreme(builder, LOOP_MIN, x, y);
    case SCALAR_MAX: return lower_extreme(builder, LOOP_MAX, x, y);
    case SCALAR_AND: return loop_binary(builder, LOOP_AND, x, y);
    case SCALAR_OR: return loop_binary(builder, LOOP_OR, x, y);
    case SCALAR_XOR: return loop_binary(builder, LOOP_XOR, x, y);
    case SCALAR_SHIFT_LEFT: return lower_shift(builder, LOOP_SHIFT_LEFT, x, y);
    case SCALAR_SHIFT_RIGHT: return lower_shift(builder, LOOP_SHIFT_RIGHT, x, y);
    case SCALAR_MULTIPLY_HIGH: return multiply_high(builder, x, y);
    case SCALAR_EQUAL: return lower_equal(builder, x, y);
    case SCALAR_NOT_EQUAL: return lower_not_equal(builder, x, y);
    case SCALAR_LESS: return loop_binary(builder, LOOP_LESS, x, y);
    default: assert(op == SCALAR_LESS_EQUAL); return loop_binary(builder, LOOP_LESS_EQUAL, x, y);
    }
}

LoopOp *lower_scalar(LoopBuilder *builder, ScalarOp op, LoopOp *const *operands, Element result) {
    int arity = scalar_info(op)->arity;
    if (arity == 1) return lower_unary(builder, op, operands[0], result);
    if (arity == 3) return lower_select(builder, operands[0], operands[1], operands[2]);
    LoopOp *value = lower_binary(builder, op, operands[0], operands[1]);
    /* The result must be a vector even if the only vector operand was a constant that dropped
     * out. */
    return operands[1]->type.is_vector ? loop_splat(builder, value) : value;
}

bool scalar_has_vector_form(ScalarOp op, Element operand, Element result) {
    if (operand == ELEMENT_I64 || result == ELEMENT_I64) return false;
    return element_is_float(operand) || (op != SCALAR_DIVIDE && op != SCALAR_MODULO);
}

LoopOp *lower_flush_denormal(LoopBuilder *builder, LoopOp *value) {
    LoopOp *is_tiny = with_constant(builder, LOOP_LESS, magnitude_of(builder, value),
                                    value->type.machine == MACHINE_F32 ? FLT_MIN : DBL_MIN);
    return replace_where(builder, is_tiny, 0, value);
}
