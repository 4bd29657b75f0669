/* One constructor for each operation, which works out the result's type. */
#include "ir/tensor/build.h"

#include "support/integer.h"

#include <assert.h>

static Sizes *sizes_of(Builder *builder) {
    return &builder->module->sizes;
}

/* Builds an operation of one operand, whose result has the same element type and the given
 * shape. */
static Value *build_shaped(Builder *builder, OpKind kind, Attributes attributes, Value *operand,
                           Shape shape) {
    Op pattern = {kind, attributes, .operands = VALUES(operand)};
    return build_folded(builder, &pattern, (Type){operand->type.element, shape});
}

static Value *build_leaf(Builder *builder, OpKind kind, Attributes attributes, Type type) {
    return build_folded(builder, &(Op){.kind = kind, .attributes = attributes}, type);
}

static const Scalar *rounded_data(Builder *builder, const Type *type, const Scalar *data) {
    int64_t count = size_value(shape_count(sizes_of(builder), &type->shape));
    Scalar *rounded = NEW_ARRAY(builder->module->arena, Scalar, count + 1);
    for (int64_t i = 0; i < count; i++)
        rounded[i] = scalar_round(type->element, data[i]);
    return rounded;
}

Value *build_constant(Builder *builder, Type type, const Scalar *data) {
    if (builder->rounds_constants && element_is_float(type.element))
        data = rounded_data(builder, &type, data);
    return build_leaf(builder, OP_CONSTANT, (Attributes){.data = data}, type);
}

Value *build_splat(Builder *builder, Type type, Scalar value) {
    Value *scalar = build_constant(builder, (Type){.element = type.element}, &value);
    return build_broadcast(builder, scalar, type.shape, (Axes){0});
}

Value *build_number(Builder *builder, const Value *like, double number) {
    return build_splat(builder, like->type, scalar_from_double(like->type.element, number));
}

Value *build_parameter(Builder *builder, const Parameter *parameter) {
    return build_leaf(builder, OP_PARAMETER, (Attributes){.parameter = parameter}, parameter->type);
}

Value *build_size(Builder *builder, const Size *size) {
    return build_leaf(builder, OP_SIZE, (Attributes){.start = size},
                      (Type){.element = ELEMENT_I64});
}

Value *build_iota(Builder *builder, const Size *start, const Size *length) {
    return build_leaf(builder, OP_IOTA, (Attributes){.start = start},
                      (Type){ELEMENT_I64, {1, {length}}});
}

Value *build_elementwise(Builder *builder, ScalarOp op, Values operands, Element result) {
    EACH (i, operands)
        assert(shape_equal(&operands.items[i]->type.shape, &operands.items[0]->type.shape));
    Op pattern = {OP_ELEMENTWISE, {.scalar = op}, .operands = operands};
    return build_folded(builder, &pattern, (Type){result, operands.items[0]->type.shape});
}

Value *build_unary(Builder *builder, ScalarOp op, Value *operand) {
    return build_elementwise(builder, op, VALUES(operand), operand->type.element);
}

Value *build_binary(Builder *builder, ScalarOp op, Value *left, Value *right) {
    Element result = scalar_is_comparison(op) ? ELEMENT_BOOL : left->type.element;
    return build_elementwise(builder, op, VALUES(left, right), result);
}

Value *build_with_number(Builder *builder, ScalarOp op, Value *left, double right) {
    return build_binary(builder, op, left, build_number(builder, left, right));
}

Value *build_select(Builder *builder, Value *condition, Value *if_true, Value *if_false) {
    return build_elementwise(builder, SCALAR_SELECT, VALUES(condition, if_true, if_false),
                             if_true->type.element);
}

Value *build_convert(Builder *builder, Value *operand, Element element) {
    return build_elementwise(builder, SCALAR_CONVERT, VALUES(operand), element);
}

Element external_element(char letter) {
    switch (letter) {
    case 'f': return ELEMENT_F32;
    case 'd': return ELEMENT_F64;
    case 'l': return ELEMENT_I64;
    case 'b': return ELEMENT_BOOL;
    default: return ELEMENT_I32;
    }
}

Value *build_external(Builder *builder, const External *external, Values operands) {
    Type type = {.element = external_element(external->signature[0])};
    if (operands.count) type.shape = operands.items[0]->type.shape;
    return build_folded(builder, &(Op){OP_EXTERNAL, {.external = external}, .operands = operands},
                        type);
}

Value *build_contraction(Builder *builder, Value *left, Value *right, Attributes attributes) {
    Type type = {left->type.element, {.rank = attributes.axes.count}};
    EACH (i, attributes.axes) {
        int axis = axes_find(&attributes.left, attributes.axes.items[i]);
        type.shape.extents[i] =
            axis >= 0 ? value_extent(left, axis)
                      : value_extent(right, axes_find(&attributes.right, attributes.axes.items[i]));
    }
    return build_folded(builder, &(Op){OP_CONTRACT, attributes, .operands = VALUES(left, right)},
                        type);
}

Value *build_contract(Builder *builder, Value *left, Axes left_labels, Value *right,
                      Axes right_labels, Axes result_labels) {
    return build_contraction(
        builder, left, right,
        (Attributes){.left = left_labels, .right = right_labels, .axes = result_labels});
}

Value *build_reduce(Builder *builder, ScalarOp combiner, Value *operand, Axes axes) {
    Shape shape = operand->type.shape;
    for (int i = axes.count - 1; i >= 0; i--)
        shape = shape_remove(shape, axes.items[i]);
    return build_shaped(builder, OP_REDUCE, (Attributes){.scalar = combiner, .axes = axes}, operand,
                        shape);
}

Value *build_threshold(Builder *builder, Values operands, int axis, Block *function) {
    Op pattern = {
        OP_THRESHOLD, {.axes = axes_range(axis, 1)}, .operands = operands, .regions = {function}};
    Type type = {ELEMENT_F32, shape_remove(operands.items[0]->type.shape, axis)};
    return op_result(build_op(builder, &pattern, &type, 1));
}

Value *build_reshape(Builder *builder, Value *operand, Shape shape) {
    return build_shaped(builder, OP_RESHAPE, (Attributes){0}, operand, shape);
}

Value *build_transpose(Builder *builder, Value *operand, Axes permutation) {
    Shape shape = {.rank = permutation.count};
    EACH (i, permutation)
        shape.extents[i] = value_extent(operand, permutation.items[i]);
    return build_shaped(builder, OP_TRANSPOSE, (Attributes){.axes = permutation}, operand, shape);
}

Value *build_move_axis(Builder *builder, Value *operand, int from, int to) {
    Axes permutation = {0};
    for (int axis = 0, next = 0; axis < value_rank(operand); axis++) {
        if (next == from) next++;
        axes_push(&permutation, axis == to ? from : next++);
    }
    return build_transpose(builder, operand, permutation);
}

Value *build_broadcast(Builder *builder, Value *operand, Shape shape, Axes axes) {
    return build_shaped(builder, OP_BROADCAST, (Attributes){.axes = axes}, operand, shape);
}

Value *build_broadcast_to(Builder *builder, Value *operand, Shape shape) {
    Shape kept = {0};
    Axes axes = {0};
    for (int axis = 0; axis < value_rank(operand); axis++) {
        int target = axis + shape.rank - value_rank(operand);
        if (value_extent(operand, axis) != shape.extents[target]) continue;
        kept.extents[kept.rank++] = shape.extents[target];
        axes_push(&axes, target);
    }
    return build_broadcast(builder, build_reshape(builder, operand, kept), shape, axes);
}

Value *build_repeat(Builder *builder, Value *operand, int axis, const Size *extent) {
    Axes axes = {0};
    for (int i = 0; i < value_rank(operand); i++)
        axes_push(&axes, i + (i >= axis));
    return build_broadcast(builder, operand, shape_insert(operand->type.shape, axis, extent), axes);
}

Value *build_slice(Builder *builder, Value *operand, int axis, const Size *start,
                   const Size *length, int64_t step) {
    return build_shaped(builder, OP_SLICE, (Attributes){.axis = axis, .start = start, .step = step},
                        operand, shape_with(operand->type.shape, axis, length));
}

Value *build_pick(Builder *builder, Value *operand, int axis, const Size *position) {
    const Size *one = size_constant(sizes_of(builder), 1);
    return build_reshape(builder, build_slice(builder, operand, axis, position, one, 1),
                         shape_remove(operand->type.shape, axis));
}

Value *build_reverse(Builder *builder, Value *operand, int axis) {
    const Size *extent = value_extent(operand, axis);
    return build_slice(builder, operand, axis, size_offset(extent, -1), extent, -1);
}

Value *build_extend(Builder *builder, Value *operand, int axis, const Size *length) {
    return build_shaped(builder, OP_EXTEND, (Attributes){.axis = axis}, operand,
                        shape_with(operand->type.shape, axis, length));
}

Value *build_window(Builder *builder, Value *operand, int axis, const Size *length, int64_t width,
                    int64_t step, int64_t dilation) {
    Shape shape = shape_insert(shape_with(operand->type.shape, axis, length), axis + 1,
                               size_constant(sizes_of(builder), width));
    return build_shaped(builder, OP_WINDOW,
                        (Attributes){.axis = axis, .step = step, .dilation = dilation}, operand,
                        shape);
}

Value *build_concat(Builder *builder, Values operands, int axis) {
    Type type = operands.items[0]->type;
    for (int i = 1; i < operands.count; i++)
        type.shape.extents[axis] =
            size_add(type.shape.extents[axis], value_extent(operands.items[i], axis));
    return build_folded(builder, &(Op){OP_CONCAT, {.axis = axis}, .operands = operands}, type);
}

Value *build_concat_pair(Builder *builder, Value *first, Value *second, int axis) {
    return build_concat(builder, VALUES(first, second), axis);
}

Value *build_pad(Builder *builder, Value *operand, int axis, const Size *before, const Size *after,
                 Scalar fill) {
    Type type = operand->type;
    Value *head =
        build_splat(builder, (Type){type.element, shape_with(type.shape, axis, before)}, fill);
    Value *tail =
        build_splat(builder, (Type){type.element, shape_with(type.shape, axis, after)}, fill);
    return build_concat(builder, VALUES(head, operand, tail), axis);
}

Value *build_store(Builder *builder, Value *operand) {
    return build_shaped(builder, OP_STORE, (Attributes){0}, operand, operand->type.shape);
}

Value *build_gather(Builder *builder, Value *table, Value *indices, int axis, int paired_count) {
    Type type = {table->type.element, shape_remove(table->type.shape, axis)};
    for (int i = value_rank(indices) - 1; i >= paired_count; i--)
        type.shape = shape_insert(type.shape, axis, value_extent(indices, i));
    Op pattern = {
        OP_GATHER, {.axis = axis, .count = paired_count}, .operands = VALUES(table, indices)};
    return build_folded(builder, &pattern, type);
}

Value *build_scatter(Builder *builder, Value *base, Value *indices, Value *updates, int axis,
                     int paired_count) {
    return build_scatter_by(builder, SCALAR_ADD, base, indices, updates, axis, paired_count);
}

Value *build_scatter_by(Builder *builder, ScalarOp merge, Value *base, Value *indices,
                        Value *updates, int axis, int paired_count) {
    Op pattern = {OP_SCATTER,
                  {.scalar = merge, .axis = axis, .count = paired_count},
                  .operands = VALUES(base, indices, updates)};
    return build_folded(builder, &pattern, base->type);
}

Value *build_update(Builder *builder, ScalarOp merge, Value *base, Value *piece, int axis,
                    const Size *start) {
    Op pattern = {OP_UPDATE,
                  {.scalar = merge, .axis = axis, .start = start},
                  .operands = VALUES(base, piece)};
    return build_folded(builder, &pattern, base->type);
}

Value *build_append(Builder *builder, Value *base, Value *piece, int axis, const Size *start) {
    Op pattern = {OP_APPEND, {.axis = axis, .start = start}, .operands = VALUES(base, piece)};
    return build_folded(builder, &pattern, base->type);
}

Value *build_sort(Builder *builder, Value *operand, int axis) {
    return build_folded(builder, &(Op){OP_SORT, {.axis = axis}, .operands = VALUES(operand)},
                        (Type){ELEMENT_I64, operand->type.shape});
}

Shape spectrum_shape(Shape signal, int axis) {
    const Size *length = signal.extents[axis + 1], *two = size_constant(length->owner, 2);
    if (signal.extents[axis] == two) return signal;
    return shape_with(shape_with(signal, axis, two), axis + 1,
                      size_offset(size_floordiv(length, two), 1));
}

Value *build_fourier(Builder *builder, Value *signal, int axis) {
    return build_shaped(builder, OP_FOURIER, (Attributes){.axis = axis}, signal,
                        spectrum_shape(signal->type.shape, axis));
}

Value *build_fourier_transposed(Builder *builder, Value *spectrum, int axis, Shape signal) {
    return build_shaped(builder, OP_FOURIER, (Attributes){.axis = axis, .reverse = true}, spectrum,
                        signal);
}

Value *build_check_index(Builder *builder, Value *indices, const Size *length) {
    return build_shaped(builder, OP_CHECK_INDEX, (Attributes){.length = length}, indices,
                        indices->type.shape);
}

Value *build_ensure(Builder *builder, Value *value, Value *conditions, const char *text) {
    conditions = build_broadcast_to(builder, conditions, value->type.shape);
    return build_folded(builder,
                        &(Op){OP_ENSURE, {.text = text}, .operands = VALUES(value, conditions)},
                        value->type);
}

Values build_loop(Builder *builder, OpKind kind, Attributes attributes, Values operands,
                  Block *body) {
    int carries = attributes.count;
    int count = kind == OP_SCAN ? 2 * carries : body->results.count;
    Type *types = NEW_ARRAY(builder->module->arena, Type, count);
    Op pattern = {kind, attributes, .operands = operands, .regions = {body}};
    for (int i = 0; i < count; i++) {
        types[i] = body->results.items[i % body->results.count]->type;
        if (i < carries) continue;
        int axis = kind == OP_TILE ? tile_output_axis(&pattern, i) : -1;
        types[i].shape = axis < 0 ? shape_insert(types[i].shape, 0, loop_stack_height(&pattern, i))
                                  : shape_with(types[i].shape, axis, attributes.length);
    }
    return build_op(builder, &pattern, types, count)->results;
}

Attributes tile_attributes(const Size *length, const Size *piece, const char *name) {
    const Size *start = size_variable(length->owner, name, (Range){0, length->range.most});
    return (Attributes){.start = start, .length = length, .piece = piece};
}

const Size *tile_taken(const Attributes *tile) {
    if (size_is_constant(tile->piece) && size_is(size_modulo(tile->length, tile->piece), 0))
        return tile->piece;
    return size_bounded(size_min(tile->piece, size_subtract(tile->length, tile->start)),
                        size_min(tile->piece, tile->length));
}

Value *build_carries_before(Builder *builder, Value *after, Value *first, bool reverse) {
    first = build_repeat(builder, first, 0, size_constant(sizes_of(builder), 1));
    Value *all = build_concat_pair(builder, reverse ? after : first, reverse ? first : after, 0);
    return build_slice(builder, all, 0, size_constant(sizes_of(builder), reverse),
                       value_extent(after, 0), 1);
}

/* An operation whose results have the types of `models`. */
static Values build_typed_like(Builder *builder, const Op *pattern, Values models) {
    Type *types = NEW_ARRAY(builder->module->arena, Type, models.count);
    EACH (i, models)
        types[i] = models.items[i]->type;
    return build_op(builder, pattern, types, models.count)->results;
}

Values build_if(Builder *builder, Value *condition, Block *if_true, Block *if_false) {
    Op pattern = {OP_IF, .operands = VALUES(condition), .regions = {if_true, if_false}};
    return build_typed_like(builder, &pattern, if_true->results);
}

Bind bind_begin(Builder *builder, Value *count, const Size *most, const char *name) {
    const Size *variable =
        size_variable(sizes_of(builder), name, (Range){0, larger(most->range.most, 0)});
    block_begin(builder);
    return (Bind){count, variable, most, size_bounded(variable, most)};
}

Values bind_end(Builder *builder, Bind bind, Values results) {
    return build_bind(builder, bind, block_end(builder, results));
}

Values build_bind(Builder *builder, Bind bind, Block *region) {
    Op pattern = {OP_BIND,
                  {.start = bind.variable, .length = bind.most},
                  .operands = VALUES(bind.count),
                  .regions = {region}};
    return build_typed_like(builder, &pattern, region->results);
}

Values with_share(Values results, Share share) {
    results.items[0]->op->attributes.share = share;
    return results;
}

Value *build_stop_gradient(Builder *builder, Value *operand) {
    return build_shaped(builder, OP_STOP_GRADIENT, (Attributes){0}, operand, operand->type.shape);
}

Values build_custom_gradient(Builder *builder, Values operands, Block *forward, Block *backward) {
    Op pattern = {OP_CUSTOM_GRADIENT, .operands = operands, .regions = {forward, backward}};
    return build_typed_like(builder, &pattern, forward->results);
}

Values build_attempt(Builder *builder, Block *fast, Block *exact) {
    return build_typed_like(builder, &(Op){OP_ATTEMPT, .regions = {fast, exact}}, fast->results);
}

Values build_grad(Builder *builder, Values inputs, Block *function, Values cotangents) {
    Op pattern = {OP_GRAD, .operands = values_part(inputs, 0, inputs.count), .regions = {function}};
    values_append(builder->module->arena, &pattern.operands, cotangents);
    Values models = values_part(function->results, 0, function->results.count);
    values_append(builder->module->arena, &models, inputs);
    return build_typed_like(builder, &pattern, models);
}
