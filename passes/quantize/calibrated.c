/* The product of w8a8 when --calibrate has fixed the range of its activations.
 *
 *     q = u8(x / step + zero)          y = f32((q - zero) @ w) * (step * scale)
 *
 * Nothing has to see all of x first, so the kernel that computes x writes q's bytes in its place.
 * The weights have a scale for each output, and so each result is one sum of integers. */
#include "passes/quantize/levels.h"
#include "passes/quantize/products.h"
#include "passes/quantize/words.h"
#include "support/integer.h"

#include <float.h>
#include <math.h>

/* A scale that spans a whole column leaves no range to spare for longer runs. */
enum { SHORT_RUN = 1 };

static double step_of(ValueRange range) {
    return (float)fmax((fmax(range.most, 0) - fmin(range.least, 0)) / UINT8_MAX, FLT_MIN);
}

/* Zero is a level of every range, so that padding is exact. */
static double zero_of(ValueRange range) {
    return round(-fmin(range.least, 0) / step_of(range));
}

Value *build_fixed_levels(Builder *builder, Value *value, ValueRange range) {
    Value *steps = build_with_number(builder, SCALAR_MULTIPLY, value, (float)(1 / step_of(range)));
    return build_convert(
        builder, build_with_number(builder, SCALAR_ADD, steps, zero_of(range) + 0.5), ELEMENT_U8);
}

static Value *centred(Builder *builder, Value *levels, ValueRange range) {
    return build_with_number(builder, SCALAR_SUBTRACT, build_convert(builder, levels, ELEMENT_I32),
                             zero_of(range));
}

Value *build_from_fixed_levels(Builder *builder, Value *levels, ValueRange range) {
    return build_with_number(builder, SCALAR_MULTIPLY,
                             build_convert(builder, centred(builder, levels, range), ELEMENT_F32),
                             step_of(range));
}

/* An input that is bytes already, as a state may be, isn't rounded again. Returns those and their
 * step, or NULL. */
static Value *given_integers(Builder *builder, Value *input, double *step) {
    Labelled factor = {input, .labels.count = value_rank(input)};
    EACH (axis, factor.labels)
        factor.labels.items[axis] = NO_LABEL;
    LabelledValues scales = {0};
    Value *integers = integers_within(builder, factor, SCALAR_MULTIPLY, &scales);
    Range levels = integers ? integer_range(integers) : (Range){0};
    Scalar scale = {.real = 1};
    if (!integers || levels.least < -UINT8_MAX || levels.most > UINT8_MAX || scales.count > 1 ||
        (scales.count && !value_is_splat(scales.items[0].value, &scale)))
        return NULL;
    *step = scale.real;
    return integers;
}

/* Rounds beneath the windows and the padding, so that each element is rounded and stored once. */
static Value *levels_beneath_views(Builder *builder, Value *input, ValueRange range) {
    int shown = shown_operand(input->op);
    if (shown < 0) return build_fixed_levels(builder, input, range);
    Value *zero = build_splat(builder, (Type){.element = ELEMENT_U8},
                              (Scalar){.integer = (int64_t)zero_of(range)});
    return build_view_like(builder, input->op,
                           levels_beneath_views(builder, op_operand(input->op, shown), range), -1,
                           zero);
}

static Value *input_integers(Builder *builder, Value *input, ValueRange range, double *step) {
    Value *given = given_integers(builder, input, step);
    if (given) return given;
    *step = step_of(range);
    return centred(builder, levels_beneath_views(builder, input, range), range);
}

Value *build_plain_calibrated_product(Builder *builder, const Op *product, Values operands,
                                      int side, ValueRange range) {
    double step = 0;
    Labelled scales;
    Axes labels = kept_labels(*operand_labels(product, side), &product->attributes.axes),
         summed = unlabelled_axes(&labels, &scales.labels);
    Levels rounded = round_to_bytes(builder, operands.items[side], summed);
    operands.items[side] = build_convert(builder, rounded.levels, ELEMENT_I32);
    operands.items[!side] = input_integers(builder, operands.items[!side], range, &step);
    scales.value = build_with_number(builder, SCALAR_MULTIPLY, rounded.scales, step);
    Value *sums = build_convert(
        builder,
        build_contraction(builder, operands.items[0], operands.items[1], product->attributes),
        ELEMENT_F32);
    return build_binary(
        builder, SCALAR_MULTIPLY, sums,
        broadcast_by_labels(builder, scales, sums->type.shape, &product->attributes.axes));
}

Value *build_calibrated_product(Builder *builder, Factors factors, ValueRange range,
                                const Platform *platform) {
    int run = needs_short_runs(platform) ? SHORT_RUN : 0;
    double step = 0;
    pad_channels(builder, &factors, round_up(channel_count(&factors), 4));
    factors.input = input_integers(builder, factors.input, range, &step);

    Labelled scales;
    Axes labels = kept_labels(factors.right, &factors.result),
         summed = unlabelled_axes(&labels, &scales.labels);
    Levels rounded =
        round_columns_to_short_runs(builder, build_store(builder, factors.matrix), summed, run);
    factors.matrix = build_convert(builder, build_store(builder, rounded.levels), ELEMENT_I32);
    scales.value = build_with_number(builder, SCALAR_MULTIPLY, rounded.scales, step);
    Value *sums =
        build_convert(builder, build_integer_product(builder, factors, run, platform), ELEMENT_F32);
    return build_binary(builder, SCALAR_MULTIPLY, sums,
                        broadcast_by_labels(builder, scales, sums->type.shape, &factors.wanted));
}
