#include "passes/quantize/views.h"

#include "ir/tensor/index.h"
#include "passes/analysis/axes.h"
#include "support/integer.h"

#include <math.h>

int shown_operand(const Op *op) {
    if (!op) return -1;
    if (op->kind != OP_CONCAT) return op_info(op->kind)->is_view ? 0 : -1;
    int shown = -1;
    EACH (i, op->operands) {
        if (value_is_number(op_operand(op, i), 0)) continue;
        if (shown >= 0) return -1;
        shown = i;
    }
    return shown;
}

static Shape resized(Shape shape, int axis, const Size *extent) {
    return axis < 0 ? shape : shape_with(shape, axis, extent);
}

Value *build_view_like(Builder *builder, const Op *op, Value *value, int axis, Value *fill) {
    int shown = shown_operand(op);
    const Size *extent = axis < 0 ? NULL : value_extent(value, axis);
    if (!fill) fill = build_splat(builder, (Type){.element = value->type.element}, (Scalar){0});
    Op view = {op->kind, .attributes = op->attributes};
    EACH (i, op->operands)
        PUSH(builder->module->arena, view.operands,
             i == shown ? value
                        : build_broadcast_to(builder, fill,
                                             resized(op_operand(op, i)->type.shape, axis, extent)));
    Shape shape = resized(op_result(op)->type.shape, iterator_of_axis(op, shown, axis), extent);
    return build_folded(builder, &view, (Type){value->type.element, shape});
}

Axes kept_labels(Axes labels, const Axes *result) {
    EACH (axis, labels)
        if (axes_find(result, labels.items[axis]) < 0) labels.items[axis] = NO_LABEL;
    return labels;
}

Axes unlabelled_axes(const Axes *labels, Axes *others) {
    Axes axes = {0};
    *others = (Axes){0};
    EACH (axis, *labels)
        if (labels->items[axis] == NO_LABEL)
            axes_push(&axes, axis);
        else
            axes_push(others, labels->items[axis]);
    return axes;
}

static Labelled operand_of(const Op *op, int operand, const Axes *labels) {
    Labelled inner = {op_operand(op, operand), .labels = operand_iterators(op, operand)};
    EACH (axis, inner.labels) {
        int iterator = inner.labels.items[axis];
        inner.labels.items[axis] =
            (signed char)(iterator == NO_ITERATOR ? NO_LABEL : labels->items[iterator]);
    }
    return inner;
}

/* Takes the value out of its broadcasts. Returns false if it still has an axis without a label. */
static bool is_uniform(Labelled *part) {
    while (value_defined_by(part->value, OP_BROADCAST))
        *part = operand_of(part->value->op, 0, &part->labels);
    return axes_find(&part->labels, NO_LABEL) < 0;
}

/* Returns NULL unless the value is i32, or is converted from integers. */
static Value *as_integers(Builder *builder, Value *value) {
    if (value->type.element == ELEMENT_I32) return value;
    Value *source = value_computed_by(value, SCALAR_CONVERT) ? op_operand(value->op, 0) : NULL;
    bool is_integer = source && element_widened(source->type.element) == ELEMENT_I32;
    return is_integer && value->type.element == ELEMENT_F32
               ? build_convert(builder, source, ELEMENT_I32)
               : NULL;
}

Value *integers_within(Builder *builder, Labelled factor, ScalarOp op, LabelledValues *uniform) {
    const Op *own = factor.value->op;
    int shown = shown_operand(own), count = uniform->count;
    /* Padding is zero whatever its scale is, but not whatever its zero point is. */
    if (shown >= 0 && (own->kind != OP_CONCAT || op == SCALAR_MULTIPLY)) {
        Value *inner =
            integers_within(builder, operand_of(own, shown, &factor.labels), op, uniform);
        return inner ? build_view_like(builder, own, inner, -1, NULL) : NULL;
    }
    for (int side = 1; value_computed_by(factor.value, op) && side >= (op == SCALAR_SUBTRACT);
         side--) {
        Labelled part = {op_operand(own, side), factor.labels};
        if (!is_uniform(&part)) continue;
        PUSH(builder->module->arena, *uniform, part);
        Value *inner = integers_within(builder, (Labelled){op_operand(own, !side), factor.labels},
                                       op, uniform);
        if (inner) return inner;
        uniform->count = count;
    }
    Scalar divisor;
    if (op != SCALAR_MULTIPLY || !value_computed_by(factor.value, SCALAR_DIVIDE) ||
        !value_is_float(factor.value) || !value_is_splat(op_operand(own, 1), &divisor) ||
        !isnormal((float)(1 / divisor.real)))
        return as_integers(builder, factor.value);
    factor.value = build_with_number(builder, op, op_operand(own, 0), 1 / divisor.real);
    return integers_within(builder, factor, op, uniform);
}

/* Whether the element at `index` is the same for every value of the variable. */
static bool is_constant_in(const Value *value, Index index, const Size *variable) {
    for (; value->op && op_forwards(value->op); value = op_operand(value->op, 0))
        index = operand_index(value->op, 0, &index, NULL);
    return !index_mentions(&index, variable);
}

static bool split_scaled(Builder *builder, Value *value, Index index, const Size *member,
                         Scaled *parts);

static bool split_concat(Builder *builder, const Op *concat, Index index, const Size *member,
                         Scaled *parts) {
    int axis = concat->attributes.axis;
    Values integers = {0}, scales = {0};
    if (size_mentions(index.at[axis], member)) return false;
    EACH (i, concat->operands) {
        index.at[axis] = counter_below(value_extent(op_operand(concat, i), axis), "part");
        if (!split_scaled(builder, op_operand(concat, i), index, member, parts)) return false;
        PUSH(builder->module->arena, integers, parts->integers);
        PUSH(builder->module->arena, scales, parts->scales);
    }
    *parts = (Scaled){build_concat(builder, integers, axis), build_concat(builder, scales, axis)};
    return true;
}

/* `member` counts the positions of a group in `index`. */
static bool split_scaled(Builder *builder, Value *value, Index index, const Size *member,
                         Scaled *parts) {
    const Op *op = value->op;
    if (value_defined_by(value, OP_CONCAT)) return split_concat(builder, op, index, member, parts);
    if (op && op_info(op->kind)->is_view) {
        if (!split_scaled(builder, op_operand(op, 0), operand_index(op, 0, &index, NULL), member,
                          parts))
            return false;
        *parts = (Scaled){build_view_like(builder, op, parts->integers, -1, NULL),
                          build_view_like(builder, op, parts->scales, -1, NULL)};
        return true;
    }
    for (int side = 0; value_computed_by(value, SCALAR_MULTIPLY) && side < 2; side++) {
        *parts = (Scaled){as_integers(builder, op_operand(op, side)), op_operand(op, !side)};
        if (parts->integers && is_constant_in(parts->scales, index, member)) return true;
    }
    return false;
}

bool find_scaled_groups(Builder *builder, Value *matrix, int64_t group, Scaled *parts) {
    int axis = value_rank(matrix) - 2;
    const Size *length = size_constant(&builder->module->sizes, group),
               *member = counter_below(length, "member");
    Shape groups =
        shape_with(matrix->type.shape, axis, size_floordiv(value_extent(matrix, axis), length));
    Index index = index_of_counters(&groups);
    index.at[axis] = size_add(size_scale(index.at[axis], group), member);
    return split_scaled(builder, matrix, index, member, parts);
}

static Range range_of_type(Element element) {
    return (Range){scalar_from_double(element, -INFINITY).integer,
                   scalar_from_double(element, INFINITY).integer};
}

static Range range_within(const Value *value, int depth);

static Range range_of_elementwise(const Op *op, Range any, int depth) {
    if (value_is_float(op_operand(op, 0)) || op_operand(op, 0)->type.element == ELEMENT_I64)
        return any;
    Range x = range_within(op_operand(op, 0), depth), y = range_within(LAST(op->operands), depth);
    switch (op->attributes.scalar) {
    case SCALAR_CONVERT: return x;
    case SCALAR_ADD: return (Range){x.least + y.least, x.most + y.most};
    case SCALAR_SUBTRACT: return (Range){x.least - y.most, x.most - y.least};
    case SCALAR_AND: return y.least >= 0 ? (Range){0, y.most} : any;
    default: return any;
    }
}

static double largest_in(const Value *value, int depth) {
    Range range = range_within(value, depth);
    return fmax(-(double)range.least, (double)range.most);
}

static Range range_of_sum(const Op *op, Range any, int depth) {
    Shape terms = summed_shape(op);
    double largest = 1;
    EACH (i, op->operands)
        largest *= largest_in(op_operand(op, i), depth);
    for (int axis = 0; axis < terms.rank; axis++)
        largest *= (double)terms.extents[axis]->range.most;
    return largest <= INT32_MAX ? (Range){-(int64_t)largest, (int64_t)largest} : any;
}

static Range range_within(const Value *value, int depth) {
    const Op *op = value->op;
    Range any = range_of_type(value->type.element), range = {any.most, any.least};
    if (!op || !depth || value->type.element == ELEMENT_BOOL) return any;
    if (op_info(op->kind)->is_view || op->kind == OP_GATHER || op->kind == OP_STORE)
        return range_within(op_operand(op, 0), depth);
    if (op->kind == OP_ELEMENTWISE) range = range_of_elementwise(op, any, depth - 1);
    if (op->kind == OP_CONTRACT && !op->attributes.packing)
        range = range_of_sum(op, any, depth - 1);
    for (int64_t i = 0; op->kind == OP_CONSTANT && i < op_data_count(op); i++)
        range = (Range){smaller(range.least, op->attributes.data[i].integer),
                        larger(range.most, op->attributes.data[i].integer)};
    for (int i = 0; op->kind == OP_CONCAT && i < op->operands.count; i++) {
        Range part = range_within(op_operand(op, i), depth - 1);
        range = (Range){smaller(range.least, part.least), larger(range.most, part.most)};
    }
    return any.least <= range.least && range.least <= range.most && range.most <= any.most ? range
                                                                                           : any;
}

Range integer_range(const Value *value) {
    /* This bounds a search, and only limits compile time. */
    enum { DEEPEST = 8 };
    return range_within(value, DEEPEST);
}

Value *broadcast_by_labels(Builder *builder, Labelled value, Shape shape,
                           const Axes *shape_labels) {
    Axes order = {0}, places = {0};
    EACH (place, *shape_labels) {
        int axis = axes_find(&value.labels, shape_labels->items[place]);
        if (axis < 0) continue;
        axes_push(&order, axis);
        axes_push(&places, place);
    }
    return build_broadcast(builder, build_transpose(builder, value.value, order), shape, places);
}
