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
    if (takes & (1u << element)) return element;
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

const Object *apply_unary(Elaborator *e, ScalarOp op, const Object *operand, const char *what) {
    Element element = operating_element(e, op, OBJECTS(operand), what);
    if (operand->kind == OBJECT_INTEGER && (op == SCALAR_NEGATE || op == SCALAR_ABS)) {
        const Size *negated = size_scale(operand->size, -1);
        return make_size(e, op == SCALAR_NEGATE ? negated : size_max(operand->size, negated));
    }
    if (!object_is_constant(operand))
        return make_tensor(e, build_unary(&e->builder, op, to_element(e, operand, element)));
    Scalar scalar = constant_scalar(e, operand, element);
    return make_constant(e, element, scalar_evaluate(op, element, &scalar));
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
    if (object_is_constant(left) && object_is_constant(right)) {
        Scalar scalars[] = {constant_scalar(e, left, element), constant_scalar(e, right, element)};
        return make_constant(e, scalar_is_comparison(op) ? ELEMENT_BOOL : element,
                             scalar_evaluate(op, element, scalars));
    }
    Shape shape = common_shape(e, OBJECTS(left, right), what);
    Value *first = stretch(e, to_element(e, left, element), shape);
    Value *second = stretch(e, to_element(e, right, element), shape);
    return make_tensor(e, build_binary(&e->builder, op, first, second));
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

const Object *apply_power(Elaborator *e, const Object *base, const Object *exponent) {
    if (!element_is_float(common_element(e, OBJECTS(base, exponent), "`**`")) &&
        exponent->kind == OBJECT_INTEGER && object_is_constant(exponent) &&
        size_value(exponent->size) >= 0)
        return integer_power(e, base, size_value(exponent->size));
    if (object_is_constant(base) || !is_small_whole(e, exponent))
        return apply_binary(e, SCALAR_POWER, base, exponent, "`**`");
    int64_t whole = (int64_t)expect_real(e, exponent, "the exponent");
    const Object *power = multiply_out(e, make_tensor(e, to_element(e, base, ELEMENT_F32)),
                                       whole < 0 ? -whole : whole);
    return whole < 0 ? apply_binary(e, SCALAR_DIVIDE, make_real(e, 1), power, "`**`") : power;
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
