/* Elementwise operations. Constants give a constant, sizes give a size if a size can express the
 * result, and anything else is recorded as an operation on tensors. */
#include "frontend/slc/elaborator.h"

#include <math.h>

/* Up to this exponent, repeated multiplication is cheaper than `power` and as accurate. */
enum { LARGEST_MULTIPLIED_EXPONENT = 16 };

/* The narrowest element type that the operation accepts and that holds all its operands. */
static Element operating_element(Elaborator *e, ScalarOp op, Objects operands, const char *what) {
    Element element = common_element(e, operands, what);
    unsigned takes = scalar_info(op)->takes;
    if (takes & (1u << element_widened(element))) return element;
    if (element_is_float(element)) reject(e, "%s takes integers, but is given a float", what);
    return takes & TAKES_INTEGER ? ELEMENT_I64 : ELEMENT_F32;
}

static const Object *make_constant(Elaborator *e, Element element, Scalar scalar) {
    if (element == ELEMENT_BOOL) return make_bool(scalar.integer);
    return element_is_float(element) ? make_real(e, scalar.real) : make_integer(e, scalar.integer);
}

static const Size *size_of_number(Elaborator *e, const Object *number) {
    return number->kind == OBJECT_BOOL ? constant_size(e, number->truth) : number->size;
}

static Value *build_in(Elaborator *e, ScalarOp op, Element element, Objects operands, Shape shape) {
    Value *first = stretch(e, to_element(e, operands.items[0], element), shape);
    if (operands.count == 1) return build_unary(&e->builder, op, first);
    Value *second = stretch(e, to_element(e, operands.items[1], element), shape);
    return build_binary(&e->builder, op, first, second);
}

/* The type in which a narrow tensor meets a number. Arithmetic gets all of the number, so that the
 * mean of 100,000 halves is finite, and integers are compared exactly. */
static Element meeting_element(Elaborator *e, ScalarOp op, Element narrow, const Object *number) {
    bool is_constant = object_is_constant(number), compares = scalar_is_comparison(op);
    if (element_is_float(narrow))
        return compares && is_constant && holds_constant(narrow, number) ? narrow : ELEMENT_F32;
    if (op == SCALAR_SHIFT_LEFT || op == SCALAR_SHIFT_RIGHT) return narrow;
    if (is_constant && !compares) constant_scalar(e, number, narrow);
    return is_constant && holds_constant(narrow, number) ? narrow : ELEMENT_I64;
}

/* Records an operation on operands that aren't all constants. */
static const Object *record(Elaborator *e, ScalarOp op, Element element, Objects operands,
                            const char *what) {
    Shape shape = common_shape(e, operands, what);
    Element working = element;
    bool are_numbers = true;
    EACH (i, operands) {
        const Object *operand = operands.items[i];
        are_numbers &= acts_as_number(operand);
        if (element_is_narrow(element) && acts_as_number(operand))
            working = meeting_element(e, op, element, operand);
    }
    Value *value = build_in(e, op, working, operands, shape);
    if (value->type.element == ELEMENT_BOOL) return make_tensor(e, value);
    if (!are_numbers) return make_tensor(e, build_convert(&e->builder, value, element));
    return make_number_tensor(
        e, value, element_is_float(element) ? build_in(e, op, ELEMENT_F64, operands, shape) : NULL);
}

/* Numbers that are known now are worked out in double precision. */
static const Object *fold(Elaborator *e, ScalarOp op, Element element, Objects operands) {
    Scalar scalars[2] = {0};
    if (element_is_float(element)) element = ELEMENT_F64;
    EACH (i, operands)
        scalars[i] = constant_scalar(e, operands.items[i], element);
    return make_constant(e, scalar_is_comparison(op) ? ELEMENT_BOOL : element,
                         scalar_evaluate(op, element, scalars));
}

const Object *apply_unary(Elaborator *e, ScalarOp op, const Object *operand, const char *what) {
    Element element = operating_element(e, op, OBJECTS(operand), what);
    if (operand->kind == OBJECT_INTEGER && (op == SCALAR_NEGATE || op == SCALAR_ABS)) {
        const Size *negated = size_scale(operand->size, -1);
        return make_size(e, op == SCALAR_NEGATE ? negated : size_max(operand->size, negated));
    }
    return object_is_constant(operand) ? fold(e, op, element, OBJECTS(operand))
                                       : record(e, op, element, OBJECTS(operand), what);
}

static const Size *divide_sizes(Elaborator *e, const Size *dividend, const Size *divisor) {
    if (divisor->range.most < 0)
        return size_floordiv(size_scale(dividend, -1), size_scale(divisor, -1));
    if (!assume_at_most(e, constant_size(e, 1), divisor)) reject(e, "this divides by zero");
    const Size *exact = size_divide_exactly(dividend, divisor);
    return exact ? exact : size_floordiv(dividend, divisor);
}

/* Compares two sizes at compile time. Returns NULL if the answer depends on the dimensions. */
static const Object *compare_sizes(Elaborator *e, ScalarOp op, const Size *left,
                                   const Size *right) {
    bool is_less = size_at_most(size_offset(left, 1), right);
    bool is_greater = size_at_most(size_offset(right, 1), left);
    if (op == SCALAR_LESS) return is_less || size_at_most(right, left) ? make_bool(is_less) : NULL;
    if (op == SCALAR_LESS_EQUAL)
        return is_greater || size_at_most(left, right) ? make_bool(!is_greater) : NULL;
    bool is_equal = known_equal(e, left, right);
    return is_equal || is_less || is_greater ? make_bool(is_equal == (op == SCALAR_EQUAL)) : NULL;
}

/* Applies an operation to two sizes. Returns NULL if the result isn't a size. */
static const Object *apply_to_sizes(Elaborator *e, ScalarOp op, const Size *left,
                                    const Size *right) {
    switch (op) {
    case SCALAR_ADD: return make_size(e, size_add(left, right));
    case SCALAR_SUBTRACT: return make_size(e, size_subtract(left, right));
    case SCALAR_MULTIPLY: return make_size(e, size_multiply(left, right));
    case SCALAR_DIVIDE: return make_size(e, divide_sizes(e, left, right));
    case SCALAR_MODULO:
        return make_size(e,
                         size_subtract(left, size_multiply(divide_sizes(e, left, right), right)));
    case SCALAR_MIN: return make_size(e, size_min(left, right));
    case SCALAR_MAX: return make_size(e, size_max(left, right));
    default: break;
    }
    bool is_symbolic = !size_is_constant(left) || !size_is_constant(right);
    return is_symbolic && scalar_is_comparison(op) ? compare_sizes(e, op, left, right) : NULL;
}

const Object *apply_binary(Elaborator *e, ScalarOp op, const Object *left, const Object *right,
                           const char *what) {
    Element element = operating_element(e, op, OBJECTS(left, right), what);
    if (element == ELEMENT_I64 && object_is_number(left) && object_is_number(right)) {
        const Object *size =
            apply_to_sizes(e, op, size_of_number(e, left), size_of_number(e, right));
        if (size) return size;
    }
    return object_is_constant(left) && object_is_constant(right)
               ? fold(e, op, element, OBJECTS(left, right))
               : record(e, op, element, OBJECTS(left, right), what);
}

/* Raises to a power by repeated squaring. The exponent must be at least 1. */
static const Object *multiply_out(Elaborator *e, const Object *base, int64_t exponent) {
    if (exponent == 1 || e->module->sizes.overflowed) return base;
    const Object *half = multiply_out(e, base, exponent / 2);
    const Object *square = apply_binary(e, SCALAR_MULTIPLY, half, half, "`**`");
    return exponent % 2 ? apply_binary(e, SCALAR_MULTIPLY, square, base, "`**`") : square;
}

static bool is_small_whole(Elaborator *e, const Object *exponent) {
    if (!object_is_constant(exponent)) return false;
    double real = expect_real(e, exponent, "the exponent");
    return real == floor(real) && real != 0 && fabs(real) <= LARGEST_MULTIPLIED_EXPONENT;
}

static const Object *integer_power(Elaborator *e, const Object *base, int64_t exponent) {
    const Object *one = make_integer(e, 1);
    if (exponent)
        return multiply_out(e, apply_binary(e, SCALAR_MULTIPLY, base, one, "`**`"), exponent);
    const Object *zero = apply_binary(e, SCALAR_MULTIPLY, base, make_integer(e, 0), "`**`");
    return apply_binary(e, SCALAR_ADD, zero, one, "`**`");
}

/* A half is rounded once, after all the multiplications. */
static const Object *float_power(Elaborator *e, const Object *base, int64_t exponent) {
    Element element = base->kind == OBJECT_TENSOR ? base->value->type.element : ELEMENT_I64;
    const Object *power = multiply_out(e, element == ELEMENT_F64 ? base : to_float_tensor(e, base),
                                       exponent < 0 ? -exponent : exponent);
    if (exponent < 0) power = apply_binary(e, SCALAR_DIVIDE, make_real(e, 1), power, "`**`");
    return element_is_half(element) ? make_tensor(e, to_element(e, power, element)) : power;
}

const Object *apply_power(Elaborator *e, const Object *base, const Object *exponent) {
    if (!element_is_float(common_element(e, OBJECTS(base, exponent), "`**`")) &&
        exponent->kind == OBJECT_INTEGER && object_is_constant(exponent) &&
        size_value(exponent->size) >= 0)
        return integer_power(e, base, size_value(exponent->size));
    if (object_is_constant(base) || !is_small_whole(e, exponent))
        return apply_binary(e, SCALAR_POWER, base, exponent, "`**`");
    return float_power(e, base, (int64_t)expect_real(e, exponent, "the exponent"));
}

const Object *apply_select(Elaborator *e, const Object *condition, const Object *if_true,
                           const Object *if_false) {
    if (common_element(e, OBJECTS(condition), "`where`") != ELEMENT_BOOL)
        reject_kind(e, "the condition", "bool", condition);
    Element element = common_element(e, OBJECTS(if_true, if_false), "`where`");
    Shape shape = common_shape(e, OBJECTS(condition, if_true, if_false), "`where`");
    Value *mask = stretch(e, to_element(e, condition, ELEMENT_BOOL), shape);
    Value *first = stretch(e, to_element(e, if_true, element), shape);
    Value *second = stretch(e, to_element(e, if_false, element), shape);
    return make_tensor(e, build_select(&e->builder, mask, first, second));
}
