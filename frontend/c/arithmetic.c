/* Conversions and operators where C and the IR differ. */
#include "frontend/c/arithmetic.h"

Element c_holder(CType type) {
    if (type.kind == C_BOOL) return ELEMENT_BOOL;
    if (type.kind == C_REAL) return type.bits == 32 ? ELEMENT_F32 : ELEMENT_F64;
    return type.bits > 32 ? ELEMENT_I64 : ELEMENT_I32;
}

Value *c_and(Builder *builder, Value *left, Value *right) {
    if (value_is_number(left, 0) || value_is_number(right, 1)) return left;
    if (value_is_number(left, 1) || value_is_number(right, 0)) return right;
    return build_binary(builder, SCALAR_AND, left, right);
}

Value *c_or(Builder *builder, Value *left, Value *right) {
    if (value_is_number(left, 1) || value_is_number(right, 0)) return left;
    if (value_is_number(left, 0) || value_is_number(right, 1)) return right;
    return build_binary(builder, SCALAR_OR, left, right);
}

/* The bool that an integer is made from, or NULL: C's comparisons give ints. */
static Value *as_truth(Builder *builder, Value *value) {
    if (value->type.element == ELEMENT_BOOL) return value;
    if (element_is_float(value->type.element)) return NULL;
    if (value_is_number(value, 0) || value_is_number(value, 1))
        return build_convert(builder, value, ELEMENT_BOOL);
    const Op *op = value_defined_by(value, OP_ELEMENTWISE);
    bool is_converted = op && op->attributes.scalar == SCALAR_CONVERT;
    return is_converted && op_operand(op, 0)->type.element == ELEMENT_BOOL ? op_operand(op, 0)
                                                                           : NULL;
}

Value *c_select(Builder *builder, Value *condition, Value *if_true, Value *if_false) {
    Value *first = as_truth(builder, if_true), *second = as_truth(builder, if_false), *truth = NULL;
    if (!first || !second || first == second)
        return build_select(builder, condition, if_true, if_false);
    Value *opposite = build_unary(builder, SCALAR_NOT, condition);
    if (value_is_number(second, 0))
        truth = c_and(builder, condition, first);
    else if (value_is_number(first, 1))
        truth = c_or(builder, condition, second);
    else
        truth = c_or(builder, c_and(builder, condition, first), c_and(builder, opposite, second));
    return build_convert(builder, truth, if_true->type.element);
}

static Value *with_integer(Builder *builder, ScalarOp op, Value *left, int64_t right) {
    return build_binary(builder, op, left,
                        build_splat(builder, left->type, (Scalar){.integer = right}));
}

static Value *is_negative(Builder *builder, Value *value) {
    return with_integer(builder, SCALAR_LESS, value, 0);
}

static Value *flip_top_bit(Builder *builder, Value *value) {
    return with_integer(builder, SCALAR_XOR, value,
                        value->type.element == ELEMENT_I32 ? INT32_MIN : INT64_MIN);
}

static Value *widen_unsigned(Builder *builder, Value *value) {
    return with_integer(builder, SCALAR_AND, build_convert(builder, value, ELEMENT_I64),
                        UINT32_MAX);
}

/* Halves what is too large for a signed conversion, keeping the lost bit for the rounding. */
static Value *unsigned_to_real(Builder *builder, Value *value, Element element) {
    Value *half =
        build_binary(builder, SCALAR_OR, with_integer(builder, SCALAR_SHIFT_RIGHT, value, 1),
                     with_integer(builder, SCALAR_AND, value, 1));
    half = build_convert(builder, half, element);
    return build_select(builder, is_negative(builder, value),
                        build_binary(builder, SCALAR_ADD, half, half),
                        build_convert(builder, value, element));
}

static Value *real_to_unsigned(Builder *builder, Value *value, Element element) {
    Value *top = build_number(builder, value, element == ELEMENT_I32 ? 0x1p31 : 0x1p63);
    Value *rest =
        build_convert(builder, build_binary(builder, SCALAR_SUBTRACT, value, top), element);
    return build_select(builder, build_binary(builder, SCALAR_LESS, value, top),
                        build_convert(builder, value, element), flip_top_bit(builder, rest));
}

static Value *wrap_narrow(Builder *builder, Value *value, CType type) {
    int64_t count = (int64_t)1 << type.bits, bias = type.kind == C_SIGNED ? count / 2 : 0;
    value = with_integer(builder, SCALAR_ADD, value, bias);
    value = with_integer(builder, SCALAR_AND, value, count - 1);
    return with_integer(builder, SCALAR_SUBTRACT, value, bias);
}

static bool is_full_unsigned(CType type) {
    return type.kind == C_UNSIGNED && type.bits >= 32;
}

static CValue convert_number(Builder *builder, CValue operand, CType type) {
    CType from = operand.type;
    if (type.kind == from.kind && type.bits == from.bits) return (CValue){type, operand.value};
    Value *value = operand.value, *truth = as_truth(builder, value);
    Element element = c_holder(type);
    if (truth) return (CValue){type, build_convert(builder, truth, element)};
    if (is_full_unsigned(from) && from.bits == 32 && (type.bits == 64 || type.kind == C_REAL))
        value = widen_unsigned(builder, value);
    else if (is_full_unsigned(from) && type.kind == C_REAL)
        value = unsigned_to_real(builder, value, element);
    else if (from.kind == C_REAL && is_full_unsigned(type))
        value = real_to_unsigned(builder, value, element);
    value = build_convert(builder, value, element);
    if (element == ELEMENT_I32 && type.bits < 32 &&
        (from.kind != type.kind || from.bits > type.bits))
        value = wrap_narrow(builder, value, type);
    return (CValue){type, value};
}

CValue c_convert(Builder *builder, CValue operand, CType type) {
    return type.kind == C_VOID ? (CValue){type, NULL} : convert_number(builder, operand, type);
}

static CType promote(CType type) {
    return type.bits < 32 ? C_INT_TYPE : type;
}

static CType common_type(CType left, CType right) {
    left = promote(left), right = promote(right);
    if ((left.kind == C_REAL) != (right.kind == C_REAL)) return left.kind == C_REAL ? left : right;
    if (left.bits != right.bits) return left.bits > right.bits ? left : right;
    return left.kind == C_UNSIGNED ? left : right;
}

static Value *compare_unsigned(Builder *builder, ScalarOp op, Value *left, Value *right) {
    Value *flipped = flip_top_bit(builder, left);
    return build_binary(builder, op, flipped, flip_top_bit(builder, right));
}

static Value *remainder_of(Builder *builder, Value *x, Value *y, Value *quotient) {
    return build_binary(builder, SCALAR_SUBTRACT, x,
                        build_binary(builder, SCALAR_MULTIPLY, quotient, y));
}

static Value *add_one_if(Builder *builder, Value *value, Value *condition) {
    return build_binary(builder, SCALAR_ADD, value,
                        build_convert(builder, condition, value->type.element));
}

/* C's signed division truncates. The IR's rounds down, so its quotient is one too small if it is
 * negative and inexact. */
static Value *divide_signed(Builder *builder, Value *x, Value *y) {
    Value *quotient = build_binary(builder, SCALAR_DIVIDE, x, y);
    Value *is_inexact =
        with_integer(builder, SCALAR_NOT_EQUAL, remainder_of(builder, x, y, quotient), 0);
    return add_one_if(builder, quotient,
                      c_and(builder, is_negative(builder, quotient), is_inexact));
}

/* Unsigned division by way of signed division: half the dividend is never negative, and twice its
 * quotient is at most one too small. */
static Value *divide_unsigned(Builder *builder, Value *x, Value *y) {
    Value *half =
        build_binary(builder, SCALAR_DIVIDE, with_integer(builder, SCALAR_SHIFT_RIGHT, x, 1), y);
    Value *quotient = with_integer(builder, SCALAR_SHIFT_LEFT, half, 1);
    Value *zero = build_number(builder, x, 0);
    quotient = build_select(builder, is_negative(builder, y), zero, quotient);
    Value *rest = remainder_of(builder, x, y, quotient);
    return add_one_if(builder, quotient, compare_unsigned(builder, SCALAR_LESS_EQUAL, y, rest));
}

static Value *shift_signed(Builder *builder, Value *x, Value *count) {
    Value *signs = build_unary(builder, SCALAR_NEGATE,
                               build_convert(builder, is_negative(builder, x), x->type.element));
    Value *shifted = build_binary(builder, SCALAR_SHIFT_RIGHT,
                                  build_binary(builder, SCALAR_XOR, x, signs), count);
    return build_binary(builder, SCALAR_XOR, shifted, signs);
}

static Value *apply_to_integers(Builder *builder, ScalarOp op, bool is_signed, Value *x, Value *y) {
    if (op == SCALAR_DIVIDE || op == SCALAR_MODULO) {
        Value *quotient = is_signed ? divide_signed(builder, x, y) : divide_unsigned(builder, x, y);
        return op == SCALAR_DIVIDE ? quotient : remainder_of(builder, x, y, quotient);
    }
    if (op == SCALAR_SHIFT_RIGHT && is_signed) return shift_signed(builder, x, y);
    if ((op == SCALAR_LESS || op == SCALAR_LESS_EQUAL) && !is_signed)
        return compare_unsigned(builder, op, x, y);
    return build_binary(builder, op, x, y);
}

CValue c_binary(Builder *builder, ScalarOp op, CValue left, CValue right) {
    bool is_shift = op == SCALAR_SHIFT_LEFT || op == SCALAR_SHIFT_RIGHT;
    CType type = is_shift ? promote(left.type) : common_type(left.type, right.type);
    Value *x = convert_number(builder, left, type).value;
    Value *y = convert_number(builder, right, type).value;
    Value *result = type.kind == C_REAL
                        ? build_binary(builder, op, x, y)
                        : apply_to_integers(builder, op, type.kind == C_SIGNED, x, y);
    return (CValue){scalar_is_comparison(op) ? C_BOOL_TYPE : type, result};
}
