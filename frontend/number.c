/* Operations on single elements that are constants, sizes or unknown. */
#include "frontend/contents.h"

#include "support/integer.h"

#include <math.h>
#include <stdlib.h>

/* Sizes stay this far from overflowing. */
#define MAGNITUDE_LIMIT 0x1p60

/* A product with a longer fraction would be rounded by f32, and so is no exact size. */
enum { DENOMINATOR_LIMIT = 1024, TERM_LIMIT = 32 };

Number number_of_size(const Size *size) {
    if (size_is_constant(size)) return (Number){.scalar.integer = size_value(size)};
    return (Number){.size = size, .denominator = 1};
}

static bool is_constant(Number number) {
    return !number.size && !number.obstacle;
}

static double magnitude(const Size *size) {
    double total = 0;
    EACH (i, *size)
        total += fabs((double)size->terms[i].coefficient);
    return size->count > TERM_LIMIT ? INFINITY : total;
}

/* The same number as a fraction of sizes. Its size is NULL if no size can express it. */
static Number as_fraction(Sizes *sizes, Element element, Number number) {
    if (!is_constant(number)) return number;
    double value = scalar_to_double(element, number.scalar);
    if (!(fabs(value) < MAGNITUDE_LIMIT / DENOMINATOR_LIMIT)) return number;
    if (!element_is_float(element))
        return (Number){.size = size_constant(sizes, number.scalar.integer), .denominator = 1};
    for (int64_t denominator = 1; denominator <= DENOMINATOR_LIMIT; denominator *= 2) {
        double scaled = value * (double)denominator;
        if (scaled == floor(scaled))
            return (Number){.size = size_constant(sizes, (int64_t)scaled),
                            .denominator = denominator};
    }
    return number;
}

static int degree(const Size *size) {
    return size->count ? size->terms[0].degree : 0;
}

static const Size *multiply(const Size *left, const Size *right) {
    bool is_small = magnitude(left) * magnitude(right) < MAGNITUDE_LIMIT &&
                    degree(left) + degree(right) <= MAX_RANK;
    return is_small ? size_multiply(left, right) : NULL;
}

/* 1 if the size is positive, and else 0. */
static const Size *indicator(const Size *size) {
    const Size *zero = size_scale(size, 0), *one = size_offset(zero, 1);
    if (size_at_most(one, size)) return one;
    return size_at_most(size, zero) ? zero : size_min(size_max(size, zero), one);
}

static const Size *complement(const Size *truth) {
    return size_offset(size_scale(truth, -1), 1);
}

static const Size *differ(const Size *left, const Size *right) {
    return size_max(indicator(size_subtract(left, right)), indicator(size_subtract(right, left)));
}

/* Returns NULL if the result can't be expressed as a size. */
static const Size *apply_to_sizes(ScalarOp op, Element element, const Size *x, const Size *y) {
    bool is_bool = element == ELEMENT_BOOL;
    switch (op) {
    case SCALAR_NEGATE: return size_scale(x, -1);
    case SCALAR_ABS: return size_max(x, size_scale(x, -1));
    case SCALAR_ADD: return size_add(x, y);
    case SCALAR_SUBTRACT: return size_subtract(x, y);
    case SCALAR_MULTIPLY: return multiply(x, y);
    case SCALAR_DIVIDE: return y->range.least >= 1 ? size_floordiv(x, y) : NULL;
    case SCALAR_MODULO: return y->range.least >= 1 && multiply(x, y) ? size_modulo(x, y) : NULL;
    case SCALAR_MIN: return size_min(x, y);
    case SCALAR_MAX: return size_max(x, y);
    case SCALAR_NOT: return is_bool ? complement(x) : NULL;
    case SCALAR_AND: return is_bool ? size_min(x, y) : NULL;
    case SCALAR_OR: return is_bool ? size_max(x, y) : NULL;
    case SCALAR_EQUAL: return complement(differ(x, y));
    case SCALAR_NOT_EQUAL: return differ(x, y);
    case SCALAR_LESS: return indicator(size_subtract(y, x));
    case SCALAR_LESS_EQUAL: return complement(indicator(size_subtract(x, y)));
    default: return NULL;
    }
}

static Number make_fraction(const Size *numerator, int64_t denominator, Number unknown) {
    if (!numerator) return unknown;
    int64_t factor = denominator;
    EACH (i, *numerator)
        factor = common_divisor(factor, llabs(numerator->terms[i].coefficient));
    numerator = size_whole_quotient(numerator, size_constant(numerator->owner, factor));
    denominator /= factor;
    if (denominator > DENOMINATOR_LIMIT) return unknown;
    if (size_is_constant(numerator))
        return (Number){.scalar.real = (double)size_value(numerator) / (double)denominator};
    return (Number){.size = numerator, .denominator = denominator};
}

static const Size *round_down(Number x) {
    return size_floordiv(x.size, size_constant(x.size->owner, x.denominator));
}

/* The part of a fraction's denominator that an f32 can't hold exactly. */
static int64_t odd_part(Number x) {
    int64_t odd = x.denominator;
    while (odd % 2 == 0)
        odd /= 2;
    return odd;
}

static bool may_cancel(Number rounded, Number factor) {
    int64_t odd = odd_part(rounded);
    return odd > 1 && (!size_is_constant(factor.size) ||
                       common_divisor(odd, llabs(size_value(factor.size))) > 1);
}

/* Whether rounded operands may come to a whole number. As f32 they may then fall just short of it,
 * as 1 / 41 * 41 does. */
static bool may_miss_whole(ScalarOp op, Number x, Number y) {
    if (op == SCALAR_MULTIPLY) return may_cancel(x, y) || may_cancel(y, x);
    return (op == SCALAR_ADD || op == SCALAR_SUBTRACT) && odd_part(x) > 1 && odd_part(y) > 1;
}

static Number apply_to_fractions(ScalarOp op, Number x, Number y, Number unknown) {
    if (may_miss_whole(op, x, y)) return unknown;
    if (op == SCALAR_FLOOR) return make_fraction(round_down(x), 1, unknown);
    if (op == SCALAR_NEGATE || op == SCALAR_ABS)
        return make_fraction(apply_to_sizes(op, ELEMENT_F32, x.size, NULL), x.denominator, unknown);
    if (op == SCALAR_MULTIPLY)
        return make_fraction(multiply(x.size, y.size), x.denominator * y.denominator, unknown);
    const Size *left = size_scale(x.size, y.denominator),
               *right = size_scale(y.size, x.denominator);
    if (op == SCALAR_DIVIDE || op == SCALAR_FLOOR_DIVIDE) {
        if (!size_is_constant(right) || size_value(right) <= 0) return unknown;
        return op == SCALAR_DIVIDE ? make_fraction(left, size_value(right), unknown)
                                   : make_fraction(size_floordiv(left, right), 1, unknown);
    }
    const Size *size = op == SCALAR_MODULO ? NULL : apply_to_sizes(op, ELEMENT_F32, left, right);
    if (size && scalar_is_comparison(op)) return number_of_size(size);
    return make_fraction(size, x.denominator * y.denominator, unknown);
}

static Number convert(Number x, Element from, Element to, Number unknown) {
    if (is_constant(x))
        return (Number){.scalar = scalar_round(to, scalar_convert(from, to, x.scalar))};
    if (element_is_narrow(to)) return unknown;
    if (!x.size || (x.obstacle && (to == ELEMENT_BOOL || element_is_float(to)))) return unknown;
    if (to == ELEMENT_BOOL) return number_of_size(differ(x.size, size_scale(x.size, 0)));
    if (element_is_float(to) || x.denominator == 1) return x;
    Number above = x, below = x;
    above.size = size_max(x.size, size_scale(x.size, 0));
    below.size = size_subtract(above.size, x.size);
    return number_of_size(size_subtract(round_down(above), round_down(below)));
}

static Number select_number(Sizes *sizes, Element element, const Number *operands, Number unknown) {
    if (is_constant(operands[0])) return operands[operands[0].scalar.integer ? 1 : 2];
    const Size *x = as_fraction(sizes, element, operands[1]).size,
               *y = as_fraction(sizes, element, operands[2]).size;
    if (element_is_float(element) || !x || !y) return unknown;
    for (int i = 0; i < 3; i++)
        if (operands[i].obstacle) return unknown;
    const Size *change = multiply(operands[0].size, size_subtract(x, y));
    return change ? number_of_size(size_add(y, change)) : unknown;
}

static Number evaluate_constants(ScalarOp op, Element element, Number x, Number y) {
    Scalar scalar = scalar_evaluate(op, element, (Scalar[]){x.scalar, y.scalar});
    return (Number){.scalar = scalar_is_comparison(op) ? scalar : scalar_round(element, scalar)};
}

/* Exporters write "to the end" as the largest integer, and may take its minimum with a size. */
static Number within_reach(ScalarOp op, Element element, Number number, Number other) {
    if (op == SCALAR_MIN && element == ELEMENT_I64 && is_constant(number) && other.size &&
        other.size->range.most < INT64_MAX && number.scalar.integer >= other.size->range.most)
        return other;
    return number;
}

Number number_evaluate(Sizes *sizes, ScalarOp op, Element element, const Number *operands,
                       const Value *result) {
    int arity = scalar_info(op)->arity;
    Number x = operands[0], y = operands[arity - 1], unknown = {.obstacle = result};
    bool is_opaque = false;
    for (int i = arity - 1; i >= 0; i--) {
        if (operands[i].obstacle) unknown.obstacle = operands[i].obstacle;
        is_opaque |= operands[i].obstacle != NULL;
    }
    if (op == SCALAR_CONVERT) return convert(x, element, result->type.element, unknown);
    if (op == SCALAR_SELECT) return select_number(sizes, element, operands, unknown);
    if (is_constant(x) && is_constant(y)) return evaluate_constants(op, element, x, y);

    x = as_fraction(sizes, element, within_reach(op, element, x, y));
    y = as_fraction(sizes, element, within_reach(op, element, y, x));
    bool is_linear = op == SCALAR_ADD || op == SCALAR_SUBTRACT || op == SCALAR_MULTIPLY;
    if (!x.size || !y.size || (is_opaque && !is_linear) ||
        magnitude(x.size) + magnitude(y.size) > MAGNITUDE_LIMIT / DENOMINATOR_LIMIT)
        return unknown;
    if (element_is_float(element)) return apply_to_fractions(op, x, y, unknown);
    const Size *size = apply_to_sizes(op, element, x.size, y.size);
    if (!size) return unknown;
    Number number = number_of_size(size);
    if (is_opaque && number.size) number.obstacle = unknown.obstacle;
    return number;
}
