/* Drops the axes of extent one, which are there for broadcasting or to make `@` fit.
 *
 *     q1 = reshape q : [H, 1, K]
 *     y1 = contract q1, S : [H, 1, V]       ->      y = contract q, S : [H, V]
 *     y = reshape y1 : [H, V]
 *
 * Each operation is built on operands without them, between reshapes that cancel with its
 * neighbours'. They remain in a function's arguments and results, and where an operation works
 * along one, as a slice of one position does. */
#include "passes/normal/normal.h"

/* A set of axes, with one bit for each. */
typedef unsigned AxisSet;

static AxisSet axis_set(int axis) {
    return 1U << axis;
}

static bool is_dropped(const Value *value, int axis, AxisSet kept) {
    return size_is(value_extent(value, axis), 1) && !(kept & axis_set(axis));
}

static Type squeezed_type(const Value *value, AxisSet kept) {
    Type type = value->type;
    for (int axis = value_rank(value) - 1; axis >= 0; axis--)
        if (is_dropped(value, axis, kept)) type.shape = shape_remove(type.shape, axis);
    return type;
}

/* Where an axis is once those before it are dropped. */
static int squeezed_axis(const Value *value, int axis) {
    int place = 0;
    for (int before = 0; before < axis; before++)
        place += !is_dropped(value, before, 0);
    return place;
}

static Value *squeezed(Rewriter *rewriter, Value *old, AxisSet kept) {
    return build_normal_view(rewriter->builder, rewritten(rewriter, old),
                             squeezed_type(old, kept).shape);
}

static void set_squeezed(Rewriter *rewriter, const Value *old, Value *value) {
    if (!value->name) value->name = old->name;
    rewrite_set(rewriter, old, build_normal_view(rewriter->builder, value, old->type.shape));
}

static Axes squeezed_labels(const Value *value, Axes labels) {
    for (int axis = labels.count - 1; axis >= 0; axis--)
        if (is_dropped(value, axis, 0)) labels = axes_remove(labels, axis);
    return labels;
}

static Axes squeezed_axes(const Value *value, const Axes *axes, AxisSet kept) {
    Axes remaining = {0};
    EACH (i, *axes)
        if (!is_dropped(value, axes->items[i], kept))
            axes_push(&remaining, squeezed_axis(value, axes->items[i]));
    return remaining;
}

/* The axis of an operand that the operation works along. */
static AxisSet kept_in_operand(const Op *op, int operand) {
    const Attributes *attributes = &op->attributes;
    switch (op->kind) {
    case OP_THRESHOLD: return axis_set(attributes->axes.items[0]);
    case OP_FOURIER: return axis_set(attributes->axis) | axis_set(attributes->axis + 1);
    case OP_GATHER:
    case OP_SCATTER: return operand ? 0 : axis_set(attributes->axis);
    case OP_RECUR:
    case OP_SCAN: return operand < attributes->count ? 0 : axis_set(0);
    default: return op_info(op->kind)->attributes & HAS_AXIS ? axis_set(attributes->axis) : 0;
    }
}

static AxisSet kept_in_result(const Op *op, int result) {
    int axis = op->attributes.axis;
    switch (op->kind) {
    case OP_THRESHOLD:
    case OP_GATHER: return 0;
    case OP_WINDOW: return axis_set(axis) | axis_set(axis + 1);
    default: return kept_in_operand(op, result);
    }
}

static Attributes squeezed_attributes(const Op *op) {
    Attributes attributes = op->attributes;
    const Value *first = op->operands.count ? op_operand(op, 0) : NULL;
    if (op_info(op->kind)->attributes & HAS_AXIS) {
        attributes.axis = squeezed_axis(first, attributes.axis);
        attributes.count = squeezed_axis(first, attributes.count);
    } else if (op->kind == OP_REDUCE || op->kind == OP_THRESHOLD) {
        attributes.axes = squeezed_axes(first, &attributes.axes, kept_in_operand(op, 0));
    } else if (op->kind == OP_CONTRACT) {
        attributes.left = squeezed_labels(first, attributes.left);
        attributes.right = squeezed_labels(op_operand(op, 1), attributes.right);
        attributes.axes = squeezed_labels(op_result(op), attributes.axes);
    }
    return attributes;
}

static Block *squeezed_region(Rewriter *rewriter, const Block *region) {
    Builder *builder = rewriter->builder;
    block_begin(builder);
    EACH (i, region->arguments) {
        const Value *old = region->arguments.items[i];
        set_squeezed(rewriter, old, block_argument(builder, squeezed_type(old, 0), old->name));
    }
    EACH (i, region->ops)
        rewrite_op(rewriter, region->ops.items[i]);
    Values results = {0};
    EACH (i, region->results)
        PUSH(builder->module->arena, results, squeezed(rewriter, region->results.items[i], 0));
    return block_end(builder, results);
}

static Values build_control(Rewriter *rewriter, const Op *op, Op *pattern) {
    Type *types = NEW_ARRAY(rewriter->builder->module->arena, Type, op->results.count);
    EACH (i, op->results)
        types[i] = squeezed_type(op->results.items[i], kept_in_result(op, i));
    for (int i = 0; i < op_info(op->kind)->region_count; i++)
        pattern->regions[i] = squeezed_region(rewriter, op->regions[i]);
    return build_op(rewriter->builder, pattern, types, op->results.count)->results;
}

static void squeeze(Rewriter *rewriter, const Op *op) {
    Op pattern = *op;
    pattern.attributes = squeezed_attributes(op);
    pattern.operands = (Values){0};
    EACH (i, op->operands)
        PUSH(rewriter->builder->module->arena, pattern.operands,
             squeezed(rewriter, op_operand(op, i), kept_in_operand(op, i)));
    Values results =
        op_is_control(op)
            ? build_control(rewriter, op, &pattern)
            : VALUES(build_like(rewriter->builder, &pattern, pattern.operands,
                                squeezed_type(op_result(op), kept_in_result(op, 0)).shape));
    EACH (i, results)
        set_squeezed(rewriter, op->results.items[i], results.items[i]);
}

/* A window of one position, as a pointwise convolution has, is a slice. */
static void slice_for_window(Rewriter *rewriter, const Op *op) {
    Builder *builder = rewriter->builder;
    Value *old = op_operand(op, 0);
    int axis = op->attributes.axis;
    set_squeezed(rewriter, op_result(op),
                 build_slice(builder, squeezed(rewriter, old, axis_set(axis)),
                             squeezed_axis(old, axis), size_constant(&builder->module->sizes, 0),
                             value_extent(op_result(op), axis), op->attributes.step));
}

static bool squeeze_op(Rewriter *rewriter, const Op *op) {
    bool is_leaf = !op->operands.count;
    /* A store's shape is a layout, and a tile's results are laid along axes of its own. */
    if (is_leaf || op->kind == OP_STORE || op->kind == OP_TILE) return false;
    if (op->kind == OP_RESHAPE || op->kind == OP_TRANSPOSE || op->kind == OP_BROADCAST)
        set_squeezed(rewriter, op_result(op),
                     build_like(rewriter->builder, op, rewritten_all(rewriter, op->operands),
                                op_result(op)->type.shape));
    else if (op->kind == OP_WINDOW &&
             size_is(value_extent(op_result(op), op->attributes.axis + 1), 1))
        slice_for_window(rewriter, op);
    else
        squeeze(rewriter, op);
    return true;
}

void drop_unit_axes(Module *module, Function *function) {
    rewrite_function(module, function, squeeze_op, NULL);
}
