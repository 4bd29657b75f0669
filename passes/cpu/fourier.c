/* fourier: chooses how each Fourier transform is computed, and gives it its tables.
 *
 *     X = fourier x[F, 1, 512]      ->      X = parallel x_f in x {
 *                                             fourier x_f, roots, twiddles, splits
 *                                           }
 *
 * A short transform becomes a matrix product instead. One whose length has a large prime factor, or
 * isn't known, becomes a convolution. fourier.h describes what is left, and the tables are ordinary
 * IR, which `prepare` computes once. */
#include "passes/cpu/fourier.h"

#include "ir/target/cost.h"
#include "ir/tensor/index.h"
#include "passes/analysis/axes.h"
#include "passes/passes.h"
#include "passes/signal/signal.h"
#include "support/integer.h"

#include <math.h>

typedef struct Planning {
    Builder *builder;
    const Function *function;
    const Target *target;
} Planning;

static const Size *constant(const Planning *planning, int64_t value) {
    return size_constant(&planning->builder->module->sizes, value);
}

static bool has_small_factors(int64_t number, int largest) {
    for (int factor = 2; factor <= largest && number > 0; factor++)
        while (number % factor == 0)
            number /= factor;
    return number == 1;
}

static double lanes_filled(int64_t count, int lanes) {
    return (double)count / (double)round_up(count, lanes);
}

/* A row is transformed down the columns of its matrix, and then along the rows, so both should fill
 * the lanes. Of equal widths, the one whose butterfly best fits the registers is taken. */
static int choose_width(const Target *target, int64_t points) {
    int best = 1;
    double best_cost = INFINITY;
    for (int width = 2; width <= LARGEST_RADIX; width++) {
        if (points % width) continue;
        double cost = 1 / lanes_filled(width, target->lanes) +
                      1 / lanes_filled(points / width, target->lanes) +
                      fabs(log2(2.0 * width / target->registers)) / LARGEST_RADIX;
        if (cost >= best_cost) continue;
        best = width;
        best_cost = cost;
    }
    return best;
}

static Value *build_splits(const Planning *planning, const Size *length, bool reverse) {
    Builder *builder = planning->builder;
    Value *powers = build_iota(builder, constant(planning, 0),
                               size_offset(size_floordiv(length, constant(planning, 4)), 1));
    Parts roots = build_roots_of_unity(builder, powers, length);
    Value *re = build_with_number(builder, SCALAR_MULTIPLY, roots.im, 0.5);
    return build_complex(
        builder,
        (Parts){re, build_with_number(builder, SCALAR_MULTIPLY, roots.re, reverse ? 0.5 : -0.5)},
        0);
}

/* One transform for the lowering, with everything but its input. */
typedef struct Transform {
    Op pattern;
    Type result;
} Transform;

static Transform plan_transform(const Planning *planning, Shape signal, Value *weights,
                                bool reverse) {
    Builder *builder = planning->builder;
    Arena *arena = builder->module->arena;
    bool is_real = size_is(signal.extents[0], 1);
    const Size *length = signal.extents[1],
               *points = size_floordiv(length, constant(planning, is_real ? 2 : 1));
    const Size *width = constant(planning, signal.rank > 2 ? 1
                                           : size_is_constant(points)
                                               ? choose_width(planning->target, size_value(points))
                                               : LARGEST_RADIX),
               *height = size_floordiv(points, width);
    Op pattern = {OP_FOURIER, .attributes.reverse = reverse};
    PUSH(arena, pattern.operands, NULL);
    PUSH(arena, pattern.operands, weights);
    Parts roots =
        build_roots_of_unity(builder, build_iota(builder, constant(planning, 0), height), height);
    PUSH(arena, pattern.operands, build_complex(builder, roots, 0));
    roots = build_roots_of_unity(builder, build_times_table(builder, width, height), points);
    PUSH(arena, pattern.operands, build_complex(builder, roots, 0));
    if (is_real) PUSH(arena, pattern.operands, build_splits(planning, length, reverse));
    return (Transform){pattern, {ELEMENT_F32, reverse ? signal : spectrum_shape(signal, 0)}};
}

/* Applies the transform at each position of the operand's leading axes. */
static Value *build_for_each(Builder *builder, Transform *transform, Value *operand) {
    if (value_rank(operand) == transform->result.shape.rank) {
        transform->pattern.operands.items[FOURIER_INPUT] = operand;
        return build_folded(builder, &transform->pattern, transform->result);
    }
    const Size *count = value_extent(operand, 0);
    Type step = {ELEMENT_F32, shape_remove(operand->type.shape, 0)};
    if (size_is(count, 1))
        return build_repeat(
            builder,
            build_for_each(builder, transform, build_reshape(builder, operand, step.shape)), 0,
            count);
    block_begin(builder);
    Value *result = build_for_each(builder, transform, block_argument(builder, step, NULL));
    return build_loop(builder, OP_RECUR, (Attributes){.length = count, .form = LOOP_FORM_PARALLEL},
                      VALUES(operand), block_end(builder, VALUES(result)))
        .items[0];
}

/* Returns the axis to put along the lanes: the one that is contiguous in the operand, unless it is
 * too short. */
static int lane_axis(const Planning *planning, const Value *operand, int axis) {
    int inner = innermost_axis(operand);
    bool has_columns = inner != axis && size_is_constant(value_extent(operand, axis + 1)) &&
                       2 * size_typical(value_extent(operand, inner)) > planning->target->lanes;
    return has_columns ? inner : axis + 1;
}

/* Cuts the last axis into panels of a cache line, which threads can share, if it has several. */
static Value *build_panels(const Planning *planning, Transform *transform, Value *operand) {
    Builder *builder = planning->builder;
    int last = value_rank(operand) - 1;
    const Size *columns = value_extent(operand, last),
               *panel = constant(planning, line_floats(planning->target));
    if (!size_is(size_modulo(columns, panel), 0) || last + 2 > MAX_RANK)
        return build_for_each(builder, transform, operand);
    Shape cut = shape_insert(shape_with(operand->type.shape, last, panel), last,
                             size_floordiv(columns, panel));
    transform->result.shape.extents[2] = panel;
    Value *result = build_for_each(
        builder, transform,
        build_move_axis(builder, build_reshape(builder, operand, cut), last, last - 2));
    result = build_move_axis(builder, result, last - 2, last);
    return build_reshape(builder, result,
                         shape_with(shape_remove(result->type.shape, last + 1), last, columns));
}

/* If this part of a transform's operand is a product with a vector along the transformed axis,
 * returns that vector and the other factor. */
static Value *weights_of_part(Builder *builder, Value *part, int axis, Value **factor) {
    Shape shape = shape_remove(part->type.shape, axis);
    if (!size_is(value_extent(part, axis), 1)) return NULL;
    while (value_defined_by(part, OP_RESHAPE) ||
           (value_defined_by(part, OP_BROADCAST) && !operand_is_reread(part->op, 0)))
        part = op_operand(part->op, 0);
    const Op *product = value_computed_by(part, SCALAR_MULTIPLY);
    for (int side = 1; product && shape_equal(&part->type.shape, &shape) && side >= 0; side--) {
        Value *weights = op_operand(product, side);
        const Op *broadcast = value_defined_by(weights, OP_BROADCAST);
        if (broadcast ? !axes_equal(&broadcast->attributes.axes, &(Axes){1, {(signed char)axis}})
                      : shape.rank > 1)
            continue;
        *factor = build_repeat(builder, op_operand(product, !side), axis,
                               size_constant(&builder->module->sizes, 1));
        return broadcast ? op_operand(broadcast, 0) : weights;
    }
    return NULL;
}

/* A window, or the scale of an inverse, is applied as the points are read. That spares a pass. */
static Value *take_weights(Builder *builder, Value **operand, int axis) {
    const Op *concat = value_defined_by(*operand, OP_CONCAT);
    Values parts =
        concat && concat->attributes.axis == axis ? concat->operands : (Values){operand, 1, 0};
    Value *factors[2] = {0}, *weights = weights_of_part(builder, parts.items[0], axis, &factors[0]);
    if (!weights ||
        (parts.count > 1 && weights_of_part(builder, parts.items[1], axis, &factors[1]) != weights))
        return build_splat(builder, (Type){ELEMENT_F32, {1, {value_extent(*operand, axis + 1)}}},
                           (Scalar){.real = 1});
    *operand = build_concat(builder, (Values){factors, parts.count, 0}, axis);
    return weights;
}

static Value *build_butterflies(const Planning *planning, Value *operand, int axis, Shape signal,
                                bool reverse) {
    Builder *builder = planning->builder;
    Value *weights = take_weights(builder, &operand, axis);
    int lanes = lane_axis(planning, operand, axis);
    Axes order = {0};
    for (int other = 0; other < signal.rank; other++)
        if (other != axis && other != axis + 1 && other != lanes) axes_push(&order, other);
    Shape own = {2, {signal.extents[axis], signal.extents[axis + 1], signal.extents[lanes]}};
    axes_push(&order, axis);
    axes_push(&order, axis + 1);
    if (lanes != axis + 1) {
        axes_push(&order, lanes);
        own.rank++;
    }
    Transform transform = plan_transform(planning, own, weights, reverse);
    operand = build_transpose(builder, operand, order);
    Value *result = own.rank > 2 ? build_panels(planning, &transform, operand)
                                 : build_for_each(builder, &transform, operand);
    return build_transpose(builder, result, axes_invert(&order));
}

static Value *build_complex_butterflies(void *planning, Value *operand, int axis, bool reverse) {
    return build_butterflies(planning, operand, axis, operand->type.shape, reverse);
}

/* Returns a length of at least `least` that the butterflies are fast for. */
static const Size *convenient_length(const Planning *planning, const Size *least) {
    enum { LARGEST_CHEAP_FACTOR = 5, SHORTEST_HEIGHT = 16 };
    if (size_is_constant(least)) {
        int64_t height = ceil_divide(size_value(least), LARGEST_RADIX);
        while (!has_small_factors(height, LARGEST_CHEAP_FACTOR))
            height++;
        return constant(planning, height * LARGEST_RADIX);
    }
    /* Each term adds three times a power of 4, if the height has to exceed that power. */
    const Size *needed = size_ceildiv(least,
                                      constant(planning, (int64_t)LARGEST_RADIX * SHORTEST_HEIGHT)),
               *power = constant(planning, 1);
    for (int64_t lower = 1; lower < needed->range.most; lower *= 4) {
        const Size *exceeds = size_min(size_max(size_offset(needed, -lower), constant(planning, 0)),
                                       constant(planning, 1));
        power = size_add(power, size_scale(exceeds, 3 * lower));
    }
    return size_scale(size_bounded(power, size_offset(size_scale(size_ceiling(needed), 4), 1)),
                      (int64_t)LARGEST_RADIX * SHORTEST_HEIGHT);
}

typedef enum Method { METHOD_PRODUCT, METHOD_BUTTERFLIES, METHOD_CHIRP } Method;

static Method choose_method(const Planning *planning, const Size *length, int parts) {
    if (!size_is_constant(length)) return METHOD_CHIRP;
    int64_t points = size_value(length);
    bool is_direct = has_small_factors(points, LARGEST_RADIX) && (parts == 2 || points % 2 == 0);
    double cost = is_direct ? cost_of_fourier(planning->target, (double)(points * parts))
                            : 3 * cost_of_fourier(planning->target, 4.0 * (double)points);
    double entries = pow((double)(points * parts), 2);
    if (points * parts <= LARGEST_RADIX || cost_of_multiply_adds(planning->target, entries) < cost)
        return METHOD_PRODUCT;
    return is_direct ? METHOD_BUTTERFLIES : METHOD_CHIRP;
}

static bool plan_op(Rewriter *rewriter, const Op *op) {
    if (op->kind != OP_FOURIER || op->operands.count > 1) return false;
    static const char *const names[] = {"a matrix product", "an FFT", "a convolution of FFTs"};
    Planning *planning = rewriter->context;
    Builder *builder = planning->builder = rewriter->builder;
    int axis = op->attributes.axis;
    Shape signal = fourier_signal(op)->type.shape;
    const Size *length = signal.extents[axis + 1];
    Value *operand = rewritten(rewriter, op_operand(op, 0)), *result = NULL;
    Method method = choose_method(planning, length, (int)size_value(signal.extents[axis]));
    if (method == METHOD_PRODUCT)
        result = build_fourier_product(builder, op, operand);
    else if (method == METHOD_BUTTERFLIES)
        result = build_butterflies(planning, operand, axis, signal, op->attributes.reverse);
    else
        result = build_chirp_transform(
            builder, op, operand,
            convenient_length(planning, size_offset(size_scale(length, 2), -1)),
            build_complex_butterflies, planning);
    module_remark(builder->module, "fourier", planning->function, op->span,
                  "transforms %s points by %s", size_string(length), names[method]);
    rewrite_set(rewriter, op_result(op), result);
    return true;
}

void plan_fourier_transforms(Module *module, Function *function, const PassOptions *options) {
    Platform host = platform_of_host(options->platform);
    Planning planning = {.function = function, .target = platform_lead(&host)};
    rewrite_function(module, function, plan_op, &planning);
}
