/* Defines the meaning of `threshold`, by plain bisection. */
#include "ir/interpret/evaluate.h"

#include <float.h>
#include <math.h>

typedef struct Row {
    const Block *function;
    Scalar *values; /* the function's values, by id from `first_id` on */
    int first_id;
    const Array *const *operands;
    int64_t first, length, stride;
} Row;

static Scalar *value_at(const Row *row, const Value *value) {
    return &row->values[value->id - row->first_id];
}

static double apply(const Row *row) {
    EACH (i, row->function->ops) {
        const Op *op = row->function->ops.items[i];
        Scalar operands[3] = {0}, *result = value_at(row, op_result(op));
        EACH (j, op->operands)
            operands[j] = *value_at(row, op_operand(op, j));
        *result = op->kind == OP_CONSTANT ? op->attributes.data[0] : op_apply(op, operands);
    }
    return value_at(row, row->function->results.items[0])->real;
}

static double element(const Row *row, int operand, int64_t position) {
    return row->operands[operand]->data[row->first + position * row->stride].real;
}

static double mass_above(const Row *row, double threshold) {
    double mass = 0;
    for (int64_t position = 0; position < row->length; position++) {
        if (element(row, 0, position) <= threshold) continue;
        EACH (i, row->function->arguments)
            value_at(row, row->function->arguments.items[i])->real =
                element(row, i, position) - (i ? 0 : threshold);
        mass += apply(row);
    }
    return mass;
}

static double solve(const Row *row) {
    double high = -INFINITY, depth = 1;
    for (int64_t position = 0; position < row->length; position++)
        if (isnan(element(row, 0, position)) || element(row, 0, position) > high)
            high = element(row, 0, position);
    if (!isfinite(high)) return high;
    while (depth < FLT_MAX / 4 && mass_above(row, high - depth) < 1)
        depth *= 2;
    for (double low = high - depth;;) {
        double middle = low / 2 + high / 2;
        if (middle <= low || middle >= high || high - low < depth * DBL_EPSILON * DBL_EPSILON)
            return low;
        *(mass_above(row, middle) < 1 ? &high : &low) = middle;
    }
}

void evaluate_threshold(const Op *op, const Array *const *operands, Array *result) {
    const Block *function = op->regions[0];
    int axis = (int)op->attributes.axes.items[0], first_id = function->arguments.items[0]->id;
    const Value *last =
        function->ops.count ? op_result(LAST(function->ops)) : LAST(function->arguments);
    Arena scratch = {0};
    Row row = {function, NEW_ARRAY(&scratch, Scalar, last->id - first_id + 1),
               first_id, operands,
               0,        operands[0]->shape[axis],
               1};
    for (int later = axis + 1; later < operands[0]->rank; later++)
        row.stride *= operands[0]->shape[later];
    for (int64_t i = 0, count = array_count(result); i < count; i++) {
        row.first = i / row.stride * row.length * row.stride + i % row.stride;
        result->data[i].real = solve(&row);
    }
    arena_release(&scratch);
}
