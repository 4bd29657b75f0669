/* Steps that only move elements. */
#include "tests/random/generator.h"

static Value *moved(Generator *generator, const Value *from, Value *to) {
    return fits(generator, to->type.shape) ? exact_if(generator, is_exact(generator, from), to)
                                           : NULL;
}

/* Joins two axes, or splits one. */
Value *step_reshape(Generator *generator, Value *x) {
    int axis = free_axis(generator, x);
    if (axis < 0) return NULL;
    Shape shape = x->type.shape;
    const Size *extent = shape.extents[axis];
    if (axis + 1 < shape.rank && !is_streamed(generator, x, axis + 1) && chance(generator, 60)) {
        const Size *joined = size_multiply(extent, shape.extents[axis + 1]);
        /* A later layer would have as many weights as the square of a static extent. */
        if (size_is_constant(joined) && size_value(joined) > 3 * (int64_t)generator->most_extent)
            return NULL;
        shape = shape_with(shape_remove(shape, axis + 1), axis, joined);
    } else {
        const Size *const factors[] = {constant(generator, 1), constant(generator, 2),
                                       constant(generator, 3), constant(generator, 8),
                                       generator->program.batch};
        const Size *factor = RANDOM_ITEM(generator->random, factors);
        const Size *rest = size_divide_exactly(extent, factor);
        if (!rest) return NULL;
        shape =
            shape_insert(shape_with(shape, axis, rest), axis + between(generator, 0, 1), factor);
    }
    return moved(generator, x, build_reshape(generator->builder, x, shape));
}

Value *step_transpose(Generator *generator, Value *x) {
    int from = any_axis(generator, x), to = any_axis(generator, x);
    return from == to ? NULL
                      : moved(generator, x, build_move_axis(generator->builder, x, from, to));
}

Value *step_broadcast(Generator *generator, Value *x) {
    const Size *extent =
        chance(generator, 25) ? generator->program.batch : random_extent(generator);
    int axis = between(generator, 0, value_rank(x));
    return moved(generator, x, build_repeat(generator->builder, x, axis, extent));
}

static Value *pick_last(Generator *generator, Value *x, int axis) {
    const Size *extent = value_extent(x, axis);
    if (extent->range.least < 1)
        x = build_pad(generator->builder, x, axis, constant(generator, 1), constant(generator, 0),
                      (Scalar){0});
    return build_pick(generator->builder, x, axis, size_offset(value_extent(x, axis), -1));
}

Value *step_slice(Generator *generator, Value *x) {
    int axis = free_axis(generator, x);
    if (axis < 0) return NULL;
    if (chance(generator, 20)) return moved(generator, x, pick_last(generator, x, axis));
    const Size *extent = value_extent(x, axis);
    int margin = size_is_constant(extent) ? (int)size_value(extent) / 3 : 2;
    int skipped = between(generator, 0, margin), dropped = between(generator, 0, margin);
    int step = chance(generator, 60) ? 1 : between(generator, 2, 3);
    const Size *left = size_max(size_offset(extent, -skipped - dropped), constant(generator, 0));
    const Size *length = size_ceildiv(left, constant(generator, step));
    bool is_reversed = chance(generator, 30);
    const Size *start =
        is_reversed ? size_offset(extent, -1 - skipped) : constant(generator, skipped);
    return moved(
        generator, x,
        build_slice(generator->builder, x, axis, start, length, is_reversed ? -step : step));
}

/* A delay or a look-ahead, which often joins its own source again. */
Value *step_shift(Generator *generator, Value *x) {
    int axis = time_axis(generator, x);
    if (axis < 0) return NULL;
    const Size *none = constant(generator, 0),
               *some = constant(generator, between(generator, 1, 5));
    bool looks_ahead = chance(generator, 40);
    Scalar fill = scalar_from_double(x->type.element, between(generator, 0, 1));
    Value *padded = build_pad(generator->builder, x, axis, looks_ahead ? none : some,
                              looks_ahead ? some : none, fill);
    Value *shifted = build_slice(generator->builder, padded, axis, looks_ahead ? some : none,
                                 value_extent(x, axis), 1);
    if (is_float(x) && chance(generator, 60)) return binary(generator, SCALAR_SUBTRACT, x, shifted);
    return moved(generator, x, shifted);
}

Value *step_extend(Generator *generator, Value *x) {
    int axis = free_axis(generator, x);
    if (axis < 0) return NULL;
    const Size *extent = value_extent(x, axis), *eight = constant(generator, 8);
    const Size *length = size_scale(size_ceildiv(extent, eight), 8);
    return moved(generator, x, build_extend(generator->builder, x, axis, length));
}

Value *step_concat(Generator *generator, Value *x) {
    int axis = free_axis(generator, x);
    if (axis < 0) return NULL;
    Values parts = {0};
    bool are_exact = true;
    int count = between(generator, 2, 3), place = between(generator, 0, count - 1);
    for (int i = 0; i < count; i++) {
        Type type = x->type;
        if (chance(generator, 50)) type.shape.extents[axis] = random_extent(generator);
        if (!fits(generator, type.shape)) return NULL;
        PUSH(generator->arena, parts, i == place ? x : partner(generator, type));
        are_exact = are_exact && is_exact(generator, LAST(parts));
    }
    Value *joined = build_concat(generator->builder, parts, axis);
    return fits(generator, joined->type.shape) ? exact_if(generator, are_exact, joined) : NULL;
}

Value *step_store(Generator *generator, Value *x) {
    return moved(generator, x, build_store(generator->builder, x));
}

/* Checked indices are brought into range first. The others are left to be clamped. */
static Value *gather(Generator *generator, Value *table, Value *indices, int axis, int paired) {
    Builder *builder = generator->builder;
    const Size *extent = value_extent(table, axis);
    if (chance(generator, 60)) {
        indices = build_convert(builder, indices, element_widened(indices->type.element));
        Value *limit = build_convert(builder, build_size(builder, extent), indices->type.element);
        limit = build_broadcast_to(builder, limit, indices->type.shape);
        indices =
            build_check_index(builder, binary(generator, SCALAR_MODULO, indices, limit), extent);
    }
    return moved(generator, table, build_gather(builder, table, indices, axis, paired));
}

static Value *embed(Generator *generator, Value *tokens) {
    const Size *rows = size_offset(random_extent(generator), 1);
    Type type = {generator->program.real, {2, {rows, random_extent(generator)}}};
    return gather(generator, new_parameter(generator, type, 1), tokens, 0, 0);
}

/* Of indices into an axis of `x`, with its first `paired` axes in front. */
static Type index_type(Generator *generator, const Value *x, int axis, int paired) {
    Type type = {chance(generator, 50) ? ELEMENT_I32 : ELEMENT_I64, x->type.shape};
    type.shape.rank = paired;
    /* An axis that may be empty is indexed as many times as it is long. */
    const Size *extent = value_extent(x, axis);
    if (extent->range.least < 1 || chance(generator, 75))
        type.shape = shape_insert(type.shape, paired,
                                  extent->range.least < 1 ? extent : random_extent(generator));
    return type;
}

Value *step_gather(Generator *generator, Value *x) {
    bool is_integer = TAKES_INTEGER >> element_widened(x->type.element) & 1;
    if (is_integer && chance(generator, element_is_narrow(x->type.element) ? 30 : 80))
        return embed(generator, x);
    int axis = free_axis(generator, x);
    if (axis < 0) return NULL;
    int paired = between(generator, 0, axis);
    Type type = index_type(generator, x, axis, paired);
    if (!fits(generator, type.shape)) return NULL;
    return gather(generator, x, partner(generator, type), axis, paired);
}

/* Clamping sends many updates to the ends, so they are small. */
Value *step_scatter(Generator *generator, Value *x) {
    int axis = free_axis(generator, x);
    if (axis < 0 || x->type.element == ELEMENT_BOOL) return NULL;
    int paired = between(generator, 0, axis);
    Type type = index_type(generator, x, axis, paired);
    if (!fits(generator, type.shape)) return NULL;
    Value *indices = partner(generator, type);
    Type picked = build_gather(generator->builder, x, indices, axis, paired)->type;
    if (!fits(generator, picked.shape)) return NULL;
    Value *updates = partner(generator, picked);
    if (is_float(x) && type.shape.rank > paired) {
        int64_t count = most(generator, type.shape.extents[paired]);
        if (count > 100) return NULL;
        updates = scaled(generator, updates, 1 / (double)(count + 1));
    }
    ScalarOp merge = chance(generator, 70) ? SCALAR_ADD : SCALAR_REPLACE;
    return build_scatter_by(generator->builder, merge, summable(generator, x), indices,
                            summable(generator, updates), axis, paired);
}

Value *step_sort(Generator *generator, Value *x) {
    int axis = free_axis(generator, x);
    if (axis < 0 || x->type.element == ELEMENT_BOOL || !is_exact(generator, x)) return NULL;
    return build_sort(generator->builder, x, axis);
}
