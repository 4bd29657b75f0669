/* Steps that cast, or compute with halves. Each rounding sees an exact operand, so it must fall the
 * same way everywhere. */
#include "tests/random/generator.h"

#include <math.h>

static Value *convert(Generator *generator, Value *x, Element element) {
    return exact_if(generator, true, build_convert(generator->builder, x, element));
}

static Value *clamped(Generator *generator, Value *x) {
    x = with_number(generator, SCALAR_MIN, with_number(generator, SCALAR_MAX, x, -2), 2);
    return exact_if(generator, true, x);
}

Element random_integer_type(Generator *generator) {
    static const Element all[] = {ELEMENT_I32, ELEMENT_I64, ELEMENT_BOOL,
                                  ELEMENT_I8,  ELEMENT_U8,  ELEMENT_I16};
    return all[between(generator, 0,
                       generator->program.options.has_all_types ? COUNT_OF(all) - 1 : 2)];
}

static Element random_narrow_integer(Generator *generator) {
    static const Element narrow[] = {ELEMENT_I8, ELEMENT_I8, ELEMENT_U8, ELEMENT_I16};
    return RANDOM_ITEM(generator->random, narrow);
}

static Element random_float_type(Generator *generator) {
    static const Element floats[] = {ELEMENT_F16, ELEMENT_BF16, ELEMENT_F32, ELEMENT_F64};
    return RANDOM_ITEM(generator->random, floats);
}

/* Its scale is a power of two, so it is exact. */
static Value *dequantized(Generator *generator, Value *q, Element element, double limit) {
    int bits = 8 * element_bytes(q->type.element);
    if (q->type.element == ELEMENT_U8)
        q = with_number(generator, SCALAR_SUBTRACT, convert(generator, q, ELEMENT_I32), 128);
    Value *x = scaled(generator, convert(generator, q, element), ldexp(2, ilogb(limit) - bits));
    return exact_if(generator, true, x);
}

Value *widened_leaf(Generator *generator, MakeLeaf *make, Type type, double limit) {
    Element element = type.element;
    bool is_real = TAKES_FLOAT >> element & 1;
    /* In a loop, a gradient would be rounded at every step. */
    bool may_widen = generator->program.options.has_all_types &&
                     (!generator->depth || !is_avoided(generator, "cast"));
    if (may_widen && element == ELEMENT_I32 && chance(generator, 70))
        type.element = random_narrow_integer(generator);
    if (may_widen && is_real && chance(generator, 30))
        type.element =
            chance(generator, 30) ? random_narrow_integer(generator) : random_float_type(generator);
    if (type.element == ELEMENT_F64) type.element = element;
    Value *leaf = make(generator, type, limit);
    if (is_real && !value_is_float(leaf)) return dequantized(generator, leaf, element, limit);
    return convert(generator, leaf, element);
}

Value *summable(Generator *generator, Value *x) {
    if (!is_half(x)) return x;
    Value *steps = unary(generator, SCALAR_ROUND, scaled(generator, clamped(generator, x), 8));
    return scaled(generator, steps, 0.125);
}

static Value *exact_float(Generator *generator, Value *x) {
    if (!value_is_float(x)) return NULL;
    return is_exact(generator, x) ? x : exact_partner(generator, x->type);
}

/* There and back again, where the other type overflows or underflows if it is an f16. */
static Value *round_trip(Generator *generator, Value *x, Element other) {
    double scale = chance(generator, 50) ? 1 : chance(generator, 50) ? 0x1p16 : 0x1p-20;
    Value *there = convert(generator, scaled(generator, x, scale), other);
    return clamped(generator,
                   scaled(generator, convert(generator, there, x->type.element), 1 / scale));
}

Value *step_cast(Generator *generator, Value *x) {
    if (!value_is_float(x)) {
        Value *real = convert(generator, x, random_float_type(generator));
        return clamped(generator, scaled(generator, real, 0x1p-7));
    }
    x = exact_float(generator, x);
    Element other = random_float_type(generator);
    return is_float(x) && chance(generator, 25) ? round_trip(generator, x, other)
                                                : convert(generator, x, other);
}

/* Each of these operations is correctly rounded. */
Value *step_halves(Generator *generator, Value *x) {
    static const ScalarOp ops[] = {SCALAR_ADD,      SCALAR_SUBTRACT, SCALAR_MULTIPLY,
                                   SCALAR_MULTIPLY, SCALAR_MIN,      SCALAR_MAX,
                                   SCALAR_NEGATE,   SCALAR_FLOOR,    SCALAR_SQRT};
    if (is_avoided(generator, "cast") || !value_is_float(x)) return NULL;
    if (!is_half(x))
        x = convert(generator, exact_float(generator, x),
                    chance(generator, 50) ? ELEMENT_F16 : ELEMENT_BF16);
    x = clamped(generator, x);
    for (int count = between(generator, 1, 3); count; count--) {
        ScalarOp op = RANDOM_ITEM(generator->random, ops);
        if (op == SCALAR_SQRT) x = unary(generator, SCALAR_ABS, x);
        x = scalar_info(op)->arity == 1 ? unary(generator, op, x)
                                        : binary(generator, op, x, partner(generator, x->type));
    }
    return clamped(generator, x);
}

/* A float saturates, and an integer wraps. */
Value *step_narrow(Generator *generator, Value *x) {
    Element element = random_narrow_integer(generator);
    if (value_is_float(x))
        x = scaled(generator, exact_float(generator, x), ldexp(1, 8 * element_bytes(element) - 1));
    return convert(generator, x, element);
}
