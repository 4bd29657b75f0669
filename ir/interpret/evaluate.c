/* Evaluates each operation with plain loops over whole arrays. */
#include "ir/interpret/evaluate.h"

#include "ir/tensor/syntax.h"
#include "support/integer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A nest of loops, in which each of up to three arrays moves by a stride of its own. The caller
 * runs the innermost loop, and nest_next runs the others. */
typedef struct Level {
    int64_t extent, strides[3], position;
} Level;

typedef struct Nest {
    int depth;
    Level levels[2 * MAX_RANK];
    int64_t offsets[3];
} Nest;

static void nest_start(Nest *nest) {
    nest->depth = 0;
    nest->offsets[0] = nest->offsets[1] = nest->offsets[2] = 0;
}

/* Adds a loop inside those added so far. Its extent must not be 0. */
static void nest_add(Nest *nest, int64_t extent, int64_t first, int64_t second, int64_t third) {
    if (extent > 1) nest->levels[nest->depth++] = (Level){extent, {first, second, third}, 0};
}

static Level nest_take_innermost(Nest *nest) {
    return nest->depth ? nest->levels[--nest->depth] : (Level){.extent = 1};
}

static bool nest_next(Nest *nest) {
    for (int i = nest->depth - 1; i >= 0; i--) {
        Level *level = &nest->levels[i];
        int64_t move = level->position + 1 < level->extent ? 1 : -level->position;
        level->position += move;
        for (int side = 0; side < 3; side++)
            nest->offsets[side] += move * level->strides[side];
        if (level->position) return true;
    }
    return false;
}

/* The product of the extents from axis `first` up to `end`, in an array that has elements. */
static int64_t volume(const Array *array, int first, int end) {
    int64_t product = 1;
    for (int i = first; i < end; i++)
        product *= array->shape[i];
    return product;
}

/* An axis of -1 is one that the array lacks, and has a stride of 0. */
static int64_t stride(const Array *array, int axis) {
    return axis < 0 ? 0 : volume(array, axis + 1, array->rank);
}

static void copy_scalars(Scalar *to, const Scalar *from, int64_t count) {
    if (count) memcpy(to, from, (size_t)count * sizeof(Scalar));
}

static Scalar combine(ScalarOp op, Element element, Scalar left, Scalar right) {
    return op == SCALAR_REPLACE ? right : scalar_evaluate(op, element, (Scalar[]){left, right});
}

static void evaluate_iota(int64_t start, Array *result) {
    for (int64_t i = 0, count = array_count(result); i < count; i++)
        result->data[i].integer = (int64_t)((uint64_t)start + (uint64_t)i);
}

static void evaluate_elementwise(const Op *op, const Array *const *operands, Array *result) {
    ScalarOp scalar = op->attributes.scalar;
    Element element = operands[op->operands.count - 1]->element;
    for (int64_t i = 0, count = array_count(result); i < count; i++) {
        Scalar arguments[3] = {0};
        EACH (j, op->operands)
            arguments[j] = operands[j]->data[i];
        result->data[i] = scalar_apply(scalar, element, result->element, arguments);
    }
}

static bool evaluate_external(const Evaluator *evaluator, const Op *op,
                              const Array *const *operands, Array *result) {
    const InterpretOptions *options = &evaluator->options;
    const External *external = op->attributes.external;
    Array arguments = {.rank = 1, .shape = {op->operands.count}};
    if (!array_allocate(&arguments, evaluator->error)) return false;
    bool is_known = true;
    for (int64_t i = 0, count = array_count(result); is_known && i < count; i++) {
        EACH (j, op->operands)
            arguments.data[j] = operands[j]->data[i];
        is_known =
            options->call_external &&
            options->call_external(options->context, external, arguments.data, &result->data[i]);
    }
    array_free(&arguments);
    return is_known || fail(evaluator->error, op->span,
                            "the interpreter can't call the C function '%s'", external->symbol);
}

static Scalar add_products(Element element, Scalar sum, const Scalar *left, const Scalar *right,
                           const Level *level, bool skips_zeros) {
    for (int64_t i = 0; i < level->extent; i++) {
        Scalar a = left[i * level->strides[1]], b = right[i * level->strides[2]];
        if (skips_zeros && scalar_to_double(element, a) == 0) continue;
        if (element_is_float(element))
            sum.real += a.real * b.real;
        else
            sum = combine(SCALAR_ADD, element, sum, combine(SCALAR_MULTIPLY, element, a, b));
    }
    return sum;
}

static Scalar add_dots(Packing packing, Scalar sum, const Scalar *left, const Scalar *right,
                       const Level *level) {
    int64_t sharing = packing_has_nibbles(packing) ? 2 : 1;
    for (int64_t i = 0; i < level->extent; i++)
        sum.integer +=
            packing_dot(packing, left[i * level->strides[1]].integer,
                        right[i / sharing * level->strides[2]].integer, (int)(i % sharing));
    return scalar_convert(ELEMENT_I64, ELEMENT_I32, sum);
}

/* Returns the number of multiply-adds. */
static int64_t evaluate_contract(const Attributes *labels, const Array *left, const Array *right,
                                 Array *result) {
    if (!array_count(left) || !array_count(right)) return 0;
    Nest nest;
    nest_start(&nest);
    for (int axis = 0; axis < result->rank; axis++) {
        int label = (int)labels->axes.items[axis];
        nest_add(&nest, result->shape[axis], stride(result, axis),
                 stride(left, axes_find(&labels->left, label)),
                 stride(right, axes_find(&labels->right, label)));
    }
    int result_depth = nest.depth;
    for (int axis = 0; axis < left->rank; axis++) {
        int label = (int)labels->left.items[axis];
        if (axes_find(&labels->axes, label) < 0)
            nest_add(&nest, left->shape[axis], 0, stride(left, axis),
                     stride(right, axes_find(&labels->right, label)));
    }
    Level summed = nest.depth > result_depth ? nest_take_innermost(&nest) : (Level){.extent = 1};
    int64_t work = 0;
    do {
        Scalar *sum = &result->data[nest.offsets[0]];
        const Scalar *a = left->data + nest.offsets[1], *b = right->data + nest.offsets[2];
        *sum = labels->packing
                   ? add_dots(labels->packing, *sum, a, b, &summed)
                   : add_products(result->element, *sum, a, b, &summed, labels->skips_zeros);
        work += summed.extent * packing_info(labels->packing)->per_word;
    } while (nest_next(&nest));
    return work;
}

static void evaluate_reduce(const Attributes *reduce, const Array *operand, Array *result) {
    Scalar identity = scalar_identity(reduce->scalar, result->element);
    for (int64_t i = 0, count = array_count(result); i < count; i++)
        result->data[i] = identity;
    if (!array_count(operand)) return;
    Nest nest;
    nest_start(&nest);
    for (int axis = 0, kept_count = 0; axis < operand->rank; axis++) {
        int result_axis = axes_find(&reduce->axes, axis) < 0 ? kept_count++ : -1;
        nest_add(&nest, operand->shape[axis], stride(result, result_axis), 0, 0);
    }
    const Scalar *next = operand->data;
    do {
        Scalar *total = &result->data[nest.offsets[0]];
        *total = combine(reduce->scalar, result->element, *total, *next++);
    } while (nest_next(&nest));
}

/* Returns the operand's stride for one step along the view's `axis`, whose extent must exceed 1. */
static int64_t view_stride(const Op *op, const Array *operand, int axis) {
    const Attributes *view = &op->attributes;
    if (op->kind == OP_TRANSPOSE) return stride(operand, view->axes.items[axis]);
    if (op->kind == OP_BROADCAST) return stride(operand, axes_find(&view->axes, axis));
    if (axis == view->axis) return stride(operand, axis) * view->step;
    if (op->kind == OP_SLICE || axis < view->axis) return stride(operand, axis);
    return stride(operand, axis - 1) * (axis == view->axis + 1 ? view->dilation : 1);
}

/* Transposes, broadcasts, slices and windows. `start` is a position along the view's axis. */
static void evaluate_strided(const Op *op, const Array *operand, int64_t start, Array *result) {
    if (!array_count(result)) return;
    Nest nest;
    nest_start(&nest);
    if (start) nest.offsets[0] = start * stride(operand, op->attributes.axis);
    for (int axis = 0; axis < result->rank; axis++)
        if (result->shape[axis] > 1)
            nest_add(&nest, result->shape[axis], view_stride(op, operand, axis), 0, 0);
    Level row = nest_take_innermost(&nest);
    Scalar *next = result->data;
    do {
        for (int64_t i = 0; i < row.extent; i++)
            *next++ = operand->data[nest.offsets[0] + i * row.strides[0]];
    } while (nest_next(&nest));
}

/* start + (count - 1) * step, or a position outside any array if that overflows. */
static int64_t last_position(int64_t start, int64_t count, int64_t step) {
    int64_t position;
    if (__builtin_mul_overflow(count - 1, step, &position) ||
        __builtin_add_overflow(position, start, &position))
        return INT64_MAX;
    return position;
}

static bool check_position(const Evaluator *evaluator, const Op *op, const Array *operand,
                           int64_t position) {
    int axis = op->attributes.axis;
    return (position >= 0 && position < operand->shape[axis]) ||
           fail(evaluator->error, op->span, "this %s reads position %" PRId64 " of axis %d of %s",
                op_name(op), position, axis, array_type_string(evaluator->error->arena, operand));
}

static bool evaluate_slice(const Evaluator *evaluator, const Op *op, const Array *operand,
                           Array *result) {
    int64_t start = size_evaluate(op->attributes.start, evaluator->bindings);
    int64_t length = result->shape[op->attributes.axis];
    if (!length) return true;
    if (!check_position(evaluator, op, operand, start) ||
        !check_position(evaluator, op, operand, last_position(start, length, op->attributes.step)))
        return false;
    evaluate_strided(op, operand, start, result);
    return true;
}

static bool evaluate_window(const Evaluator *evaluator, const Op *op, const Array *operand,
                            Array *result) {
    const Attributes *window = &op->attributes;
    int64_t length = result->shape[window->axis], width = result->shape[window->axis + 1];
    if (!length || !width) return true;
    int64_t last = last_position(last_position(0, length, window->step), width, window->dilation);
    if (!check_position(evaluator, op, operand, last)) return false;
    evaluate_strided(op, operand, 0, result);
    return true;
}

static bool evaluate_extend(const Evaluator *evaluator, const Op *op, const Array *operand,
                            Array *result) {
    if (!array_count(result)) return true;
    if (!check_position(evaluator, op, operand, 0)) return false;
    int axis = op->attributes.axis;
    int64_t inner = stride(result, axis), extent = operand->shape[axis];
    Scalar *next = result->data;
    for (int64_t outer = 0, end = volume(result, 0, axis); outer < end; outer++)
        for (int64_t i = 0; i < result->shape[axis]; i++, next += inner)
            copy_scalars(next, operand->data + (outer * extent + smaller(i, extent - 1)) * inner,
                         inner);
    return true;
}

static bool evaluate_reshape(const Evaluator *evaluator, const Op *op, const Array *operand,
                             Array *result) {
    Arena *arena = evaluator->error->arena;
    if (array_count(operand) != array_count(result))
        return fail(evaluator->error, op->span, "%s can't be reshaped to %s",
                    array_type_string(arena, operand), array_type_string(arena, result));
    copy_scalars(result->data, operand->data, array_count(result));
    return true;
}

void array_place(Array *whole, const Array *part, int axis, int64_t offset) {
    if (!array_count(part)) return;
    int64_t inner = stride(part, axis), run = part->shape[axis] * inner;
    for (int64_t outer = 0, end = volume(part, 0, axis); outer < end; outer++)
        copy_scalars(whole->data + (outer * whole->shape[axis] + offset) * inner,
                     part->data + outer * run, run);
}

static void evaluate_concat(const Op *op, const Array *const *parts, Array *result) {
    if (!array_count(result)) return;
    int64_t offset = 0;
    EACH (i, op->operands) {
        array_place(result, parts[i], op->attributes.axis, offset);
        offset += parts[i]->shape[op->attributes.axis];
    }
}

/* Returns the table offset of run number `run` of a gather's result, or of a scatter's updates. A
 * run is the contiguous elements of the axes after the indexed one. */
static int64_t picked_offset(const Op *op, const Array *table, const Array *indices, int64_t run) {
    int axis = op->attributes.axis, paired = op->attributes.count;
    int64_t extent = table->shape[axis], picks = volume(indices, paired, indices->rank);
    int64_t outer = run / picks, pair = outer / volume(table, paired, axis);
    int64_t index =
        larger(0, smaller(indices->data[pair * picks + run % picks].integer, extent - 1));
    return (outer * extent + index) * stride(table, axis);
}

static bool evaluate_gather(const Evaluator *evaluator, const Op *op, const Array *table,
                            const Array *indices, Array *result) {
    if (!array_count(result)) return true;
    if (!check_position(evaluator, op, table, 0)) return false;
    int64_t inner = stride(table, op->attributes.axis);
    for (int64_t run = 0, end = array_count(result); run * inner < end; run++)
        copy_scalars(result->data + run * inner,
                     table->data + picked_offset(op, table, indices, run), inner);
    return true;
}

static bool evaluate_scatter(const Evaluator *evaluator, const Op *op, const Array *const *operands,
                             Array *result) {
    const Array *indices = operands[1], *updates = operands[2];
    copy_scalars(result->data, operands[0]->data, array_count(result));
    if (!array_count(updates)) return true;
    if (!check_position(evaluator, op, result, 0)) return false;
    int64_t inner = stride(result, op->attributes.axis);
    for (int64_t run = 0, end = array_count(updates); run * inner < end; run++) {
        Scalar *totals = result->data + picked_offset(op, result, indices, run);
        for (int64_t i = 0; i < inner; i++)
            totals[i] = combine(op->attributes.scalar, result->element, totals[i],
                                updates->data[run * inner + i]);
    }
    return true;
}

static bool evaluate_update(const Evaluator *evaluator, const Op *op, const Array *base,
                            const Array *piece, Array *result) {
    int axis = op->attributes.axis;
    ScalarOp merge = op->kind == OP_APPEND ? SCALAR_REPLACE : op->attributes.scalar;
    int64_t start = size_evaluate(op->attributes.start, evaluator->bindings);
    copy_scalars(result->data, base->data, array_count(result));
    if (!array_count(piece)) return true;
    if (!check_position(evaluator, op, base, start) ||
        !check_position(evaluator, op, base, last_position(start, piece->shape[axis], 1)))
        return false;
    int64_t inner = stride(piece, axis), run = piece->shape[axis] * inner;
    for (int64_t i = 0, count = array_count(piece); i < count; i++) {
        Scalar *old = &result->data[(i / run * base->shape[axis] + start) * inner + i % run];
        *old = combine(merge, result->element, *old, piece->data[i]);
    }
    return true;
}

/* A sort key and its position, laid out as two consecutive elements of an array. */
typedef struct Ranked {
    Scalar key, position;
} Ranked;

static int compare_integers(int64_t left, int64_t right) {
    return (left > right) - (left < right);
}

static int by_integer_key(const void *left_item, const void *right_item) {
    const Ranked *left = left_item, *right = right_item;
    int order = compare_integers(left->key.integer, right->key.integer);
    return order ? order : compare_integers(left->position.integer, right->position.integer);
}

static int by_real_key(const void *left_item, const void *right_item) {
    const Ranked *left = left_item, *right = right_item;
    double a = left->key.real, b = right->key.real;
    int order = isnan(a) || isnan(b) ? !isnan(b) - !isnan(a) : (a > b) - (a < b);
    return order ? order : compare_integers(left->position.integer, right->position.integer);
}

static bool evaluate_sort(const Evaluator *evaluator, int axis, const Array *keys, Array *result) {
    if (!array_count(result)) return true;
    int64_t length = keys->shape[axis], inner = stride(keys, axis);
    Array pairs = {.rank = 2, .shape = {length, 2}};
    if (!array_allocate(&pairs, evaluator->error)) return false;
    Ranked *row = (Ranked *)pairs.data;
    for (int64_t number = 0, end = volume(keys, 0, axis) * inner; inner && number < end; number++) {
        int64_t first = number / inner * length * inner + number % inner;
        for (int64_t i = 0; i < length; i++)
            row[i] = (Ranked){keys->data[first + i * inner], {.integer = i}};
        qsort(row, (size_t)length, sizeof *row,
              element_is_float(keys->element) ? by_real_key : by_integer_key);
        for (int64_t i = 0; i < length; i++)
            result->data[first + i * inner] = row[i].position;
    }
    array_free(&pairs);
    return true;
}

static bool check_indices(const Evaluator *evaluator, const Op *op, const Array *indices) {
    int64_t limit = size_evaluate(op->attributes.length, evaluator->bindings);
    for (int64_t i = 0, count = array_count(indices); i < count; i++) {
        int64_t index = indices->data[i].integer;
        if (index < 0 || index >= limit)
            return fail(evaluator->error, op->span,
                        "index %" PRId64
                        " is out of range: it must be at least 0 and below %" PRId64,
                        index, limit);
    }
    return true;
}

static bool check_conditions(const Evaluator *evaluator, const Op *op, const Array *conditions) {
    for (int64_t i = 0, count = array_count(conditions); i < count; i++)
        if (!conditions->data[i].integer)
            return fail(evaluator->error, op->span, "%s", op->attributes.text);
    return true;
}

bool op_evaluate(const Evaluator *evaluator, const Op *op, const Array *const *operands,
                 Array *result) {
    const Attributes *attributes = &op->attributes;
    WorkCounts *counts = evaluator->options.counts;
    counts->elements[op->kind] += array_count(result);
    switch (op->kind) {
    case OP_CONSTANT:
        copy_scalars(result->data, attributes->data, array_count(result));
        return true;
    case OP_SIZE:
    case OP_IOTA:
        evaluate_iota(size_evaluate(attributes->start, evaluator->bindings), result);
        return true;
    case OP_ELEMENTWISE:
        counts->scalars[attributes->scalar] += array_count(result);
        evaluate_elementwise(op, operands, result);
        return true;
    case OP_EXTERNAL: return evaluate_external(evaluator, op, operands, result);
    case OP_CONTRACT:
        counts->multiply_adds += evaluate_contract(attributes, operands[0], operands[1], result);
        return true;
    case OP_REDUCE: evaluate_reduce(attributes, operands[0], result); return true;
    case OP_THRESHOLD: evaluate_threshold(op, operands, result); return true;
    case OP_RESHAPE:
    case OP_STOP_GRADIENT:
    case OP_STORE: return evaluate_reshape(evaluator, op, operands[0], result);
    case OP_TRANSPOSE:
    case OP_BROADCAST: evaluate_strided(op, operands[0], 0, result); return true;
    case OP_SLICE: return evaluate_slice(evaluator, op, operands[0], result);
    case OP_EXTEND: return evaluate_extend(evaluator, op, operands[0], result);
    case OP_WINDOW: return evaluate_window(evaluator, op, operands[0], result);
    case OP_CONCAT: evaluate_concat(op, operands, result); return true;
    case OP_GATHER: return evaluate_gather(evaluator, op, operands[0], operands[1], result);
    case OP_SCATTER: return evaluate_scatter(evaluator, op, operands, result);
    case OP_UPDATE:
    case OP_APPEND: return evaluate_update(evaluator, op, operands[0], operands[1], result);
    case OP_SORT: return evaluate_sort(evaluator, attributes->axis, operands[0], result);
    case OP_FOURIER: return evaluate_fourier(op, operands, result, evaluator->error);
    case OP_CHECK_INDEX:
        return check_indices(evaluator, op, operands[0]) &&
               evaluate_reshape(evaluator, op, operands[0], result);
    case OP_ENSURE:
        return check_conditions(evaluator, op, operands[1]) &&
               evaluate_reshape(evaluator, op, operands[0], result);
    case OP_PRINT:
        if (evaluator->options.show)
            evaluator->options.show(evaluator->options.show_context, op, operands);
        return true;
    default: return fail_as(evaluator->error, FAULT_INTERNAL, "can't evaluate %s", op_name(op));
    }
}
