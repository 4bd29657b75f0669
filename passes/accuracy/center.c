/* center: computes the mean that a row is centred on relative to the row's first element.
 *
 *     y = x - sum(x) / n            ->      y = x - (x[0] + sum(x - x[0]) / n)
 *
 * The sum's rounding error is then in proportion to the row's spread, and not to its level. That
 * matters because a norm goes on to divide by the spread: a constant row must give exactly zero. */
#include "ir/tensor/index.h"
#include "passes/analysis/work.h"
#include "passes/passes.h"

#include <math.h>

/* Whether the value is `count`, converted to a float. */
static bool is_count(const Value *value, const Size *count) {
    if (size_is_constant(count)) return value_is_number(value, (double)size_value(count));
    Element element = value->type.element;
    while (value_defined_by(value, OP_BROADCAST) ||
           (value_computed_by(value, SCALAR_CONVERT) &&
            (value->type.element == element || value->type.element == ELEMENT_I32)))
        value = op_operand(value->op, 0);
    return value_defined_by(value, OP_SIZE) && value->op->attributes.start == count;
}

static const Value *skip_views(const Value *value, Index *index) {
    while (value->op && op_info(value->op->kind)->is_view) {
        *index = operand_index(value->op, 0, index, NULL);
        value = op_operand(value->op, 0);
    }
    return value;
}

/* The axes of a reduction's operand that its result keeps. */
static Axes kept_axes(const Op *sum) {
    Axes kept = {0};
    for (int axis = 0; axis < value_rank(op_operand(sum, 0)); axis++)
        if (axes_find(&sum->attributes.axes, axis) < 0) axes_push(&kept, axis);
    return kept;
}

/* Returns the sum of x's rows, if `mean` is each row's mean broadcast back over x. Otherwise
 * NULL. */
static const Op *sum_behind_mean(Sizes *sizes, const Value *x, const Value *mean) {
    Index whole = index_of_probes(&x->type.shape), index = whole;
    const Op *division = value_computed_by(skip_views(mean, &index), SCALAR_DIVIDE);
    if (!division) return NULL;
    const Op *sum = value_defined_by(skip_views(op_operand(division, 0), &index), OP_REDUCE);
    if (!sum || sum->attributes.scalar != SCALAR_ADD || op_operand(sum, 0) != x) return NULL;
    Axes kept = kept_axes(sum);
    EACH (i, kept)
        if (index.at[i] != whole.at[kept.items[i]]) return NULL;
    Shape row = summed_shape(sum);
    return is_count(op_operand(division, 1), shape_count(sizes, &row)) ? sum : NULL;
}

/* Each row's first element, or zero if that isn't finite or the row is empty. */
static Value *build_origin(Builder *builder, Value *x, Axes axes) {
    const Size *zero = size_constant(&builder->module->sizes, 0), *one = size_offset(zero, 1);
    EACH (i, axes)
        x = build_slice(builder, x, axes.items[i], zero,
                        size_min(one, value_extent(x, axes.items[i])), 1);
    Value *first = build_reduce(builder, SCALAR_ADD, x, axes);
    Value *is_finite =
        build_with_number(builder, SCALAR_LESS, build_unary(builder, SCALAR_ABS, first), INFINITY);
    return build_select(builder, is_finite, first, build_number(builder, first, 0));
}

static Value *build_less_rows(Builder *builder, Value *x, Value *rows, Axes kept) {
    return build_binary(builder, SCALAR_SUBTRACT, x,
                        build_broadcast(builder, rows, x->type.shape, kept));
}

static bool center_op(Rewriter *rewriter, const Op *op) {
    Builder *builder = rewriter->builder;
    Sizes *sizes = &builder->module->sizes;
    if (op->kind != OP_ELEMENTWISE || op->attributes.scalar != SCALAR_SUBTRACT ||
        !value_is_float(op_result(op)))
        return false;
    const Op *sum = sum_behind_mean(sizes, op_operand(op, 0), op_operand(op, 1));
    if (!sum) return false;
    Axes summed = sum->attributes.axes, kept = kept_axes(sum);
    Shape row = summed_shape(sum);
    Value *x = rewritten(rewriter, op_operand(op, 0)), *origin = build_origin(builder, x, summed);
    Value *total =
        build_reduce(builder, SCALAR_ADD, build_less_rows(builder, x, origin, kept), summed);
    Value *count =
        build_convert(builder, build_size(builder, shape_count(sizes, &row)), x->type.element);
    Value *offset = build_binary(builder, SCALAR_DIVIDE, total,
                                 build_broadcast_to(builder, count, total->type.shape));
    Value *mean = build_binary(builder, SCALAR_ADD, origin, offset);
    rewrite_set(rewriter, op_result(op), build_less_rows(builder, x, mean, kept));
    return true;
}

void center_rows(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    rewrite_function(module, function, center_op, NULL);
}
