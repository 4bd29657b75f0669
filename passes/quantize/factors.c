#include "passes/quantize/factors.h"

#include "ir/target/cost.h"
#include "passes/analysis/axes.h"

/* These are tuned break-even points: a narrower product gains nothing from dot instructions. */
enum { FEWEST_TERMS = 16, FEWEST_CHANNELS = 3, FEWEST_COLUMNS = 4 };
/* Cutting the channels into blocks and words takes this many more axes. */
enum { SPARE_AXES = 5 };

/* Follows an axis of the value down to beneath its last window or padding. Returns false if it
 * meets no window, or is one of a window's own axes. */
static bool find_windows(Arena *arena, Value *value, int axis, Factors *factors) {
    bool has_window = false;
    int count = factors->views.count = 0;
    for (int shown; (shown = shown_operand(value->op)) >= 0;) {
        const Op *op = value->op;
        axis = operand_axis(op, shown, axis);
        if (axis < 0 && op->kind == OP_WINDOW) return false;
        if (axis < 0) break;
        value = op_operand(op, shown);
        PUSH(arena, factors->views, op);
        has_window |= op->kind == OP_WINDOW;
        if (op->kind != OP_WINDOW && !(op->kind == OP_CONCAT && has_window)) continue;
        count = factors->views.count;
        factors->input = value;
        factors->input_axis = axis;
    }
    factors->views.count = count;
    return has_window;
}

/* Returns the longest summed axis that passes through the value's windows, or -1. */
static int channels_beneath_windows(Arena *arena, Value *value, const Axes *labels,
                                    const Axes *result) {
    int best = -1;
    EACH (axis, *labels)
        if (axes_find(result, labels->items[axis]) < 0 &&
            find_windows(arena, value, axis, &(Factors){0}) &&
            (best < 0 ||
             size_value(value_extent(value, axis)) > size_value(value_extent(value, best))))
            best = axis;
    return best;
}

/* Moves the axes with the labels `last` to the end, in that order. */
static Value *with_labels_last(Builder *builder, Value *value, Axes *labels, const Axes *last) {
    Axes order = {0}, old = *labels;
    EACH (axis, old)
        if (axes_find(last, old.items[axis]) < 0) axes_push(&order, axis);
    EACH (i, *last)
        axes_push(&order, axes_find(&old, last->items[i]));
    EACH (axis, order)
        labels->items[axis] = old.items[order.items[axis]];
    return build_transpose(builder, value, order);
}

/* Makes one last axis of those with the labels `merged`, which keeps the first of them. */
static Value *merge_into_last(Builder *builder, Value *value, Axes *labels, const Axes *merged) {
    value = with_labels_last(builder, value, labels, merged);
    Shape shape = value->type.shape;
    for (int i = 1; i < merged->count; i++) {
        shape.rank = --labels->count;
        shape.extents[shape.rank - 1] =
            size_multiply(shape.extents[shape.rank - 1], shape.extents[shape.rank]);
    }
    return build_reshape(builder, value, shape);
}

/* The columns go along the lanes, so the result's last axis suits best. Returns -1 if there are
 * none. */
static int column_label(const Op *product, int side) {
    const Axes *result = &product->attributes.axes;
    for (int axis = result->count - 1; axis >= 0; axis--)
        if (axes_find(operand_labels(product, !side), result->items[axis]) < 0 &&
            value_extent(op_result(product), axis)->range.most >= FEWEST_COLUMNS)
            return result->items[axis];
    return -1;
}

static void arrange_channels(Builder *builder, Value *left, Factors *factors) {
    Arena *arena = builder->module->arena;
    int axis = channels_beneath_windows(arena, left, &factors->left, &factors->wanted);
    Axes channels = {0};
    EACH (i, factors->left)
        if (axis < 0 ? axes_find(&factors->wanted, factors->left.items[i]) < 0 : i == axis)
            axes_push(&channels, factors->left.items[i]);
    factors->matrix = merge_into_last(builder, factors->matrix, &factors->right, &channels);
    left = merge_into_last(builder, left, &factors->left, &channels);
    if (axis < 0 || !find_windows(arena, left, value_rank(left) - 1, factors)) {
        factors->views.count = 0;
        factors->input = left;
        factors->input_axis = value_rank(left) - 1;
    }
    factors->input = build_move_axis(builder, factors->input, factors->input_axis,
                                     value_rank(factors->input) - 1);
}

const char *arrange_factors(Builder *builder, const Op *product, Values operands, int side,
                            Factors *factors) {
    *factors = (Factors){.matrix = operands.items[side],
                         .left = *operand_labels(product, !side),
                         .right = *operand_labels(product, side),
                         .wanted = product->attributes.axes};
    Shape summed = summed_shape(product);
    int column = column_label(product, side);
    if (product->attributes.skips_zeros)
        return "it only reads the rows that a sparse mapping weighs";
    if (!summed.rank || !shape_is_static(&summed)) return "it has no sum of a fixed length";
    if (column < 0) return "it has too few outputs for each input";
    if (factors->wanted.count + summed.rank + SPARE_AXES > MAX_RANK) return "it has too many axes";
    arrange_channels(builder, operands.items[!side], factors);
    if (typical_elements(&summed) < FEWEST_TERMS || channel_count(factors) < FEWEST_CHANNELS)
        return "it has too few input channels";
    factors->matrix = with_labels_last(builder, factors->matrix, &factors->right,
                                       &(Axes){1, {(signed char)column}});
    factors->result = axes_remove(factors->wanted, axes_find(&factors->wanted, column));
    axes_push(&factors->result, column);
    return NULL;
}

void pad_channels(Builder *builder, Factors *factors, int64_t count) {
    Sizes *sizes = &builder->module->sizes;
    const Size *none = size_constant(sizes, 0),
               *more = size_constant(sizes, count - channel_count(factors));
    if (more == none) return;
    factors->input =
        build_pad(builder, factors->input, value_rank(factors->input) - 1, none, more, (Scalar){0});
    factors->matrix = build_pad(builder, factors->matrix, value_rank(factors->matrix) - 2, none,
                                more, (Scalar){0});
}

Value *through_windows(Builder *builder, const Factors *factors, Value *value, Value *fill) {
    int axis = factors->input_axis;
    value = build_move_axis(builder, value, value_rank(value) - 1, axis);
    for (int i = factors->views.count - 1; i >= 0; i--) {
        const Op *op = factors->views.items[i];
        value = build_view_like(builder, op, value, axis, fill);
        axis = iterator_of_axis(op, shown_operand(op), axis);
    }
    return value;
}

Value *in_wanted_order(Builder *builder, const Factors *factors, Value *value) {
    Axes order = {0};
    EACH (axis, factors->wanted)
        axes_push(&order, axes_find(&factors->result, factors->wanted.items[axis]));
    return build_transpose(builder, value, order);
}
