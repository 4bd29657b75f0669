/* The typing rule of each kind of operation. Most work out the type that the result must have. */
#include "ir/tensor/verify_op.h"

#include "ir/tensor/build.h"
#include "ir/tensor/syntax.h"

#include <string.h>

typedef struct Check {
    const Function *function;
    const Op *op;
    const Attributes *attributes;
    Error *error;
} Check;

static bool require(const Check *check, bool holds, const char *rule) {
    return holds || fail(check->error, check->op->span, "%s: %s", op_name(check->op), rule);
}

static bool expect(const Check *check, const char *what, const Value *value, Type expected) {
    Arena *arena = check->error->arena;
    return type_equal(&value->type, &expected) ||
           fail(check->error, check->op->span, "%s: %s is %s, but must be %s", op_name(check->op),
                what, type_string(arena, &value->type), type_string(arena, &expected));
}

bool type_holds_pairs(const Type *type) {
    int rank = type->shape.rank;
    return type->element == ELEMENT_F32 && rank && size_is(type->shape.extents[rank - 1], 2);
}

static Type operand_type(const Check *check, int index) {
    return op_operand(check->op, index)->type;
}

static Type result_type(const Check *check) {
    return op_result(check->op)->type;
}

static bool expect_result(const Check *check, Element element, Shape shape) {
    return expect(check, "the result", op_result(check->op), (Type){element, shape});
}

static bool takes(const Check *check, unsigned elements, Element element) {
    return (elements >> element & 1) ||
           fail(check->error, check->op->span, "%s: %s operands are not allowed",
                op_name(check->op), element_name(element));
}

static bool has_axis(const Check *check, Type type, int axis) {
    return (axis >= 0 && axis < type.shape.rank) ||
           fail(check->error, check->op->span, "%s: %s has no axis %d", op_name(check->op),
                type_string(check->error->arena, &type), axis);
}

static bool has_axes(const Check *check, Type type, const Axes *axes) {
    for (int i = 0; i < axes->count; i++)
        if (!has_axis(check, type, axes->items[i])) return false;
    return true;
}

static bool is_ascending(const Axes *axes) {
    for (int i = 1; i < axes->count; i++)
        if (axes->items[i - 1] >= axes->items[i]) return false;
    return true;
}

static bool is_distinct(const Axes *axes) {
    for (int i = 0; i < axes->count; i++)
        if (axes_find(axes, axes->items[i]) != i) return false;
    return true;
}

static bool is_positive(const Size *size) {
    return size->range.least > 0;
}

static bool check_data(const Check *check) {
    int64_t count = op_data_count(check->op);
    if (!check->attributes->data) return require(check, !count, "its data is missing");
    for (int64_t i = 0; i < count; i++) {
        Element element = op_data_element(check->op, i);
        Scalar number = check->attributes->data[i];
        bool fits = element_is_float(element) ||
                    scalar_convert(ELEMENT_I64, element, number).integer == number.integer;
        if (!require(check, fits, "a number doesn't fit its type")) return false;
    }
    return true;
}

static bool check_constant(const Check *check) {
    Type type = result_type(check);
    return require(check, shape_is_static(&type.shape), "the shape must be static") &&
           check_data(check);
}

static bool check_iota(const Check *check) {
    Shape shape = result_type(check).shape;
    return require(check, shape.rank == 1, "the result must be a vector") &&
           expect_result(check, ELEMENT_I64, shape);
}

static bool check_elementwise(const Check *check) {
    ScalarOp scalar = check->attributes->scalar;
    const ScalarInfo *info = scalar_info(scalar);
    if (!require(check, check->op->operands.count == info->arity, "wrong number of operands"))
        return false;
    Type type = operand_type(check, info->arity - 1);
    for (int i = 0; i < info->arity; i++) {
        Element element = scalar == SCALAR_SELECT && i == 0 ? ELEMENT_BOOL : type.element;
        if (!expect(check, "an operand", op_operand(check->op, i), (Type){element, type.shape}))
            return false;
    }
    Element result = scalar == SCALAR_CONVERT       ? result_type(check).element
                     : scalar_is_comparison(scalar) ? ELEMENT_BOOL
                                                    : type.element;
    return takes(check, info->takes, type.element) && expect_result(check, result, type.shape);
}

static bool check_external(const Check *check) {
    const External *external = check->attributes->external;
    const char *signature = external->signature;
    if (!require(check,
                 strlen(signature) == (size_t)external->arity + 1 &&
                     strspn(signature, "fdilbcCsS") == strlen(signature),
                 "the signature needs a letter of fdilbcCsS for the result and each argument") ||
        !require(check, check->op->operands.count == external->arity, "wrong number of operands"))
        return false;
    Shape shape = result_type(check).shape;
    EACH (i, check->op->operands) {
        Type type = {external_element(signature[i + 1]), shape};
        if (!expect(check, "an operand", op_operand(check->op, i), type)) return false;
    }
    return expect_result(check, external_element(signature[0]), shape);
}

/* Gives the right operand the extent that it would have with a word for each of the left's. */
static bool check_packing(const Check *check, Type *right) {
    const Attributes *attributes = check->attributes;
    if (!attributes->packing) return require(check, !attributes->count, "a count needs a packing");
    Shape summed = summed_shape(check->op);
    if (!require(check, right->element == ELEMENT_I32 && !attributes->skips_zeros,
                 "a packing is of i32 words, none of which is skipped") ||
        !require(check, summed.rank && size_is_constant(summed.extents[summed.rank - 1]),
                 "a packing needs a fixed number of words to sum over") ||
        !require(check,
                 attributes->count >= 0 &&
                     (!attributes->count ||
                      size_value(summed.extents[summed.rank - 1]) % attributes->count == 0),
                 "the count must divide the number of words"))
        return false;
    int axis = axes_find(&attributes->right, last_summed_label(check->op));
    if (axis >= 0 && packing_has_nibbles(attributes->packing))
        right->shape.extents[axis] = size_scale(right->shape.extents[axis], 2);
    return true;
}

static bool check_contract(const Check *check) {
    const Axes *labels[3] = {&check->attributes->left, &check->attributes->right,
                             &check->attributes->axes};
    Type types[3] = {operand_type(check, 0), operand_type(check, 1), result_type(check)};
    for (int side = 0; side < 3; side++)
        if (!require(check, labels[side]->count == types[side].shape.rank,
                     "each axis needs one label") ||
            !require(check, is_distinct(labels[side]), "a list repeats a label") ||
            !require(check, types[side].element == types[0].element, "the element types differ"))
            return false;
    if (!check_packing(check, &types[1])) return false;
    for (int side = 0; side < 3; side++) {
        for (int axis = 0; axis < labels[side]->count; axis++) {
            int list_count = 0;
            for (int other = 0; other < 3; other++) {
                int found = axes_find(labels[other], labels[side]->items[axis]);
                if (found < 0) continue;
                list_count++;
                if (!require(check,
                             types[other].shape.extents[found] == types[side].shape.extents[axis],
                             "axes with the same label have different extents"))
                    return false;
            }
            if (!require(check, list_count >= 2, "a label is in only one list")) return false;
        }
    }
    return takes(check, TAKES_NUMBER, types[0].element);
}

static bool check_reduce(const Check *check) {
    ScalarOp combiner = check->attributes->scalar;
    const Axes *axes = &check->attributes->axes;
    Type type = operand_type(check, 0);
    if (!require(check, scalar_is_combiner(combiner), "that operation can't combine") ||
        !takes(check, scalar_info(combiner)->takes, type.element) || !has_axes(check, type, axes) ||
        !require(check, is_ascending(axes), "the axes must ascend"))
        return false;
    for (int i = axes->count - 1; i >= 0; i--)
        type.shape = shape_remove(type.shape, axes->items[i]);
    return expect_result(check, type.element, type.shape);
}

/* Whether a threshold's region computes only on scalars. Until the grad pass has run, the region
 * may also hold that pass's operations. */
static bool is_scalar_function(const Check *check, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        bool is_scalar =
            op->kind == OP_CONSTANT || op->kind == OP_ELEMENTWISE || op->kind >= OP_STOP_GRADIENT;
        EACH (j, op->results) {
            const Type *type = &op->results.items[j]->type;
            is_scalar &= !type->shape.rank && !(TAKES_INTEGER >> type->element & 1);
        }
        if (!is_scalar) return false;
    }
    return !block_captures(check->error->arena, block).count;
}

static bool check_threshold(const Check *check) {
    const Op *op = check->op;
    const Block *function = op->regions[0];
    const Axes *axes = &check->attributes->axes;
    if (!require(check, op->operands.count > 0 && axes->count == 1,
                 "it needs scores and one axis") ||
        !require(check,
                 function->arguments.count == op->operands.count && function->results.count == 2 &&
                     op->results.count == 1,
                 "the region takes each operand, and gives a value and a slope") ||
        !require(check, is_scalar_function(check, function),
                 "the region is arithmetic on its own scalars") ||
        !has_axes(check, operand_type(check, 0), axes))
        return false;
    Type scores = {ELEMENT_F32, operand_type(check, 0).shape}, scalar = {.element = ELEMENT_F32};
    EACH (i, op->operands)
        if (!expect(check, "an operand", op_operand(op, i), scores) ||
            !expect(check, "an argument", function->arguments.items[i], scalar))
            return false;
    return expect(check, "the value", function->results.items[0], scalar) &&
           expect(check, "the slope", function->results.items[1], scalar) &&
           expect_result(check, ELEMENT_F32, shape_remove(scores.shape, axes->items[0]));
}

static bool has_only_variables(const Size *size) {
    for (int i = 0; i < size->count; i++)
        for (int j = 0; j < size->terms[i].degree; j++)
            if (size->terms[i].factors[j]->kind != ATOM_VARIABLE) return false;
    return true;
}

static const Size *element_count(const Shape *shape, const Shape *other) {
    return shape_count((shape->rank ? shape : other)->extents[0]->owner, shape);
}

/* Element counts that are written differently may still be equal, by a requirement or by arithmetic
 * that sizes can't prove. The interpreter checks those at run time. */
static bool check_reshape(const Check *check) {
    Type from = operand_type(check, 0), to = result_type(check);
    if (!expect_result(check, from.element, to.shape)) return false;
    if (!from.shape.rank && !to.shape.rank) return true;
    const Size *gap =
        size_subtract(element_count(&from.shape, &to.shape), element_count(&to.shape, &from.shape));
    bool may_close = gap->range.least <= 0 && gap->range.most >= 0 &&
                     (check->function->requirements.count || !has_only_variables(gap));
    return require(check, size_is(gap, 0) || may_close, "the number of elements changes");
}

static bool check_transpose(const Check *check) {
    const Axes *axes = &check->attributes->axes;
    Type type = operand_type(check, 0);
    if (!has_axes(check, type, axes) ||
        !require(check, axes->count == type.shape.rank && is_distinct(axes),
                 "the axes must be a permutation"))
        return false;
    Shape shape = type.shape;
    for (int i = 0; i < axes->count; i++)
        shape.extents[i] = type.shape.extents[axes->items[i]];
    return expect_result(check, type.element, shape);
}

static bool check_broadcast(const Check *check) {
    const Axes *axes = &check->attributes->axes;
    Type from = operand_type(check, 0), to = result_type(check);
    if (!has_axes(check, to, axes) ||
        !require(check, axes->count == from.shape.rank && is_ascending(axes),
                 "each operand axis needs a place, in ascending order"))
        return false;
    for (int i = 0; i < axes->count; i++)
        to.shape.extents[axes->items[i]] = from.shape.extents[i];
    return expect_result(check, from.element, to.shape);
}

/* Checks that the result has the operand's type, except for its extent along `axis`. */
static bool check_resized(const Check *check, Type result) {
    int axis = check->attributes->axis;
    Type type = operand_type(check, 0);
    return has_axis(check, type, axis) && has_axis(check, result, axis) &&
           expect(check, "the operand", op_operand(check->op, 0),
                  (Type){result.element, shape_with(result.shape, axis, type.shape.extents[axis])});
}

static bool check_reads(const Check *check, const Size *position) {
    const Size *extent = value_extent(op_operand(check->op, 0), check->attributes->axis);
    return require(check, position->range.most >= 0 && !size_at_most(extent, position),
                   "it reads outside its operand");
}

static bool check_slice(const Check *check) {
    const Attributes *slice = check->attributes;
    if (!check_resized(check, result_type(check)) ||
        !require(check, slice->step != 0, "the step must not be 0"))
        return false;
    const Size *length = value_extent(op_result(check->op), slice->axis);
    const Size *last = size_add(slice->start, size_scale(size_offset(length, -1), slice->step));
    return !is_positive(length) || (check_reads(check, slice->start) && check_reads(check, last));
}

static bool check_extend(const Check *check) {
    if (!check_resized(check, result_type(check))) return false;
    const Size *length = value_extent(op_result(check->op), check->attributes->axis);
    return !is_positive(length) || check_reads(check, size_constant(length->owner, 0));
}

static bool check_window(const Check *check) {
    const Attributes *window = check->attributes;
    Type type = result_type(check);
    if (!has_axis(check, type, window->axis) || !has_axis(check, type, window->axis + 1))
        return false;
    const Size *length = type.shape.extents[window->axis];
    const Size *width = type.shape.extents[window->axis + 1];
    type.shape = shape_remove(type.shape, window->axis + 1);
    if (!check_resized(check, type) ||
        !require(check, size_is_constant(width), "the width must be static") ||
        !require(check, window->step > 0 && window->dilation > 0,
                 "the step and the dilation must be positive"))
        return false;
    const Size *last = size_add(size_scale(size_offset(length, -1), window->step),
                                size_scale(size_offset(width, -1), window->dilation));
    return !is_positive(length) || !is_positive(width) || check_reads(check, last);
}

static bool check_concat(const Check *check) {
    int axis = check->attributes->axis;
    Type type = result_type(check);
    if (!require(check, check->op->operands.count > 0, "it needs an operand") ||
        !has_axis(check, type, axis))
        return false;
    const Size *total = size_constant(type.shape.extents[axis]->owner, 0);
    EACH (i, check->op->operands) {
        const Value *part = op_operand(check->op, i);
        if (!has_axis(check, part->type, axis)) return false;
        Shape shape = shape_with(type.shape, axis, value_extent(part, axis));
        if (!expect(check, "an operand", part, (Type){type.element, shape})) return false;
        total = size_add(total, value_extent(part, axis));
    }
    return expect_result(check, type.element, shape_with(type.shape, axis, total));
}

/* `picked` is a gather's result, or a scatter's updates. */
static bool check_picks(const Check *check, const char *what, const Value *picked) {
    int axis = check->attributes->axis, paired = check->attributes->count;
    Type table = operand_type(check, 0), indices = operand_type(check, 1);
    if (!has_axis(check, table, axis) ||
        !require(check, TAKES_INTEGER >> indices.element & 1, "the indices must be integers") ||
        !require(check, paired >= 0 && paired <= axis && paired <= indices.shape.rank,
                 "too many axes are paired") ||
        !require(check, table.shape.rank - 1 + indices.shape.rank - paired <= MAX_RANK,
                 "the result has too many axes"))
        return false;
    for (int i = 0; i < paired; i++)
        if (!require(check, table.shape.extents[i] == indices.shape.extents[i],
                     "paired axes have different extents"))
            return false;
    Shape shape = shape_remove(table.shape, axis);
    for (int i = paired; i < indices.shape.rank; i++)
        shape = shape_insert(shape, axis + i - paired, indices.shape.extents[i]);
    return expect(check, what, picked, (Type){table.element, shape});
}

static bool check_unchanged(const Check *check) {
    return expect(check, "the result", op_result(check->op), operand_type(check, 0));
}

static bool check_merge(const Check *check) {
    ScalarOp merge = check->attributes->scalar;
    return merge == SCALAR_REPLACE ||
           (require(check, scalar_is_combiner(merge), "that operation can't merge") &&
            takes(check, scalar_info(merge)->takes, operand_type(check, 0).element));
}

static bool check_scatter(const Check *check) {
    return check_merge(check) &&
           check_picks(check, "the third operand", op_operand(check->op, 2)) &&
           check_unchanged(check);
}

static bool check_update(const Check *check) {
    const Attributes *update = check->attributes;
    if ((check->op->kind == OP_UPDATE && !check_merge(check)) ||
        !check_resized(check, operand_type(check, 1)) || !check_unchanged(check))
        return false;
    const Size *length = value_extent(op_operand(check->op, 1), update->axis);
    return !is_positive(length) ||
           (check_reads(check, update->start) &&
            check_reads(check, size_offset(size_add(update->start, length), -1)));
}

static bool check_ensure(const Check *check) {
    return expect(check, "the condition", op_operand(check->op, 1),
                  (Type){ELEMENT_BOOL, operand_type(check, 0).shape}) &&
           check_unchanged(check);
}

static bool check_print(const Check *check) {
    EACH (i, check->attributes->axes) {
        int position = check->attributes->axes.items[i];
        bool is_operand = position >= 0 && position < check->op->operands.count;
        if (!require(check, is_operand && type_holds_pairs(&op_operand(check->op, position)->type),
                     COMPLEX_RULE))
            return false;
    }
    return expect_result(check, ELEMENT_BOOL, (Shape){0});
}

static bool check_sort(const Check *check) {
    Type type = operand_type(check, 0);
    return takes(check, TAKES_NUMBER, type.element) &&
           has_axis(check, type, check->attributes->axis) &&
           expect_result(check, ELEMENT_I64, type.shape);
}

static bool check_fourier(const Check *check) {
    if (!require(check, check->op->operands.count > 0, "it needs an operand")) return false;
    int axis = check->attributes->axis;
    Shape signal = fourier_signal(check->op)->type.shape;
    Type type = {ELEMENT_F32, signal};
    if (!has_axis(check, type, axis) || !has_axis(check, type, axis + 1) ||
        !require(check, size_is(signal.extents[axis], 1) || size_is(signal.extents[axis], 2),
                 "a signal has one part or two"))
        return false;
    Type spectrum = {ELEMENT_F32, spectrum_shape(signal, axis)};
    bool reverse = check->attributes->reverse;
    Type weights = {ELEMENT_F32, {1, {(reverse ? spectrum : type).shape.extents[axis + 1]}}};
    if (check->op->operands.count > 1 &&
        !expect(check, "the weights", op_operand(check->op, 1), weights))
        return false;
    return expect(check, "the operand", op_operand(check->op, 0), reverse ? spectrum : type) &&
           expect(check, "the result", op_result(check->op), reverse ? type : spectrum);
}

/* Checks the rules that all loops share. The loop must have `result_count` results. */
static bool check_carries(const Check *check, int result_count) {
    const Op *op = check->op;
    const Block *body = op->regions[0];
    int count = check->attributes->count;
    if (!require(check, count >= 0 && count <= op->operands.count && count <= body->results.count,
                 "each carry needs an initial and a next value") ||
        !require(check, op->attributes.form != LOOP_FORM_PARALLEL || !count,
                 "a parallel loop has no carries") ||
        !require(check, body->arguments.count == op->operands.count,
                 "the region needs an argument for each operand") ||
        !require(check, op->results.count == result_count, "wrong number of results") ||
        !require(check, check->attributes->length->range.most >= 0, "the length is negative"))
        return false;
    for (int i = 0; i < count; i++) {
        Type type = operand_type(check, i);
        if (!expect(check, "a carry", body->arguments.items[i], type) ||
            !expect(check, "a next carry", body->results.items[i], type) ||
            !expect(check, "a last carry", op->results.items[i], type))
            return false;
    }
    return true;
}

static bool expect_stack(const Check *check, const char *what, const Value *stack,
                         const Value *step) {
    Type type = step->type;
    if (!require(check, type.shape.rank < MAX_RANK, "a step has too many axes")) return false;
    type.shape = shape_insert(type.shape, 0,
                              stack->op == check->op ? loop_stack_height(check->op, stack->position)
                                                     : check->attributes->length);
    return expect(check, what, stack, type);
}

static bool check_sequences(const Check *check) {
    const Op *op = check->op;
    for (int i = check->attributes->count; i < op->operands.count; i++)
        if (!expect_stack(check, "a sequence", op_operand(op, i),
                          op->regions[0]->arguments.items[i]))
            return false;
    return true;
}

static bool check_recur(const Check *check) {
    const Op *op = check->op;
    const Block *body = op->regions[0];
    if (!check_carries(check, body->results.count) || !check_sequences(check)) return false;
    for (int i = check->attributes->count; i < op->results.count; i++)
        if (!expect_stack(check, "an output", op->results.items[i], body->results.items[i]))
            return false;
    return true;
}

static bool check_scan(const Check *check) {
    const Op *op = check->op;
    const Block *body = op->regions[0];
    int count = check->attributes->count;
    if (!require(check, body->results.count == count && op->operands.count == 2 * count,
                 "each part needs a carry, a sequence and a next value") ||
        !check_carries(check, 2 * count) || !check_sequences(check))
        return false;
    for (int i = 0; i < count; i++)
        if (!expect(check, "a step", body->arguments.items[count + i], operand_type(check, i)) ||
            !expect_stack(check, "an output", op->results.items[count + i], body->results.items[i]))
            return false;
    return check_data(check);
}

static bool check_tile(const Check *check) {
    const Op *op = check->op;
    const Attributes *tile = check->attributes;
    const Block *body = op->regions[0];
    if (!require(check, op->operands.count == tile->count, "each operand must be a carry") ||
        !check_carries(check, body->results.count) ||
        !require(check, tile->piece->range.most > 0, "the piece must be positive") ||
        !require(check, tile->axes.count <= op->results.count - tile->count,
                 "each axis needs an output"))
        return false;
    for (int i = tile->count; i < op->results.count; i++) {
        int axis = tile_output_axis(op, i);
        const Value *whole = op->results.items[i];
        if (i - tile->count >= tile->axes.count) {
            if (!expect_stack(check, "an output", whole, body->results.items[i])) return false;
            continue;
        }
        Type piece = body->results.items[i]->type;
        if (!has_axis(check, piece, axis) || !has_axis(check, whole->type, axis)) return false;
        piece.shape = shape_with(piece.shape, axis, value_extent(whole, axis));
        if (!expect(check, "an output", whole, piece)) return false;
    }
    return true;
}

static bool check_while(const Check *check) {
    int count = check->attributes->count;
    return require(check,
                   count > 0 && check->op->operands.count == count &&
                       check->op->regions[0]->results.count == count,
                   "it has carries and nothing else") &&
           check_carries(check, count) &&
           expect(check, "the first carry", op_operand(check->op, 0),
                  (Type){.element = ELEMENT_BOOL});
}

static bool check_if(const Check *check) {
    const Op *op = check->op;
    if (!expect(check, "the condition", op_operand(op, 0), (Type){.element = ELEMENT_BOOL}))
        return false;
    for (int side = 0; side < 2; side++) {
        const Block *branch = op->regions[side];
        if (!require(check, !branch->arguments.count, "a branch takes no arguments") ||
            !require(check, branch->results.count == op->results.count, "wrong number of results"))
            return false;
        EACH (i, op->results)
            if (!expect(check, "a branch's result", branch->results.items[i],
                        op->results.items[i]->type))
                return false;
    }
    return true;
}

/* Checks that the values have the types of those in the lists, one list after another. */
static bool expect_like(const Check *check, const char *what, Values values, const Values *lists,
                        int list_count) {
    Values models = {0};
    for (int i = 0; i < list_count; i++)
        values_append(check->error->arena, &models, lists[i]);
    if (!require(check, values.count == models.count, "a list of values has the wrong length"))
        return false;
    EACH (i, values)
        if (!expect(check, what, values.items[i], models.items[i]->type)) return false;
    return true;
}

static bool check_bind(const Check *check) {
    const Op *op = check->op;
    return expect(check, "the count", op_operand(op, 0), (Type){.element = ELEMENT_I64}) &&
           require(check, !op->regions[0]->arguments.count, "its region takes no arguments") &&
           expect_like(check, "a result", op->results, &op->regions[0]->results, 1);
}

static bool check_custom_gradient(const Check *check) {
    const Op *op = check->op;
    const Block *forward = op->regions[0], *backward = op->regions[1];
    const Values given[] = {op->operands, op->results, op->results};
    return expect_like(check, "an argument", forward->arguments, &op->operands, 1) &&
           expect_like(check, "a result", op->results, &forward->results, 1) &&
           expect_like(check, "an argument", backward->arguments, given, COUNT_OF(given)) &&
           expect_like(check, "a cotangent", backward->results, &op->operands, 1);
}

static bool check_attempt(const Check *check) {
    const Op *op = check->op;
    const Block *fast = op->regions[0], *exact = op->regions[1];
    if (!require(check, !fast->arguments.count && !exact->arguments.count,
                 "its regions take no arguments") ||
        !require(check, exact->results.count && exact->results.count < op->results.count,
                 "wrong number of results"))
        return false;
    Values replaced = values_part(op->results, 0, exact->results.count);
    return expect_like(check, "a result", op->results, &fast->results, 1) &&
           expect_like(check, "an exact result", exact->results, &replaced, 1) &&
           expect(check, "the last result", LAST(op->results), (Type){.element = ELEMENT_BOOL});
}

static bool check_grad(const Check *check) {
    const Op *op = check->op;
    const Values lists[] = {op->regions[0]->arguments, op->regions[0]->results,
                            op->regions[0]->arguments};
    return expect_like(check, "an operand", op->operands, lists, 2) &&
           expect_like(check, "a result", op->results, lists + 1, 2);
}

bool op_verify(const Function *function, const Op *op, Error *error) {
    const Check *check = &(Check){function, op, &op->attributes, error};
    switch (op->kind) {
    case OP_CONSTANT: return check_constant(check);
    case OP_PARAMETER:
        return expect(check, "the result", op_result(op), op->attributes.parameter->type);
    case OP_SIZE: return expect_result(check, ELEMENT_I64, (Shape){0});
    case OP_IOTA: return check_iota(check);
    case OP_ELEMENTWISE: return check_elementwise(check);
    case OP_EXTERNAL: return check_external(check);
    case OP_CONTRACT: return check_contract(check);
    case OP_REDUCE: return check_reduce(check);
    case OP_THRESHOLD: return check_threshold(check);
    case OP_RESHAPE: return check_reshape(check);
    case OP_TRANSPOSE: return check_transpose(check);
    case OP_BROADCAST: return check_broadcast(check);
    case OP_SLICE: return check_slice(check);
    case OP_EXTEND: return check_extend(check);
    case OP_WINDOW: return check_window(check);
    case OP_CONCAT: return check_concat(check);
    case OP_STORE: return check_unchanged(check);
    case OP_GATHER: return check_picks(check, "the result", op_result(op));
    case OP_SCATTER: return check_scatter(check);
    case OP_UPDATE:
    case OP_APPEND: return check_update(check);
    case OP_SORT: return check_sort(check);
    case OP_FOURIER: return check_fourier(check);
    case OP_CHECK_INDEX:
        return takes(check, TAKES_INTEGER, operand_type(check, 0).element) &&
               check_unchanged(check);
    case OP_ENSURE: return check_ensure(check);
    case OP_PRINT: return check_print(check);
    case OP_RECUR: return check_recur(check);
    case OP_SCAN: return check_scan(check);
    case OP_TILE: return check_tile(check);
    case OP_IF: return check_if(check);
    case OP_WHILE: return check_while(check);
    case OP_BIND: return check_bind(check);
    case OP_STOP_GRADIENT: return check_unchanged(check);
    case OP_CUSTOM_GRADIENT: return check_custom_gradient(check);
    case OP_ATTEMPT: return check_attempt(check);
    case OP_GRAD: return check_grad(check);
    case OP_KIND_COUNT: break;
    }
    return false;
}
