/* Steps whose work a pass may skip, and steps that test for NaN. */
#include "tests/random/generator.h"

/* A flag for each row, from the row itself. */
static Value *route(Generator *generator, Value *x, int axis) {
    Value *scores = linear(generator, x, axis, constant(generator, 1), 1.5);
    scores = build_pick(generator->builder, scores, axis, constant(generator, 0));
    return binary(generator, SCALAR_LESS, build_number(generator->builder, scores, 0), scores);
}

static Value *expert(Generator *generator, Value *x, int axis) {
    Value *hidden = linear(generator, x, axis, constant(generator, 20), 1);
    hidden = chance(generator, 50) ? unary(generator, SCALAR_TANH, hidden)
                                   : with_number(generator, SCALAR_MAX, hidden, 0);
    return linear(generator, hidden, axis, value_extent(x, axis), 0.5);
}

/* A block that rows may skip. It may have a gated block of its own inside. */
static Value *gated_block(Generator *generator, Value *x, int axis, bool may_nest) {
    Builder *builder = generator->builder;
    Value *open = build_repeat(builder, route(generator, x, axis), axis, value_extent(x, axis));
    Value *y = expert(generator, x, axis);
    if (may_nest && chance(generator, 25)) y = gated_block(generator, y, axis, false);
    return build_select(builder, open, sum(generator, x, y), x);
}

/* Each block's gate is decided by what the block before gave. */
Value *step_gated(Generator *generator, Value *x) {
    int axis = static_axis(generator, x);
    if (axis < 0 || !is_float(x) || size_value(value_extent(x, axis)) < 2 ||
        !fits(generator, shape_with(x->type.shape, axis, constant(generator, 20))))
        return NULL;
    for (int count = between(generator, 1, 3); count; count--)
        x = gated_block(generator, x, axis, true);
    return x;
}

/* Shares of a total that may be zero, with equal shares to fall back on. The weights are exact, so
 * every way of computing them agrees on where they are NaN. */
Value *step_fallback(Generator *generator, Value *x) {
    Builder *builder = generator->builder;
    int axis = static_axis(generator, x);
    if (axis < 0 || !is_float(x)) return NULL;
    Value *weights = with_number(generator, SCALAR_MAX, exact_partner(generator, x->type), 0);
    Value *total = build_reduce(builder, SCALAR_ADD, weights, axes_range(axis, 1));
    Value *shares = binary(generator, SCALAR_DIVIDE, weights,
                           build_repeat(builder, total, axis, value_extent(x, axis)));
    Value *is_nan = binary(generator, SCALAR_NOT_EQUAL, shares, shares);
    shares = build_select(builder, is_nan, build_number(builder, shares, 0.25), shares);
    return product(generator, shares, x);
}
