/* The pool of values, random choices and small building blocks. */
#include "tests/random/generator.h"

#include "support/integer.h"

bool chance(Generator *generator, int percent) {
    return random_chance(generator->random, percent);
}

int between(Generator *generator, int least, int most) {
    return random_between(generator->random, least, most);
}

const Size *constant(Generator *generator, int64_t value) {
    return size_constant(&generator->program.module->sizes, value);
}

const Size *random_extent(Generator *generator) {
    static const int extents[] = {1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 33, 48, 65, 100, 192, 300};
    if (chance(generator, 1)) return constant(generator, 0);
    for (;;) {
        int extent = RANDOM_ITEM(generator->random, extents);
        if (extent <= generator->most_extent) return constant(generator, extent);
    }
}

int64_t most(const Generator *generator, const Size *size) {
    const RandomProgram *program = &generator->program;
    Binding items[] = {{program->batch, program->most_batch}, {program->time, program->most_time}};
    return size_evaluate(size, &(Bindings){items, COUNT_OF(items), 0});
}

bool fits(const Generator *generator, Shape shape) {
    double count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= (double)larger(1, most(generator, shape.extents[axis]));
    return shape.rank <= MOST_AXES && count <= (double)generator->most_elements;
}

bool is_float(const Value *value) {
    return value_is_float(value) && !is_half(value);
}

bool is_half(const Value *value) {
    return element_is_half(value->type.element);
}

bool is_exact(const Generator *generator, const Value *value) {
    return !is_float(value) || map_get_pointer(&generator->exact, value);
}

Value *exact_if(Generator *generator, bool condition, Value *value) {
    if (condition) map_set_pointer(generator->arena, &generator->exact, value, value);
    return value;
}

static bool is_timed(const Generator *generator, const Value *value, int axis) {
    return size_mentions(value_extent(value, axis), generator->program.time);
}

bool is_streamed(const Generator *generator, const Value *value, int axis) {
    return generator->program.options.streams && is_timed(generator, value, axis);
}

bool has_streamed_axis(const Generator *generator, const Value *value) {
    return generator->program.options.streams &&
           shape_mentions(&value->type.shape, generator->program.time);
}

static int one_of(Generator *generator, Axes axes) {
    return axes.count ? axes.items[random_below(generator->random, axes.count)] : -1;
}

int any_axis(Generator *generator, const Value *value) {
    return one_of(generator, axes_range(0, value_rank(value)));
}

int free_axis(Generator *generator, const Value *value) {
    Axes axes = {0};
    for (int axis = 0; axis < value_rank(value); axis++)
        if (!is_streamed(generator, value, axis)) axes_push(&axes, axis);
    return one_of(generator, axes);
}

int static_axis(Generator *generator, const Value *value) {
    Axes axes = {0};
    for (int axis = 0; axis < value_rank(value); axis++)
        if (size_is_constant(value_extent(value, axis))) axes_push(&axes, axis);
    return axes.count && chance(generator, 70) ? LAST(axes) : one_of(generator, axes);
}

int time_axis(Generator *generator, const Value *value) {
    for (int axis = 0; axis < value_rank(value); axis++)
        if (is_timed(generator, value, axis) && chance(generator, 85)) return axis;
    return any_axis(generator, value);
}

void offer(Generator *generator, Value *value) {
    PUSH(generator->arena, generator->pool, value);
}

void offer_summary(Generator *generator, Value *value) {
    PUSH(generator->arena, generator->results, value);
}

/* Takes the values that depend on time out of the pool, if the program must stream. */
void drop_other_rates(Generator *generator) {
    Values kept = {0};
    EACH (i, generator->pool)
        if (!has_streamed_axis(generator, generator->pool.items[i]))
            PUSH(generator->arena, kept, generator->pool.items[i]);
    generator->pool = kept;
}

Outside region_begin(Generator *generator, int64_t turns) {
    Outside outside = {generator->pool, generator->most_elements};
    drop_other_rates(generator);
    generator->most_elements = larger(4, 2 * generator->most_elements / larger(turns, 2));
    generator->depth++;
    block_begin(generator->builder);
    return outside;
}

Block *region_end(Generator *generator, Outside outside, Values results) {
    generator->pool = outside.pool;
    generator->most_elements = outside.most_elements;
    generator->depth--;
    return block_end(generator->builder, results);
}

static Value *plain_parameter(Generator *generator, Type type, double limit) {
    Module *module = generator->program.module;
    Parameter *parameter = NEW(generator->arena, Parameter);
    parameter->name = string_format(generator->arena, "layer%d.weight", module->parameters.count);
    parameter->type = type;
    parameter->initializer = INITIAL_UNIFORM;
    parameter->initial[0] = -limit;
    parameter->initial[1] = limit;
    PUSH(generator->arena, module->parameters, parameter);
    return build_parameter(generator->builder, parameter);
}

Value *new_parameter(Generator *generator, Type type, double limit) {
    return widened_leaf(generator, plain_parameter, type, limit);
}

static Value *plain_argument(Generator *generator, Type type, double limit) {
    (void)limit;
    return block_argument(generator->builder, type, NULL);
}

static Value *new_constant(Generator *generator, Type type) {
    int64_t count = size_value(shape_count(&generator->program.module->sizes, &type.shape));
    Scalar *data = NEW_ARRAY(generator->arena, Scalar, count);
    for (int64_t i = 0; i < count; i++) {
        int number =
            type.element == ELEMENT_BOOL ? between(generator, 0, 1) : between(generator, -6, 6);
        data[i] =
            scalar_from_double(type.element, number * (element_is_float(type.element) ? .25 : 1));
    }
    return build_constant(generator->builder, type, data);
}

/* An argument, a parameter or a constant, which varies along only some axes of the type. */
static Value *new_leaf(Generator *generator, Type type) {
    /* New arguments of a stream can't be at any rate but the input's. */
    bool is_argument = !generator->depth && chance(generator, 35);
    Type leaf = {.element = type.element};
    Axes axes = {0};
    for (int axis = 0; axis < type.shape.rank; axis++) {
        const Size *extent = type.shape.extents[axis];
        bool can_vary = size_is_constant(extent) || (is_argument && size_is_variable(extent));
        if (!can_vary || chance(generator, 20)) continue;
        leaf.shape.extents[leaf.shape.rank++] = extent;
        axes_push(&axes, axis);
    }
    bool is_small = !is_argument &&
                    size_value(shape_count(&generator->program.module->sizes, &leaf.shape)) < 20;
    Value *value = is_argument ? widened_leaf(generator, plain_argument, leaf, 1)
                   : is_small && chance(generator, 50) ? new_constant(generator, leaf)
                                                       : new_parameter(generator, leaf, 1);
    return exact_if(generator, true, build_broadcast(generator->builder, value, type.shape, axes));
}

/* Finds places among the shape's axes for the value's, in order. */
static bool place_axes(const Value *value, Shape shape, Axes *places) {
    places->count = value_rank(value);
    int next = value_rank(value) - 1;
    for (int axis = shape.rank - 1; axis >= 0 && next >= 0; axis--)
        if (shape.extents[axis] == value_extent(value, next))
            places->items[next--] = (signed char)axis;
    return next < 0;
}

static Value *find_partner(Generator *generator, Type type, bool must_be_exact) {
    for (int attempt = between(generator, 0, 8); attempt && generator->pool.count; attempt--) {
        Value *value = generator->pool.items[between(generator, 0, generator->pool.count - 1)];
        /* The latest value is mostly the one that wants a partner. */
        if (value == LAST(generator->pool) && chance(generator, 85)) continue;
        Axes places;
        if (value->type.element != type.element || !place_axes(value, type.shape, &places) ||
            (must_be_exact && !is_exact(generator, value)))
            continue;
        return exact_if(generator, is_exact(generator, value),
                        build_broadcast(generator->builder, value, type.shape, places));
    }
    return new_leaf(generator, type);
}

Value *partner(Generator *generator, Type type) {
    return find_partner(generator, type, false);
}

Value *exact_partner(Generator *generator, Type type) {
    return find_partner(generator, type, true);
}

Value *unary(Generator *generator, ScalarOp op, Value *x) {
    return build_unary(generator->builder, op, x);
}

Value *binary(Generator *generator, ScalarOp op, Value *x, Value *y) {
    return build_binary(generator->builder, op, x, y);
}

Value *with_number(Generator *generator, ScalarOp op, Value *x, double number) {
    if (x->type.element != ELEMENT_F64) number = (float)number;
    return binary(generator, op, x, build_number(generator->builder, x, number));
}

Value *sum(Generator *generator, Value *x, Value *y) {
    return binary(generator, SCALAR_ADD, x, y);
}

Value *product(Generator *generator, Value *x, Value *y) {
    return binary(generator, SCALAR_MULTIPLY, x, y);
}

Value *scaled(Generator *generator, Value *x, double factor) {
    return with_number(generator, SCALAR_MULTIPLY, x, factor);
}

Value *one_minus(Generator *generator, Value *x) {
    return binary(generator, SCALAR_SUBTRACT, build_number(generator->builder, x, 1), x);
}
