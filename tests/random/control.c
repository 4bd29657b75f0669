/* Steps in which the data decides how much is done, or where. */
#include "tests/random/generator.h"

/* Often out of range, which a bind clamps. */
static Value *random_count(Generator *generator) {
    return partner(generator, (Type){.element = ELEMENT_I64});
}

Value *step_while(Generator *generator, Value *x) {
    if (generator->depth >= MOST_DEPTH || has_streamed_axis(generator, x) || !is_float(x))
        return NULL;
    Builder *builder = generator->builder;
    Value *wanted = random_count(generator), *taken = build_number(builder, wanted, 0);
    Values starts = VALUES(binary(generator, SCALAR_LESS, taken, wanted), taken, x);
    int most_steps = between(generator, 0, 3);
    Outside outside = region_begin(generator, 3);
    block_argument(builder, starts.items[0]->type, "goes_on");
    taken = with_number(generator, SCALAR_ADD, block_argument(builder, taken->type, "taken"), 1);
    Value *carry = block_argument(builder, x->type, "carry");
    offer(generator, carry);
    Value *next =
        unary(generator, SCALAR_TANH, elaborate(generator, carry, between(generator, 0, 3)));
    Block *body = region_end(generator, outside,
                             VALUES(binary(generator, SCALAR_LESS, taken, wanted), taken, next));
    Attributes loop = {.count = starts.count, .length = constant(generator, most_steps)};
    return build_loop(builder, OP_WHILE, loop, starts, body).items[2];
}

/* Moves a part of the value to another place in it, which the data may choose. */
Value *step_update(Generator *generator, Value *x) {
    int axis = static_axis(generator, x);
    bool takes_any = generator->program.options.has_all_types && x->type.element != ELEMENT_BOOL;
    if (axis < 0 || !(is_float(x) || takes_any)) return NULL;
    Builder *builder = generator->builder;
    int extent = (int)size_value(value_extent(x, axis)), length = between(generator, 0, extent);
    const Size *from = constant(generator, between(generator, 0, extent - length));
    const Size *last = constant(generator, extent - length);
    Value *piece = build_slice(builder, x, axis, from, constant(generator, length), 1);
    if (is_float(x) && chance(generator, 70)) piece = unary(generator, SCALAR_TANH, piece);
    ScalarOp merge = chance(generator, 50) ? SCALAR_REPLACE : SCALAR_ADD;
    if (has_streamed_axis(generator, x) || chance(generator, 50))
        return build_update(builder, merge, x, piece, axis, last);
    Bind place = bind_begin(builder, random_count(generator), last, "place");
    Value *updated = build_update(builder, merge, x, piece, axis, place.size);
    return bind_end(builder, place, VALUES(updated)).items[0];
}

Value *step_append(Generator *generator, Value *x) {
    int axis = static_axis(generator, x);
    if (axis < 0 || size_is(value_extent(x, axis), 0)) return NULL;
    Builder *builder = generator->builder;
    const Size *one = constant(generator, 1);
    Value *piece = build_slice(builder, x, axis, constant(generator, 0), one, 1);
    Value *room = build_pad(builder, x, axis, constant(generator, 0), one, (Scalar){0});
    if (!fits(generator, room->type.shape)) return NULL;
    return build_append(builder, room, piece, axis, value_extent(x, axis));
}

Value *step_ensure(Generator *generator, Value *x) {
    if (x->type.element == ELEMENT_BOOL) return NULL;
    Value *holds = unary(generator, SCALAR_NOT, binary(generator, SCALAR_LESS, x, x));
    return build_ensure(generator->builder, x, holds, "it is less than itself");
}

/* Of the squares, whose derivative has no jumps. */
static Block *build_search(Builder *builder, Type type, int axis) {
    block_begin(builder);
    Value *scores = block_argument(builder, type, "scores");
    block_begin_closed(builder);
    Value *excess = block_argument(builder, (Type){.element = ELEMENT_F32}, "excess");
    Value *mass = build_binary(builder, SCALAR_MULTIPLY, excess, excess);
    Block *function =
        block_end(builder, VALUES(mass, build_binary(builder, SCALAR_ADD, excess, excess)));
    return block_end(builder, VALUES(build_threshold(builder, VALUES(scores), axis, function)));
}

static Block *build_search_gradient(Generator *generator, Type type, int axis) {
    Builder *builder = generator->builder;
    Type reduced = {ELEMENT_F32, shape_remove(type.shape, axis)};
    const Size *extent = type.shape.extents[axis];
    block_begin(builder);
    Value *scores = block_argument(builder, type, "scores");
    Value *threshold = block_argument(builder, reduced, "threshold");
    Value *cotangent = block_argument(builder, reduced, "cotangent");
    Value *excess =
        binary(generator, SCALAR_SUBTRACT, scores, build_repeat(builder, threshold, axis, extent));
    Value *slopes = with_number(generator, SCALAR_MAX, excess, 0);
    Value *share = binary(generator, SCALAR_DIVIDE, cotangent,
                          build_reduce(builder, SCALAR_ADD, slopes, axes_range(axis, 1)));
    return block_end(
        builder, VALUES(product(generator, slopes, build_repeat(builder, share, axis, extent))));
}

Value *step_threshold(Generator *generator, Value *x) {
    int axis = static_axis(generator, x);
    if (axis < 0 || x->type.element != ELEMENT_F32 || size_is(value_extent(x, axis), 0))
        return NULL;
    Block *search = build_search(generator->builder, x->type, axis);
    Block *gradient = build_search_gradient(generator, x->type, axis);
    Value *found = build_custom_gradient(generator->builder, VALUES(x), search, gradient).items[0];
    /* Scores in quarters often give exactly 0. The search's rounding would then choose the slope of
     * an `abs` that follows. */
    return with_number(generator, SCALAR_ADD, found, 0.1F);
}
