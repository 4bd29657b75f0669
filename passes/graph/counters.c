/* counters: a loop that looks up position t of a tensor at step t goes along that tensor.
 *
 *     recur t in arange(T) { ... x[:, t] ... }        ->      recur x_t in x along 1 { ... }
 *
 * Hoist has moved the lookup in front of the loop, where it is a gather at consecutive positions.
 * This makes that a slice, which costs nothing and streams. */
#include "passes/graph/passes.h"

static bool is_integer_column(const Value *value) {
    for (int axis = 1; axis < value_rank(value); axis++)
        if (!size_is(value_extent(value, axis), 1)) return false;
    return value_rank(value) && (value->type.element == ELEMENT_I32 || value->type.element == ELEMENT_I64);
}

/* s, if the value is the column s, s + 1, ... and its type holds those; else NULL. */
static const Size *first_count(const Value *value, int depth) {
    const Op *op = value->op;
    if (!op || !is_integer_column(value) || !depth) return NULL;
    const Size *first = op->kind == OP_IOTA ? op->attributes.start : NULL;
    ScalarOp scalar = op->kind == OP_ELEMENTWISE ? op->attributes.scalar : SCALAR_OP_COUNT;
    if (scalar == SCALAR_CONVERT || op->kind == OP_RESHAPE) first = first_count(op_operand(op, 0), depth - 1);
    for (int side = 0; side < 2 && !first && scalar == SCALAR_ADD; side++) {
        Scalar addend;
        if (!value_is_splat(op_operand(op, side), &addend) || addend.integer < INT32_MIN ||
            addend.integer > INT32_MAX)
            continue;
        first = first_count(op_operand(op, !side), depth - 1);
        if (first) first = size_offset(first, addend.integer);
    }
    if (!first || value->type.element == ELEMENT_I64) return first;
    bool fits = first->range.least >= INT32_MIN &&
                size_add(first, value_extent(value, 0))->range.most <= INT32_MAX;
    return fits ? first : NULL;
}

/* The first position, if the value counts through positions that are all below `end`. */
static const Size *first_position(const Value *value, const Size *end) {
    enum { SEARCH_DEPTH = 8 };
    const Size *first = first_count(value, SEARCH_DEPTH);
    bool is_inside = first && first->range.least >= 0 &&
                     (!end || size_at_most(size_add(first, value_extent(value, 0)), end));
    return is_inside ? first : NULL;
}

static Value *simplified(Rewriter *rewriter, const Op *op) {
    Builder *builder = rewriter->builder;
    const Attributes *attributes = &op->attributes;
    if (op->kind == OP_CHECK_INDEX) {
        Value *indices = rewritten(rewriter, op_operand(op, 0));
        return first_position(indices, attributes->length) ? indices : NULL;
    }
    bool is_less = op->kind == OP_ELEMENTWISE && attributes->scalar == SCALAR_LESS;
    if (!is_less && (op->kind != OP_GATHER || attributes->count)) return NULL;
    Value *left = rewritten(rewriter, op_operand(op, 0)),
          *right = rewritten(rewriter, op_operand(op, 1));
    if (is_less)
        return value_is_number(right, 0) && first_position(left, NULL)
                   ? build_number(builder, op_result(op), 0)
                   : NULL;
    const Size *first = first_position(right, value_extent(left, attributes->axis));
    return first && value_rank(right) == 1 ? build_slice(builder, left, attributes->axis, first, value_extent(right, 0), 1)
                 : NULL;
}

static bool follow_counter(Rewriter *rewriter, const Op *op) {
    Value *value = simplified(rewriter, op);
    if (value) rewrite_set(rewriter, op_result(op), value);
    return value != NULL;
}

void follow_counters(Module *module, Function *function, const PassOptions *options) {
    (void)options;
    rewrite_function(module, function, follow_counter, NULL);
}
