/* Steps that contract or reduce. */
#include "tests/random/generator.h"

#include "support/integer.h"

#include <math.h>

/* A label that no axis number takes. */
enum { NEW_LABEL = MAX_RANK };

static double most_terms(const Generator *generator, const Size *size) {
    return (double)larger(1, most(generator, size));
}

static void shuffle(Generator *generator, Axes *axes) {
    for (int i = axes->count - 1; i > 0; i--) {
        int other = between(generator, 0, i);
        signed char item = axes->items[i];
        axes->items[i] = axes->items[other];
        axes->items[other] = item;
    }
}

/* The shape whose axes have these labels: those of `x`'s axes, or the new one. */
static Shape labelled_shape(const Value *x, Axes labels, const Size *new_extent) {
    Shape shape = {.rank = labels.count};
    EACH (i, labels)
        shape.extents[i] =
            labels.items[i] == NEW_LABEL ? new_extent : value_extent(x, labels.items[i]);
    return shape;
}

static Value *contract(Generator *generator, Value *x, Value *y, Axes labels, Axes result) {
    Axes own = axes_range(0, value_rank(x));
    return chance(generator, 80) ? build_contract(generator->builder, x, own, y, labels, result)
                                 : build_contract(generator->builder, y, labels, x, own, result);
}

Value *linear(Generator *generator, Value *x, int axis, const Size *width, double gain) {
    Axes labels = {2, {NEW_LABEL, (signed char)axis}}, result = axes_range(0, value_rank(x));
    result.items[axis] = NEW_LABEL;
    shuffle(generator, &labels);
    Value *weight =
        new_parameter(generator, (Type){x->type.element, labelled_shape(x, labels, width)},
                      gain / sqrt(most_terms(generator, value_extent(x, axis))));
    /* Weights that depend on parameters alone are worked out ahead of time. */
    if (is_float(x) && chance(generator, 10)) weight = unary(generator, SCALAR_TANH, weight);
    Value *y = contract(generator, x, weight, labels, result);
    if (chance(generator, 35)) return y;
    Value *bias = new_parameter(generator, (Type){x->type.element, {1, {width}}}, 0.5);
    return sum(generator, y,
               build_broadcast(generator->builder, bias, y->type.shape, axes_range(axis, 1)));
}

Value *step_linear(Generator *generator, Value *x) {
    int axis = static_axis(generator, x);
    const Size *width = random_extent(generator);
    if (!is_float(x) || axis < 0 || !fits(generator, shape_with(x->type.shape, axis, width)))
        return NULL;
    return linear(generator, x, axis, width, 1.5);
}

void make_gates(Generator *generator, Value *x, int axis, double gain, int count, Value **gates) {
    const Size *width = value_extent(x, axis);
    Value *all =
        chance(generator, 50) ? linear(generator, x, axis, size_scale(width, count), gain) : NULL;
    bool is_interleaved = chance(generator, 15);
    for (int i = 0; i < count; i++) {
        const Size *start = is_interleaved ? constant(generator, i) : size_scale(width, i);
        gates[i] = all ? build_slice(generator->builder, all, axis, start, width,
                                     is_interleaved ? count : 1)
                       : linear(generator, x, axis, width, gain);
    }
}

Value *step_gates(Generator *generator, Value *x) {
    int axis = static_axis(generator, x), count = between(generator, 2, 3);
    if (!is_float(x) || axis < 0) return NULL;
    Value *gates[3] = {0};
    make_gates(generator, x, axis, 1.5, count, gates);
    if (chance(generator, 25)) offer(generator, gates[0]);
    Value *y = product(generator, unary(generator, SCALAR_SIGMOID, gates[0]), gates[1]);
    return count == 2 ? y : sum(generator, y, unary(generator, SCALAR_TANH, gates[2]));
}

/* A value that sums over a streamed axis can only be a result. */
static Value *finish_sum(Generator *generator, Value *x, Value *total) {
    if (!has_streamed_axis(generator, x) || has_streamed_axis(generator, total)) return total;
    if (is_float(total) && chance(generator, 50)) total = unary(generator, SCALAR_TANH, total);
    offer_summary(generator, total);
    return x;
}

/* Any contraction: each axis of `x` is its own, shared as a batch, or summed. */
Value *step_product(Generator *generator, Value *x) {
    if (x->type.element == ELEMENT_BOOL) return NULL;
    Axes labels = {0}, result = {0};
    double terms = 1;
    for (int axis = 0; axis < value_rank(x); axis++) {
        bool is_summed = chance(generator, axis == value_rank(x) - 1 ? 75 : 15);
        if (is_summed || chance(generator, 65)) axes_push(&labels, axis);
        if (!is_summed) axes_push(&result, axis);
        if (is_summed) terms *= most_terms(generator, value_extent(x, axis));
    }
    const Size *extent = random_extent(generator);
    if (chance(generator, 60)) {
        axes_push(&labels, NEW_LABEL);
        axes_push(&result, NEW_LABEL);
    }
    if (chance(generator, 40)) shuffle(generator, &labels);
    if (chance(generator, 25)) shuffle(generator, &result);
    Shape shape = labelled_shape(x, labels, extent);
    if (!fits(generator, shape) || !fits(generator, labelled_shape(x, result, extent))) return NULL;
    Value *y = partner(generator, (Type){x->type.element, shape});
    if (is_float(y) && !is_exact(generator, y)) y = unary(generator, SCALAR_TANH, y);
    y = contract(generator, summable(generator, x), summable(generator, y), labels, result);
    return finish_sum(generator, x, value_is_float(y) ? scaled(generator, y, pow(terms, -0.8)) : y);
}

static Value *reduce_floats(Generator *generator, ScalarOp op, Value *x, Axes axes, double terms) {
    Builder *builder = generator->builder;
    if (op == SCALAR_MULTIPLY && terms < 40 && !is_half(x)) {
        Value *change = scaled(generator, unary(generator, SCALAR_TANH, x), 1 / terms);
        return build_reduce(builder, op, with_number(generator, SCALAR_ADD, change, 1), axes);
    }
    if (op == SCALAR_ADD || op == SCALAR_MULTIPLY)
        return scaled(generator, build_reduce(builder, SCALAR_ADD, summable(generator, x), axes),
                      pow(terms, -0.8));
    /* The extreme of nothing is infinite. */
    Value *extreme =
        with_number(generator, op, build_reduce(builder, op, x, axes), op == SCALAR_MAX ? -4 : 4);
    return exact_if(generator, is_exact(generator, x), extreme);
}

Value *step_reduce(Generator *generator, Value *x) {
    int first = any_axis(generator, x);
    if (first < 0) return NULL;
    Axes axes = {0};
    double terms = 1;
    for (int axis = 0; axis < value_rank(x); axis++) {
        if (axis != first && chance(generator, 80)) continue;
        axes_push(&axes, axis);
        terms *= most_terms(generator, value_extent(x, axis));
    }
    ScalarOp op;
    do
        op = (ScalarOp)between(generator, SCALAR_ADD, SCALAR_OR);
    while (!scalar_is_combiner(op) ||
           !(scalar_info(op)->takes >> element_widened(x->type.element) & 1));
    return finish_sum(generator, x,
                      value_is_float(x) ? reduce_floats(generator, op, x, axes, terms)
                                        : build_reduce(generator->builder, op, x, axes));
}

/* Reduces along the axis, and repeats the result along it again. */
static Value *across(Generator *generator, ScalarOp op, Value *x, int axis) {
    Value *reduced = build_reduce(generator->builder, op, x, axes_range(axis, 1));
    return build_repeat(generator->builder, reduced, axis, value_extent(x, axis));
}

static Value *mean(Generator *generator, Value *x, int axis) {
    Builder *builder = generator->builder;
    Value *count = build_size(builder, size_max(value_extent(x, axis), constant(generator, 1)));
    count =
        build_broadcast_to(builder, build_convert(builder, count, x->type.element), x->type.shape);
    return binary(generator, SCALAR_DIVIDE, across(generator, SCALAR_ADD, x, axis), count);
}

static int feature_axis(Generator *generator, const Value *x) {
    return chance(generator, 70) ? static_axis(generator, x) : free_axis(generator, x);
}

/* The epsilon is large, so that equal features don't magnify their rounding. */
Value *step_norm(Generator *generator, Value *x) {
    int axis = feature_axis(generator, x);
    if (!is_float(x) || axis < 0) return NULL;
    if (chance(generator, 50)) x = binary(generator, SCALAR_SUBTRACT, x, mean(generator, x, axis));
    Value *variance = mean(generator, product(generator, x, x), axis);
    Value *deviation =
        unary(generator, SCALAR_SQRT, with_number(generator, SCALAR_ADD, variance, 0.25));
    return product(generator, binary(generator, SCALAR_DIVIDE, x, deviation),
                   exact_partner(generator, x->type));
}

static Value *softmax(Generator *generator, Value *x, int axis, bool takes_log) {
    x = binary(generator, SCALAR_SUBTRACT, x, across(generator, SCALAR_MAX, x, axis));
    Value *weights = unary(generator, SCALAR_EXP, x);
    Value *total = across(generator, SCALAR_ADD, weights, axis);
    if (!takes_log) return binary(generator, SCALAR_DIVIDE, weights, total);
    return scaled(generator,
                  binary(generator, SCALAR_SUBTRACT, x, unary(generator, SCALAR_LOG, total)), 0.25);
}

Value *step_softmax(Generator *generator, Value *x) {
    int axis = feature_axis(generator, x);
    return is_float(x) && axis >= 0 ? softmax(generator, x, axis, chance(generator, 30)) : NULL;
}

/* logsumexp(x[j] + w[j, i], j). A large gain makes the terms of some sums underflow. */
Value *step_log_product(Generator *generator, Value *x) {
    Builder *builder = generator->builder;
    int axis = static_axis(generator, x), rank = value_rank(x);
    if (!is_float(x) || axis < 0 || size_is(value_extent(x, axis), 0)) return NULL;
    const Size *width = value_extent(x, axis);
    Shape shape = shape_insert(x->type.shape, axis + 1, width);
    if (!fits(generator, shape)) return NULL;
    double gain = chance(generator, 50) ? 1 : 128;
    Value *weight = new_parameter(generator, (Type){x->type.element, {2, {width, width}}}, 1);
    if (gain > 1 && !is_exact(generator, x)) gain = 1;
    Value *pairs =
        sum(generator, build_repeat(builder, scaled(generator, x, gain), axis + 1, width),
            build_broadcast(builder, scaled(generator, weight, gain), shape, axes_range(axis, 2)));
    Value *shift =
        build_stop_gradient(builder, build_reduce(builder, SCALAR_MAX, pairs, axes_range(axis, 1)));
    Value *spread =
        build_broadcast(builder, shift, shape, axes_remove(axes_range(0, rank + 1), axis));
    Value *powers = unary(generator, SCALAR_EXP, binary(generator, SCALAR_SUBTRACT, pairs, spread));
    Value *mass = build_reduce(builder, SCALAR_ADD, powers, axes_range(axis, 1));
    return scaled(generator, sum(generator, shift, unary(generator, SCALAR_LOG, mass)),
                  0.25 / gain);
}

/* Perhaps but for its start, and perhaps with the distant past. */
static Value *mask_future(Generator *generator, Value *scores, double filler) {
    Builder *builder = generator->builder;
    int rank = value_rank(scores);
    Value *iota = build_iota(builder, constant(generator, 0), value_extent(scores, rank - 1));
    Value *asking = build_broadcast(builder, iota, scores->type.shape, axes_range(rank - 2, 1));
    Value *asked = build_broadcast(builder, iota, scores->type.shape, axes_range(rank - 1, 1));
    int ahead = chance(generator, 25) ? between(generator, 1, 4) : 0;
    Value *mask = binary(generator, SCALAR_LESS_EQUAL, asked,
                         with_number(generator, SCALAR_ADD, asking, ahead));
    if (chance(generator, 30)) {
        Value *distance = binary(generator, SCALAR_SUBTRACT, asking, asked);
        mask = binary(generator, SCALAR_AND, mask,
                      with_number(generator, SCALAR_LESS, distance, between(generator, 1, 12)));
    }
    return build_select(builder, mask, scores, build_number(builder, scores, filler));
}

/* Among the positions of the last axis but one. */
/* The queries may be the same at every position, and the weights may do without a softmax. */
Value *step_attention(Generator *generator, Value *x) {
    Builder *builder = generator->builder;
    int last = value_rank(x) - 1;
    if (!is_float(x) || last < 1 || !size_is_constant(value_extent(x, last)) ||
        !fits(generator, shape_with(x->type.shape, last, value_extent(x, last - 1))))
        return NULL;
    const Size *length = value_extent(x, last - 1);
    Value *parts[3];
    make_gates(generator, x, last, 1, 3, parts);
    Axes queries = axes_range(0, last + 1), keys = queries, pairs = queries;
    keys.items[last - 1] = pairs.items[last] = NEW_LABEL;
    Value *scores =
        chance(generator, 25)
            ? build_repeat(builder,
                           build_reduce(builder, SCALAR_ADD, parts[1], axes_range(last, 1)),
                           last - 1, length)
            : build_contract(builder, parts[0], queries, parts[1], keys, pairs);
    scores = scaled(generator, scores, 1 / sqrt(most_terms(generator, value_extent(x, last))));
    bool is_masked = is_streamed(generator, x, last - 1) || chance(generator, 50);
    Value *weights = NULL;
    if (chance(generator, 20)) {
        weights = scaled(generator, unary(generator, SCALAR_TANH, scores),
                         1 / most_terms(generator, length));
        if (is_masked) weights = mask_future(generator, weights, 0);
    } else {
        weights = softmax(generator, is_masked ? mask_future(generator, scores, -INFINITY) : scores,
                          last, false);
    }
    return build_contract(builder, weights, pairs, parts[2], keys, queries);
}

/* A softmax-weighted sum over the whole of time. */
Value *step_pooling(Generator *generator, Value *x) {
    int axis = time_axis(generator, x);
    if (!is_float(x) || axis < 0 || generator->depth) return NULL;
    Axes labels = axes_range(0, value_rank(x)), kept = {0};
    EACH (i, labels)
        if (i != axis) axes_push(&kept, i);
    offer_summary(generator,
                  build_contract(generator->builder, softmax(generator, x, axis, false), labels,
                                 unary(generator, SCALAR_TANH, x), labels, kept));
    return x;
}

/* Pads causally, on both sides or not at all, and takes every window that then fits. */
static Value *padded_windows(Generator *generator, Value *x, int axis, int width) {
    int dilation = chance(generator, 60) ? 1 : between(generator, 2, 4);
    int step = chance(generator, 75) ? 1 : between(generator, 2, 3);
    int reach = (width - 1) * dilation, padding = chance(generator, 88) ? reach : 0;
    int after = chance(generator, 60) ? 0 : between(generator, 0, padding);
    Scalar fill = scalar_from_double(x->type.element, chance(generator, 80) ? 0 : -0.5);
    x = build_pad(generator->builder, x, axis, constant(generator, padding - after),
                  constant(generator, after), fill);
    const Size *starts =
        size_max(size_offset(value_extent(x, axis), -reach), constant(generator, 0));
    return build_window(generator->builder, x, axis,
                        size_ceildiv(starts, constant(generator, step)), width, step, dilation);
}

/* The windows' own axis is `tap`. Filters each channel alone, or mixes them all. */
static Value *filter(Generator *generator, Value *windows, int tap) {
    int channel = static_axis(generator, windows);
    bool has_channels = channel >= 0 && channel != tap && channel != tap - 1;
    bool mixes = has_channels && chance(generator, 50);
    Axes labels = axes_range(tap, 1), result = {0};
    if (has_channels) axes_push(&labels, channel);
    if (mixes) axes_push(&labels, NEW_LABEL);
    shuffle(generator, &labels);
    for (int axis = 0; axis < value_rank(windows); axis++)
        if (axis != tap) axes_push(&result, mixes && axis == channel ? NEW_LABEL : axis);
    const Size *width = mixes ? value_extent(windows, channel) : constant(generator, 1);
    double terms = most_terms(generator, size_multiply(width, value_extent(windows, tap)));
    Type type = {windows->type.element, labelled_shape(windows, labels, width)};
    return contract(generator, windows, new_parameter(generator, type, 1.5 / sqrt(terms)), labels,
                    result);
}

Value *step_convolution(Generator *generator, Value *x) {
    int axis = time_axis(generator, x), width = between(generator, 1, 6);
    if (!is_float(x) || axis < 0) return NULL;
    Value *windows = padded_windows(generator, x, axis, width), *y;
    if (chance(generator, 75)) {
        y = filter(generator, windows, axis + 1);
    } else {
        ScalarOp op = chance(generator, 50) ? SCALAR_MAX : SCALAR_ADD;
        y = reduce_floats(generator, op, windows, axes_range(axis + 1, 1), width);
    }
    if (type_equal(&x->type, &y->type)) return chance(generator, 40) ? sum(generator, x, y) : y;
    if (is_streamed(generator, x, axis)) drop_other_rates(generator);
    return y;
}

/* A product or a convolution of small integers, with sums of 32 bits. */
Value *step_quantized(Generator *generator, Value *x) {
    bool convolves = chance(generator, 30);
    int axis = convolves ? time_axis(generator, x) : static_axis(generator, x);
    const Size *width = random_extent(generator);
    if (axis < 0 || !fits(generator, shape_with(x->type.shape, axis, width))) return NULL;
    x = build_convert(generator->builder, step_narrow(generator, x), ELEMENT_I32);
    if (chance(generator, 50))
        x = with_number(generator, SCALAR_SUBTRACT, x, between(generator, -128, 255));
    if (!convolves) return linear(generator, x, axis, width, 1);
    Value *y =
        filter(generator, padded_windows(generator, x, axis, between(generator, 1, 6)), axis + 1);
    if (!type_equal(&x->type, &y->type) && is_streamed(generator, x, axis))
        drop_other_rates(generator);
    return y;
}

/* Filters a real or a complex signal by its spectrum. */
Value *step_fourier(Generator *generator, Value *x) {
    Builder *builder = generator->builder;
    int axis = static_axis(generator, x);
    if (x->type.element != ELEMENT_F32 || axis < 0 || size_is(value_extent(x, axis), 0))
        return NULL;
    Value *signal =
        build_repeat(builder, unary(generator, SCALAR_TANH, x), axis, constant(generator, 1));
    if (chance(generator, 50))
        signal = build_concat_pair(builder, signal, product(generator, signal, signal), axis);
    Value *spectrum = build_fourier(builder, signal, axis);
    Type gains = {ELEMENT_F32, {1, {value_extent(spectrum, axis + 1)}}};
    Value *gain = new_parameter(generator, gains, 1 / (double)size_value(gains.shape.extents[0]));
    spectrum =
        product(generator, spectrum,
                build_broadcast(builder, gain, spectrum->type.shape, axes_range(axis + 1, 1)));
    signal = build_fourier_transposed(builder, spectrum, axis, signal->type.shape);
    return build_pick(builder, signal, axis, constant(generator, 0));
}
