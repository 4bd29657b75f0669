#include "passes/recurrence/named.h"

#include <limits.h>

Axes labels_union(Axes left, Axes right) {
    Axes all = {0};
    for (int label = 0; label <= SCHAR_MAX; label++)
        if (axes_find(&left, label) >= 0 || axes_find(&right, label) >= 0) axes_push(&all, label);
    return all;
}

Axes labels_without(Axes labels, Axes removed) {
    Axes rest = {0};
    EACH (i, labels)
        if (axes_find(&removed, labels.items[i]) < 0) axes_push(&rest, labels.items[i]);
    return labels_union(rest, (Axes){0});
}

bool labels_meet(Axes left, Axes right) {
    return labels_without(left, right).count < left.count;
}

bool labels_within(Axes part, Axes whole) {
    return !labels_without(part, whole).count;
}

Axes labels_renamed(Axes labels, int from, int to) {
    int axis = axes_find(&labels, from);
    if (axis >= 0) labels.items[axis] = (signed char)to;
    return labels;
}

Axes labels_beneath(const Op *view, Axes labels) {
    Axes axes = view->attributes.axes;
    if (view->kind == OP_TRANSPOSE) axes = axes_invert(&axes);
    EACH (i, axes)
        axes.items[i] = labels.items[axes.items[i]];
    return axes;
}

Named named_ones(Builder *builder, Axes labels, Type type) {
    return (Named){build_splat(builder, type, (Scalar){.real = 1}), labels};
}

Named named_renamed(Named tensor, int from, int to) {
    return (Named){tensor.value, labels_renamed(tensor.labels, from, to)};
}

Named named_slice(Builder *builder, Named tensor, int label, const Size *start,
                  const Size *length) {
    int axis = axes_find(&tensor.labels, label);
    return (Named){build_slice(builder, tensor.value, axis, start, length, 1), tensor.labels};
}

Value *named_in_order(Builder *builder, Named tensor, Axes labels) {
    Axes order = {0};
    EACH (i, labels)
        axes_push(&order, axes_find(&tensor.labels, labels.items[i]));
    return build_transpose(builder, tensor.value, order);
}

Value *named_spread(Builder *builder, Named tensor, Axes labels, Shape shape) {
    Axes own = {0}, places = {0};
    EACH (place, labels) {
        if (axes_find(&tensor.labels, labels.items[place]) < 0) continue;
        axes_push(&own, labels.items[place]);
        axes_push(&places, place);
    }
    return build_broadcast(builder, named_in_order(builder, tensor, own), shape, places);
}

void named_align(Builder *builder, Named *tensors, int count) {
    Axes labels = {0};
    for (int i = 0; i < count; i++)
        labels = labels_union(labels, tensors[i].labels);
    Shape shape = {.rank = labels.count};
    for (int i = 0; i < count; i++)
        EACH (axis, tensors[i].labels)
            shape.extents[axes_find(&labels, tensors[i].labels.items[axis])] =
                value_extent(tensors[i].value, axis);
    for (int i = 0; i < count; i++)
        tensors[i] = (Named){named_spread(builder, tensors[i], labels, shape), labels};
}

Named named_apply(Builder *builder, ScalarOp op, Named left, Named right) {
    Named pair[] = {left, right};
    named_align(builder, pair, COUNT_OF(pair));
    return (Named){build_binary(builder, op, pair[0].value, pair[1].value), pair[0].labels};
}

Named named_times(Builder *builder, Named left, Named right) {
    if (!left.value || !right.value) return left.value ? left : right;
    return named_apply(builder, SCALAR_MULTIPLY, left, right);
}

Named named_plus(Builder *builder, Named left, Named right) {
    if (!left.value || !right.value) return left.value ? left : right;
    return named_apply(builder, SCALAR_ADD, left, right);
}

Named named_where(Builder *builder, Named condition, Named tensor, double otherwise) {
    Named pair[] = {condition, tensor};
    named_align(builder, pair, COUNT_OF(pair));
    Value *filler = build_number(builder, pair[1].value, otherwise);
    return (Named){build_select(builder, pair[0].value, pair[1].value, filler), pair[0].labels};
}

Named named_contract(Builder *builder, Named left, Named right, Axes summed) {
    Axes labels = labels_without(labels_union(left.labels, right.labels), summed);
    return (Named){
        build_contract(builder, left.value, left.labels, right.value, right.labels, labels),
        labels};
}
