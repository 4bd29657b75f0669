#include "passes/signal/signal.h"

#include <math.h>

static const Size *constant(const Builder *builder, int64_t value) {
    return size_constant(&builder->module->sizes, value);
}

Parts build_parts(Builder *builder, Value *value, int axis) {
    Parts parts = {build_pick(builder, value, axis, constant(builder, 0)), NULL};
    if (size_is(value_extent(value, axis), 2))
        parts.im = build_pick(builder, value, axis, constant(builder, 1));
    return parts;
}

Value *build_complex(Builder *builder, Parts parts, int axis) {
    Value *re = build_repeat(builder, parts.re, axis, constant(builder, 1));
    Value *im = parts.im ? parts.im : build_number(builder, parts.re, 0);
    return build_concat_pair(builder, re, build_repeat(builder, im, axis, constant(builder, 1)),
                             axis);
}

Parts build_conjugate(Builder *builder, Parts parts) {
    return (Parts){parts.re, build_unary(builder, SCALAR_NEGATE, parts.im)};
}

static Value *times(Builder *builder, Value *value, Value *factor) {
    return build_binary(builder, SCALAR_MULTIPLY, value,
                        build_broadcast_to(builder, factor, value->type.shape));
}

Parts build_complex_product(Builder *builder, Parts parts, Parts factor) {
    Value *re = times(builder, parts.re, factor.re), *im = times(builder, parts.re, factor.im);
    if (!parts.im) return (Parts){re, im};
    re = build_binary(builder, SCALAR_SUBTRACT, re, times(builder, parts.im, factor.im));
    return (Parts){re, build_binary(builder, SCALAR_ADD, im, times(builder, parts.im, factor.re))};
}

static Value *with_size(Builder *builder, ScalarOp op, Value *value, const Size *size) {
    Value *scalar = build_convert(builder, build_size(builder, size), value->type.element);
    return build_binary(builder, op, value, build_broadcast_to(builder, scalar, value->type.shape));
}

/* Builds the cosine of `quarters` / `order` right angles. The angle is reduced with integers, which
 * is exact, to the sine of at most one right angle. */
static Value *build_cosine(Builder *builder, Value *quarters, const Size *order) {
    Value *angle = with_size(builder, SCALAR_MODULO, quarters, size_scale(order, 4));
    angle = with_size(builder, SCALAR_SUBTRACT, angle, size_scale(order, 2));
    angle = with_size(builder, SCALAR_SUBTRACT, build_unary(builder, SCALAR_ABS, angle), order);
    angle = with_size(builder, SCALAR_DIVIDE, build_convert(builder, angle, ELEMENT_F32), order);
    return build_unary(builder, SCALAR_SIN,
                       build_with_number(builder, SCALAR_MULTIPLY, angle, acos(0)));
}

Parts build_roots_of_unity(Builder *builder, Value *powers, const Size *order) {
    Value *quarters = build_with_number(builder, SCALAR_MULTIPLY,
                                        with_size(builder, SCALAR_MODULO, powers, order), 4);
    Value *re = build_cosine(builder, quarters, order);
    return (Parts){re,
                   build_cosine(builder, with_size(builder, SCALAR_ADD, quarters, order), order)};
}

Value *build_times_table(Builder *builder, const Size *rows, const Size *columns) {
    Value *down =
        build_repeat(builder, build_iota(builder, constant(builder, 0), rows), 1, columns);
    return times(builder, down, build_iota(builder, constant(builder, 0), columns));
}
