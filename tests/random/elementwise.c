/* Steps that work on each element alone. */
#include "tests/random/generator.h"

#include "ir/tensor/rewrite.h"

#include <math.h>

static Value *at_least(Generator *generator, Value *x, double least) {
    return with_number(generator, SCALAR_ADD, unary(generator, SCALAR_ABS, x), least);
}

/* Each function is kept to where it is defined and not steep. */
Value *step_unary(Generator *generator, Value *x) {
    static const ScalarOp ops[] = {SCALAR_NEGATE, SCALAR_ABS,     SCALAR_SQRT,  SCALAR_EXP,
                                   SCALAR_EXPM1,  SCALAR_LOG,     SCALAR_LOG1P, SCALAR_TANH,
                                   SCALAR_ERF,    SCALAR_SIGMOID, SCALAR_SIN,   SCALAR_COS};
    if (!is_float(x)) return NULL;
    ScalarOp op = RANDOM_ITEM(generator->random, ops);
    switch (op) {
    case SCALAR_SQRT:
    case SCALAR_LOG: return unary(generator, op, at_least(generator, x, 0.5));
    case SCALAR_LOG1P: return unary(generator, op, with_number(generator, SCALAR_MAX, x, -0.5));
    case SCALAR_EXP:
    case SCALAR_EXPM1: return unary(generator, op, with_number(generator, SCALAR_MIN, x, 1));
    case SCALAR_NEGATE:
    case SCALAR_ABS: return exact_if(generator, is_exact(generator, x), unary(generator, op, x));
    default: return unary(generator, op, x);
    }
}

Value *step_binary(Generator *generator, Value *x) {
    static const ScalarOp ops[] = {SCALAR_ADD,      SCALAR_ADD,      SCALAR_SUBTRACT,
                                   SCALAR_MULTIPLY, SCALAR_MULTIPLY, SCALAR_DIVIDE,
                                   SCALAR_POWER,    SCALAR_MIN,      SCALAR_MAX};
    if (!is_float(x)) return NULL;
    ScalarOp op = RANDOM_ITEM(generator->random, ops);
    Value *y = partner(generator, x->type);
    bool are_exact = is_exact(generator, x) && is_exact(generator, y);
    if (op == SCALAR_DIVIDE) y = at_least(generator, y, 0.75);
    if (op == SCALAR_POWER) x = at_least(generator, x, 0.5);
    if (op == SCALAR_POWER || (op == SCALAR_MULTIPLY && !is_exact(generator, y)))
        y = unary(generator, SCALAR_TANH, y);
    return exact_if(generator, are_exact && (op == SCALAR_MIN || op == SCALAR_MAX),
                    binary(generator, op, x, y));
}

static Value *exact_like(Generator *generator, Value *x) {
    return is_exact(generator, x) ? x : exact_partner(generator, x->type);
}

Value *step_discontinuous(Generator *generator, Value *x) {
    if (!is_float(x)) return NULL;
    x = exact_like(generator, x);
    if (chance(generator, 33))
        return with_number(generator, SCALAR_MODULO, x, chance(generator, 50) ? 0.5 : -1);
    if (chance(generator, 25)) {
        Value *steps = with_number(generator, SCALAR_FLOOR_DIVIDE, x, 0.1);
        return exact_if(generator, true, scaled(generator, steps, 0.125));
    }
    ScalarOp op = chance(generator, 50) ? SCALAR_FLOOR : SCALAR_ROUND;
    Value *whole = unary(generator, op, scaled(generator, x, 2));
    return exact_if(generator, true, scaled(generator, whole, 0.5));
}

Value *step_compare(Generator *generator, Value *x) {
    int last = x->type.element == ELEMENT_BOOL ? SCALAR_NOT_EQUAL : SCALAR_LESS_EQUAL;
    ScalarOp op = (ScalarOp)between(generator, SCALAR_EQUAL, last);
    x = exact_like(generator, x);
    return binary(generator, op, x, exact_partner(generator, x->type));
}

/* Integer operations are total and exact, so any will do. */
static Value *any_integer_op(Generator *generator, Value *x) {
    ScalarOp op;
    do
        op = (ScalarOp)between(generator, 0, SCALAR_MULTIPLY_HIGH);
    while (op == SCALAR_CONVERT ||
           !(scalar_info(op)->takes >> element_widened(x->type.element) & 1));
    if (scalar_info(op)->arity == 1) return unary(generator, op, x);
    return binary(generator, op, x, partner(generator, x->type));
}

/* Few values are integers, so each gets several operations. */
Value *step_integer(Generator *generator, Value *x) {
    if (value_is_float(x)) return NULL;
    for (int count = between(generator, 1, 5); count; count--) {
        if (chance(generator, 25)) {
            Value *condition = step_compare(generator, x);
            x = build_select(generator->builder, condition, x, partner(generator, x->type));
        } else {
            x = any_integer_op(generator, x);
        }
    }
    return x;
}

Value *step_convert(Generator *generator, Value *x) {
    Element element = random_integer_type(generator);
    if (value_is_float(x)) {
        x = scaled(generator, exact_like(generator, x), chance(generator, 85) ? 8 : 0x1p63);
        return build_convert(generator->builder, x, element);
    }
    if (chance(generator, 30)) return build_convert(generator->builder, x, element);
    if (x->type.element == ELEMENT_BOOL)
        return exact_if(generator, true,
                        build_convert(generator->builder, x, generator->program.real));
    x = build_convert(generator->builder, with_number(generator, SCALAR_MODULO, x, 7),
                      generator->program.real);
    return exact_if(generator, true, scaled(generator, x, 0.25));
}

Value *step_select(Generator *generator, Value *x) {
    Value *condition = chance(generator, 50)
                           ? step_compare(generator, x)
                           : partner(generator, (Type){ELEMENT_BOOL, x->type.shape});
    if (x->type.element == ELEMENT_BOOL && chance(generator, 70)) {
        condition = x;
        x = partner(generator, (Type){generator->program.real, x->type.shape});
    }
    Value *y = partner(generator, x->type);
    return exact_if(generator, is_exact(generator, x) && is_exact(generator, y),
                    build_select(generator->builder, condition, x, y));
}

/* Adds something that depends on the position along an axis, or on its extent. */
Value *step_position(Generator *generator, Value *x) {
    Builder *builder = generator->builder;
    int axis = any_axis(generator, x);
    if (axis < 0 || x->type.element == ELEMENT_BOOL) return NULL;
    const Size *extent = value_extent(x, axis);
    Axes axes = axes_range(axis, is_streamed(generator, x, axis) || chance(generator, 70));
    Value *count = axes.count
                       ? build_iota(builder, constant(generator, between(generator, -2, 2)), extent)
                       : build_size(builder, extent);
    count =
        build_convert(builder, with_number(generator, SCALAR_MODULO, count, 5), x->type.element);
    if (value_is_float(x)) count = scaled(generator, count, 0.25);
    return sum(generator, x, build_broadcast(builder, count, x->type.shape, axes));
}

static const External arctangent = {"atanf", 1, "ff"}, hypotenuse = {"hypot", 2, "ddd"};

Value *step_external(Generator *generator, Value *x) {
    if (!is_float(x)) return NULL;
    Builder *builder = generator->builder;
    if (x->type.element == ELEMENT_F32 && chance(generator, 50))
        return build_external(builder, &arctangent, VALUES(x));
    Value *y = build_convert(builder, partner(generator, x->type), ELEMENT_F64);
    Value *length =
        build_external(builder, &hypotenuse, VALUES(build_convert(builder, x, ELEMENT_F64), y));
    return build_convert(builder, length, x->type.element);
}

bool program_call_external(void *context, const External *external, const Scalar *arguments,
                           Scalar *result) {
    (void)context;
    result->real = external->arity == 1 ? atan(arguments[0].real)
                                        : hypot(arguments[0].real, arguments[1].real);
    return true;
}

/* sin(x) * y, with its true derivative spelled out; y comes from outside the regions. */
Value *step_custom_gradient(Generator *generator, Value *x) {
    if (!is_float(x)) return NULL;
    Builder *builder = generator->builder;
    Value *y = unary(generator, SCALAR_TANH, partner(generator, x->type));
    block_begin(builder);
    Value *sine = unary(generator, SCALAR_SIN, block_argument(builder, x->type, NULL));
    Block *forward = block_end(builder, VALUES(product(generator, sine, y)));
    block_begin(builder);
    Values given = block_arguments_like(builder, VALUES(x, x, x));
    Value *slope = product(generator, unary(generator, SCALAR_COS, given.items[0]), y);
    Block *backward = block_end(builder, VALUES(product(generator, given.items[2], slope)));
    return build_custom_gradient(builder, VALUES(x), forward, backward).items[0];
}

/* The constant cancels, so that differences still give the gradient. */
Value *step_stop_gradient(Generator *generator, Value *x) {
    if (!is_float(x)) return NULL;
    Value *shift = build_stop_gradient(generator->builder, unary(generator, SCALAR_TANH, x));
    return sum(generator, binary(generator, SCALAR_SUBTRACT, x, shift), shift);
}
