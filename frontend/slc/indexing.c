/* Subscripts of tensors and lists, by NumPy's rules, except that nothing is cut short silently: a
 * slice or an index beyond the end is an error, at run time if need be. */
#include "frontend/slc/elaborator.h"

typedef enum SubscriptKind {
    SUBSCRIPT_POSITION,
    SUBSCRIPT_SLICE,
    SUBSCRIPT_TENSOR,
    SUBSCRIPT_NEW_AXIS,
    SUBSCRIPT_ELLIPSIS
} SubscriptKind;

typedef struct Subscript {
    SubscriptKind kind;
    const Size *start, *stop; /* a slice's are optional; a position is a `start` */
    int64_t step;
    Value *indices;
    Span span;
} Subscript;
typedef VECTOR(Subscript) Subscripts;

/* `length` positions, from `start`, `step` apart. */
typedef struct Stride {
    const Size *start, *length;
    int64_t step;
} Stride;

static const Object *evaluate_bound(Elaborator *e, const Scope *scope, const Expression *bound) {
    const Object *object = bound ? evaluate(e, scope, bound) : make_none();
    return object->kind == OBJECT_NONE ? NULL : object;
}

static Subscript evaluate_slice(Elaborator *e, const Scope *scope, const Expression *node) {
    Subscript slice = {SUBSCRIPT_SLICE, .step = 1, .span = node->span};
    const Object *start = evaluate_bound(e, scope, node->left);
    const Object *stop = evaluate_bound(e, scope, node->right);
    const Object *step = evaluate_bound(e, scope, node->third);
    if (start) slice.start = expect_size(e, start, "a slice's start");
    if (stop) slice.stop = expect_size(e, stop, "a slice's end");
    if (step) slice.step = expect_integer(e, step, "a slice's step");
    if (!slice.step || slice.step < -DIMENSION_LIMIT || slice.step > DIMENSION_LIMIT)
        reject(e, "a slice's step can't be %lld", (long long)slice.step);
    return slice;
}

static Value *expect_indices(Elaborator *e, Value *indices) {
    if (indices->type.element == ELEMENT_BOOL)
        reject(e, "indices must be integers, but are a mask");
    if (element_is_float(indices->type.element))
        reject(e, "indices must be integers, but are %s", type_text(e, indices));
    return build_convert(&e->builder, indices, element_widened(indices->type.element));
}

static Subscript subscript_of(Elaborator *e, const Object *index, Span span) {
    switch (index->kind) {
    case OBJECT_NONE: return (Subscript){SUBSCRIPT_NEW_AXIS, .span = span};
    case OBJECT_INTEGER: return (Subscript){SUBSCRIPT_POSITION, index->size, .span = span};
    case OBJECT_TENSOR:
        return (Subscript){SUBSCRIPT_TENSOR,
                           .indices = index->value->type.element == ELEMENT_BOOL
                                          ? index->value
                                          : expect_indices(e, index->value),
                           .span = span};
    default: reject_kind(e, "an index", "an integer, a slice, a tensor or none", index);
    }
}

static Subscripts evaluate_subscripts(Elaborator *e, const Scope *scope, Expressions nodes) {
    Subscripts subscripts = {0};
    EACH (i, nodes) {
        const Expression *node = nodes.items[i];
        Objects values = {0};
        point_at(e, node->span);
        if (node->kind == EXPRESSION_SLICE)
            PUSH(e->arena, subscripts, evaluate_slice(e, scope, node));
        else if (node->kind == EXPRESSION_SPREAD && !node->left)
            PUSH(e->arena, subscripts, (Subscript){SUBSCRIPT_ELLIPSIS, .span = node->span});
        else
            evaluate_item(e, scope, node, &values);
        EACH (j, values)
            PUSH(e->arena, subscripts, subscript_of(e, values.items[j], node->span));
    }
    return subscripts;
}

/* Resolves a negative position. Its sign must be decided at compile time, so a size that is never
 * positive counts from the end. */
static const Size *from_front(Elaborator *e, const Size *position, const Size *extent) {
    const Size *zero = constant_size(e, 0);
    bool is_from_end = size_at_most(position, zero) && !size_at_most(zero, position);
    return is_from_end ? size_add(extent, position) : position;
}

static const Size *resolve_position(Elaborator *e, const Size *given, const Size *extent) {
    const Size *position = from_front(e, given, extent);
    if (!assume_at_most(e, constant_size(e, 0), position) ||
        !assume_at_most(e, size_offset(position, 1), extent))
        reject(e, "index %s is out of range for a length of %s", size_string(given),
               size_string(extent));
    return position;
}

static Stride resolve_slice(Elaborator *e, const Subscript *slice, const Size *extent) {
    bool is_forward = slice->step > 0;
    const Size *least = constant_size(e, is_forward ? 0 : -1), *most = size_add(extent, least);
    const Size *start = is_forward ? least : most, *stop = is_forward ? most : least;
    if (slice->start) start = from_front(e, slice->start, extent);
    if (slice->stop) stop = from_front(e, slice->stop, extent);
    const Size *low = is_forward ? start : stop, *high = is_forward ? stop : start;
    if (!assume_at_most(e, least, low) || !assume_at_most(e, low, high) ||
        !assume_at_most(e, high, most))
        reject(e, "the slice %s:%s doesn't fit a length of %s",
               slice->start ? size_string(slice->start) : "",
               slice->stop ? size_string(slice->stop) : "", size_string(extent));
    const Size *stride = constant_size(e, is_forward ? slice->step : -slice->step);
    return (Stride){start, size_ceildiv(size_subtract(high, low), stride), slice->step};
}

static const Object *index_list(Elaborator *e, Objects list, Subscripts subscripts) {
    const Subscript *only = subscripts.count == 1 ? subscripts.items : NULL;
    if (!only || (only->kind != SUBSCRIPT_POSITION && only->kind != SUBSCRIPT_SLICE) ||
        (only->start && !size_is_constant(only->start)) ||
        (only->stop && !size_is_constant(only->stop)))
        reject(e, "a list takes one integer or slice, known at compile time");
    const Size *extent = constant_size(e, list.count);
    if (only->kind == SUBSCRIPT_POSITION)
        return list.items[size_value(resolve_position(e, only->start, extent))];
    Stride stride = resolve_slice(e, only, extent);
    spend_steps(e, size_value(stride.length));
    Objects items = {0};
    for (int64_t i = 0; i < size_value(stride.length); i++)
        PUSH(e->arena, items, list.items[size_value(stride.start) + i * stride.step]);
    return make_list(e, items);
}

/* How many axes the ellipsis stands for. */
static int skipped_axes(Elaborator *e, const Object *tensor, Subscripts subscripts) {
    int rank = shape_of(tensor).rank, used = 0, ellipses = 0;
    EACH (i, subscripts) {
        SubscriptKind kind = subscripts.items[i].kind;
        ellipses += kind == SUBSCRIPT_ELLIPSIS;
        used += kind != SUBSCRIPT_ELLIPSIS && kind != SUBSCRIPT_NEW_AXIS;
    }
    if (ellipses > 1) reject(e, "a subscript takes at most one `...`");
    if (used > rank)
        reject(e, "too many indices for %s: there are %d", object_text(e->arena, tensor), used);
    return rank - used;
}

static Shape common_index_shape(Elaborator *e, Values indices) {
    Shape shape = {0};
    EACH (i, indices)
        if (!broadcast_with(e, &shape, &indices.items[i]->type.shape))
            reject(e, "indices of shapes %s and %s don't broadcast", shape_string(e->arena, &shape),
                   shape_string(e->arena, &indices.items[i]->type.shape));
    return shape;
}

/* Several index tensors go through their axes in step: the first brings their common axes to the
 * front, and the others are paired with those. The common axes then stand where the indexed ones
 * did, if those were neighbours. */
static Value *gather_together(Elaborator *e, Value *table, Axes axes, Values indices) {
    Builder *builder = &e->builder;
    Shape shape = common_index_shape(e, indices);
    check_rank(e, value_rank(table) - 1 + shape.rank);
    if (axes.count == 1) return build_gather(builder, table, indices.items[0], axes.items[0], 0);
    EACH (i, axes)
        table = build_move_axis(builder, table, axes.items[i], i);
    EACH (i, indices) {
        int paired = i ? shape.rank : 0;
        table = build_gather(builder, table, stretch(e, indices.items[i], shape), paired, paired);
    }
    if (LAST(axes) - axes.items[0] >= axes.count) return table;
    for (int axis = 0; axis < axes.items[0]; axis++)
        table = build_move_axis(builder, table, shape.rank + axis, axis);
    return table;
}

static Value *index_tensor(Elaborator *e, Value *tensor, Subscripts subscripts, int skipped) {
    Builder *builder = &e->builder;
    int axis = 0;
    Axes gathered = {0};
    Values indices = {0};
    EACH (i, subscripts) {
        const Subscript *subscript = &subscripts.items[i];
        const Size *extent = axis < value_rank(tensor) ? value_extent(tensor, axis) : NULL;
        point_at(e, subscript->span);
        switch (subscript->kind) {
        case SUBSCRIPT_ELLIPSIS: axis += skipped; break;
        case SUBSCRIPT_NEW_AXIS:
            check_rank(e, value_rank(tensor) + 1);
            tensor = build_reshape(builder, tensor,
                                   shape_insert(tensor->type.shape, axis++, constant_size(e, 1)));
            break;
        case SUBSCRIPT_POSITION:
            tensor =
                build_pick(builder, tensor, axis, resolve_position(e, subscript->start, extent));
            break;
        case SUBSCRIPT_SLICE: {
            Stride stride = resolve_slice(e, subscript, extent);
            int64_t step = size_at_most(stride.length, constant_size(e, 1)) ? 1 : stride.step;
            const Size *start = size_is(stride.length, 0) ? stride.length : stride.start;
            tensor = build_slice(builder, tensor, axis++, start, stride.length, step);
            break;
        }
        case SUBSCRIPT_TENSOR:
            PUSH(e->arena, indices, build_check_index(builder, subscript->indices, extent));
            axes_push(&gathered, axis++);
            break;
        }
    }
    return indices.count ? gather_together(e, tensor, gathered, indices) : tensor;
}

static bool is_mask(const Subscript *subscript) {
    return subscript->indices && subscript->indices->type.element == ELEMENT_BOOL;
}

const Object *evaluate_index(Elaborator *e, const Scope *scope, const Expression *expression) {
    const Object *object = evaluate(e, scope, expression->left);
    if (object->kind != OBJECT_LIST && !object_is_tensor(object))
        reject(e, "%s can't be indexed", object_describe(e->arena, object));
    Subscripts subscripts = evaluate_subscripts(e, scope, expression->items);
    point_at(e, expression->span);
    if (object->kind != OBJECT_LIST && subscripts.count == 1 && is_mask(subscripts.items))
        return call_object(
            e, scope_lookup(e->prelude, "masked_select"),
            (Arguments){.positional = OBJECTS(object, make_tensor(e, subscripts.items->indices))});
    EACH (i, subscripts)
        if (is_mask(&subscripts.items[i]))
            bail_out(&e->bailout, subscripts.items[i].span,
                     "a mask must be a tensor's only subscript");
    if (object->kind == OBJECT_LIST) return index_list(e, object->items, subscripts);
    int skipped = skipped_axes(e, object, subscripts);
    Values parts = tensors_in(e, object);
    EACH (i, parts)
        parts.items[i] = index_tensor(e, parts.items[i], subscripts, skipped);
    return with_tensors(e, object, parts);
}

Value *merge_at(Elaborator *e, ScalarOp merge, Value *table, Value *indices, const Object *updates,
                int axis) {
    Element element =
        common_element(e, OBJECTS(make_tensor(e, table), updates), "an update by index");
    if (element == ELEMENT_BOOL && merge != SCALAR_REPLACE) element = ELEMENT_I64;
    check_rank(e, value_rank(table) + value_rank(indices) - 1);
    Shape shape = shape_remove(table->type.shape, axis);
    for (int i = 0; i < value_rank(indices); i++)
        shape = shape_insert(shape, axis + i, value_extent(indices, i));
    check_shape(e, &shape);
    Value *addends = to_element(e, updates, element);
    if (!broadcasts_to(e, &addends->type.shape, &shape))
        reject(e, "these indices select %s, which the updates %s don't fit",
               shape_string(e->arena, &shape), type_text(e, addends));
    indices = build_check_index(&e->builder, expect_indices(e, indices), value_extent(table, axis));
    return build_scatter_by(&e->builder, merge, build_convert(&e->builder, table, element), indices,
                            stretch(e, addends, shape), axis, 0);
}

Value *take_along(Elaborator *e, Value *table, Value *indices, int axis) {
    Builder *builder = &e->builder;
    int last = value_rank(table) - 1;
    const Size *extent = value_extent(table, axis);
    Shape others = shape_remove(table->type.shape, axis);
    Shape own = value_rank(indices) == last + 1 ? shape_remove(indices->type.shape, axis) : others;
    if (value_rank(indices) != last + 1 || !broadcast_with(e, &others, &own))
        reject(e, "the indices %s must match %s on every axis but %d", type_text(e, indices),
               type_text(e, table), axis);
    indices = build_check_index(builder, expect_indices(e, indices), extent);
    indices = stretch(e, indices, shape_insert(others, axis, value_extent(indices, axis)));
    table = stretch(e, table, shape_insert(others, axis, extent));
    table = build_move_axis(builder, table, axis, last);
    indices = build_move_axis(builder, indices, axis, last);
    return build_move_axis(builder, build_gather(builder, table, indices, last, last), last, axis);
}
