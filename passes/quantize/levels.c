#include "passes/quantize/levels.h"

#include "passes/quantize/words.h"

#include <float.h>

enum { LEAST_NIBBLE = -8, MOST_NIBBLE = 7 };

static Axes other_axes(const Axes *axes, int rank) {
    Axes others = {0};
    for (int axis = 0; axis < rank; axis++)
        if (axes_find(axes, axis) < 0) axes_push(&others, axis);
    return others;
}

/* Repeats a value that was reduced over `axes` of a tensor of this shape. */
static Value *spread_over(Builder *builder, Value *reduced, Shape shape, const Axes *axes) {
    return build_broadcast(builder, reduced, shape, other_axes(axes, shape.rank));
}

static Value *nearest_levels(Builder *builder, Value *weights, Value *scales, const Axes *axes) {
    Value *spread = spread_over(builder, scales, weights->type.shape, axes);
    return build_unary(builder, SCALAR_ROUND,
                       build_binary(builder, SCALAR_DIVIDE, weights, spread));
}

static Value *never_zero(Builder *builder, Value *scales) {
    return build_with_number(builder, SCALAR_MAX, scales, FLT_MIN);
}

/* A product reads such scales as often as it does a few dozen weights, so their size matters. */
static Value *in_16_bits(Builder *builder, Value *scales) {
    return build_convert(builder, build_convert(builder, scales, ELEMENT_BF16), ELEMENT_F32);
}

static Levels with_scales(Builder *builder, Value *weights, Value *scales, const Axes *axes) {
    return (Levels){
        build_convert(builder, nearest_levels(builder, weights, scales, axes), ELEMENT_I8), scales};
}

Levels round_to_bytes(Builder *builder, Value *weights, Axes axes) {
    Value *largest =
        build_reduce(builder, SCALAR_MAX, build_unary(builder, SCALAR_ABS, weights), axes);
    Value *scales =
        never_zero(builder, build_with_number(builder, SCALAR_DIVIDE, largest, INT8_MAX));
    return with_scales(builder, weights, scales, &axes);
}

Value *shaped_like(Builder *builder, Value *value, const Value *matrix, int64_t channels) {
    return build_reshape(builder, value,
                         shape_with(matrix->type.shape, value_rank(matrix) - 2,
                                    size_constant(&builder->module->sizes, channels)));
}

Value *in_groups(Builder *builder, Value *matrix, int64_t group) {
    while (value_rank(matrix) > 2)
        matrix = build_merge(builder, matrix, 0);
    return build_split(builder, build_split(builder, matrix, 0, group), 1, group / 4);
}

static const Axes IN_GROUP = {2, {BYTE_AXIS, WORD_AXIS}};

/* A run's low bytes fit a short if its positive levels add up to at most 128, since 255 * 128 does,
 * and if its negative ones do too. The larger of those two sums is half of the sum of magnitudes
 * plus half the magnitude of the sum. Rounding adds at most a half for each of its 2 * `run`
 * levels. */
static Value *largest_of_runs(Builder *builder, Value *grouped, int run) {
    /* The axes are groups, halves, bytes, runs, words and columns. */
    const Axes in_run = {2, {2, 4}}, runs = {2, {1, 2}};
    Value *cut = build_split(builder, build_split(builder, grouped, WORD_AXIS, run), BYTE_AXIS, 2);
    Value *magnitudes =
        build_reduce(builder, SCALAR_ADD, build_unary(builder, SCALAR_ABS, cut), in_run);
    Value *balance =
        build_unary(builder, SCALAR_ABS, build_reduce(builder, SCALAR_ADD, cut, in_run));
    return build_reduce(builder, SCALAR_MAX, build_binary(builder, SCALAR_ADD, magnitudes, balance),
                        runs);
}

static Value *short_run_scales(Builder *builder, Value *grouped, int run) {
    /* This is more than rounding to bf16 can take off a scale. */
    const double margin = 1 + 1.0 / 200;
    Value *largest = run ? largest_of_runs(builder, grouped, run)
                         : build_reduce(builder, SCALAR_MAX,
                                        build_unary(builder, SCALAR_ABS, grouped), IN_GROUP);
    Value *scales = build_with_number(builder, SCALAR_MULTIPLY, largest,
                                      margin / (run ? 2 * (128 - run) : INT8_MAX));
    return in_16_bits(builder, never_zero(builder, scales));
}

Levels round_to_short_runs(Builder *builder, Value *grouped, int run) {
    return with_scales(builder, grouped, short_run_scales(builder, grouped, run), &IN_GROUP);
}

Levels round_columns_to_short_runs(Builder *builder, Value *matrix, Axes axes, int run) {
    int64_t channels = size_value(value_extent(matrix, value_rank(matrix) - 2));
    Value *scales = short_run_scales(builder, in_groups(builder, matrix, channels), run);
    return with_scales(
        builder, matrix,
        build_reduce(builder, SCALAR_MAX, shaped_like(builder, scales, matrix, 1), axes), &axes);
}

/* A scale of zero gives levels of zero. */
static Value *nearest_nibbles(Builder *builder, Value *weights, Value *scales, const Axes *axes) {
    Value *one = build_number(builder, scales, 1), *zero = build_number(builder, scales, 0);
    Value *inverses = build_select(
        builder,
        build_with_number(builder, SCALAR_LESS, build_unary(builder, SCALAR_ABS, scales), FLT_MIN),
        zero, build_binary(builder, SCALAR_DIVIDE, one, scales));
    Value *levels = build_binary(builder, SCALAR_MULTIPLY, weights,
                                 spread_over(builder, inverses, weights->type.shape, axes));
    levels = build_with_number(builder, SCALAR_MAX, levels, LEAST_NIBBLE);
    return build_unary(builder, SCALAR_ROUND,
                       build_with_number(builder, SCALAR_MIN, levels, MOST_NIBBLE));
}

/* Returns each group's weight of the largest magnitude, with its sign. */
static Value *extremes_of(Builder *builder, Value *grouped) {
    Value *most = build_reduce(builder, SCALAR_MAX, grouped, IN_GROUP),
          *least = build_reduce(builder, SCALAR_MIN, grouped, IN_GROUP);
    Value *is_negative =
        build_binary(builder, SCALAR_LESS, most, build_unary(builder, SCALAR_NEGATE, least));
    return build_select(builder, is_negative, least, most);
}

/* Returns scales that put each group's extreme at several levels around -8, along a new first axis.
 */
static Value *candidate_scales(Builder *builder, Value *grouped) {
    /* These are parameters of the search, which has one candidate at exactly -8. */
    enum { CANDIDATES = 12, FIRST = 26, PER_LEVEL = 4 };
    Sizes *sizes = &builder->module->sizes;
    const Size *count = size_constant(sizes, CANDIDATES);
    Value *steps = build_convert(builder, build_iota(builder, size_constant(sizes, FIRST), count),
                                 ELEMENT_F32);
    Value *extremes = build_repeat(
        builder,
        build_with_number(builder, SCALAR_MULTIPLY, extremes_of(builder, grouped), -PER_LEVEL), 0,
        count);
    return build_binary(builder, SCALAR_DIVIDE, extremes,
                        build_broadcast(builder, steps, extremes->type.shape, axes_range(0, 1)));
}

/* Takes the candidate with the least squared error. */
static Value *best_scales(Builder *builder, Value *grouped) {
    const Axes in_group = {2, {BYTE_AXIS + 1, WORD_AXIS + 1}}, first = axes_range(0, 1);
    Value *scales = candidate_scales(builder, grouped);
    Value *weights = build_repeat(builder, grouped, 0, value_extent(scales, 0));
    Value *rounded =
        build_binary(builder, SCALAR_MULTIPLY, nearest_nibbles(builder, weights, scales, &in_group),
                     spread_over(builder, scales, weights->type.shape, &in_group));
    Value *squares = build_with_number(builder, SCALAR_POWER,
                                       build_binary(builder, SCALAR_SUBTRACT, weights, rounded), 2);
    Value *errors = build_reduce(builder, SCALAR_ADD, squares, in_group);
    Value *least = spread_over(builder, build_reduce(builder, SCALAR_MIN, errors, first),
                               errors->type.shape, &first);
    Value *chosen = build_select(builder, build_binary(builder, SCALAR_LESS, least, errors),
                                 build_number(builder, scales, -FLT_MAX), scales);
    return build_reduce(builder, SCALAR_MAX, chosen, first);
}

/* Returns the scales that suit the levels that these ones give best, by least squares. */
static Value *refined_scales(Builder *builder, Value *grouped, Value *scales) {
    Value *levels = nearest_nibbles(builder, grouped, scales, &IN_GROUP);
    Value *agreement =
              build_reduce(builder, SCALAR_ADD,
                           build_binary(builder, SCALAR_MULTIPLY, levels, grouped), IN_GROUP),
          *squares = build_reduce(builder, SCALAR_ADD,
                                  build_binary(builder, SCALAR_MULTIPLY, levels, levels), IN_GROUP);
    return in_16_bits(builder, build_binary(builder, SCALAR_DIVIDE, agreement,
                                            build_with_number(builder, SCALAR_MAX, squares, 1)));
}

Levels round_to_nibbles(Builder *builder, Value *grouped) {
    Value *scales = refined_scales(builder, grouped, best_scales(builder, grouped));
    return (Levels){
        build_convert(builder, nearest_nibbles(builder, grouped, scales, &IN_GROUP), ELEMENT_I8),
        scales};
}
