#include "passes/sparsity/gates.h"

#include "passes/analysis/axes.h"

#include <math.h>

/* Enough for a mask that is joined from a few rounds of argmax. */
enum { DEEPEST_SEARCH = 12 };

bool is_match(const Value *value) {
    if (!value_computed_by(value, SCALAR_EQUAL)) return false;
    Element element = op_operand(value->op, 0)->type.element;
    return element == ELEMENT_I32 || element == ELEMENT_I64;
}

/* A test for NaN or infinity guards against a rare case, and so closes next to nothing. */
static bool is_safeguard(const Op *op) {
    if (op->kind != OP_ELEMENTWISE || !scalar_is_comparison(op->attributes.scalar)) return false;
    const Value *left = op_operand(op, 0), *right = op_operand(op, 1);
    return left == right || (value_is_float(right) && (value_is_number(right, INFINITY) ||
                                                       value_is_number(right, -INFINITY)));
}

static Origin find_origin(Origins *origins, const Value *value) {
    const Op *op = value->op;
    if (!op || op->kind == OP_PARAMETER || op_is_control(op)) {
        if (value_is_float(value)) return ORIGIN_DECISION;
        if (value->type.element != ELEMENT_BOOL) return ORIGIN_COUNTS;
        return values_find(origins->function->body->arguments, value) >= 0 ? ORIGIN_FLAGS
                                                                           : ORIGIN_DECISION;
    }
    if (is_safeguard(op)) return ORIGIN_COUNTS;
    if (op->kind == OP_GATHER && value->type.element == ELEMENT_BOOL)
        return origin_of(origins, op_operand(op, 0));
    Origin highest = ORIGIN_POSITIONS;
    for (int i = 0; i < op->operands.count && highest < ORIGIN_DECISION; i++) {
        Origin origin = origin_of(origins, op_operand(op, i));
        if (origin > highest) highest = origin;
    }
    return highest > ORIGIN_POSITIONS && is_match(value) ? ORIGIN_DECISION : highest;
}

Origin origin_of(Origins *origins, const Value *value) {
    const Origin *known = map_get_pointer(&origins->known, value);
    if (known) return *known;
    Origin origin = find_origin(origins, value);
    map_set_pointer(origins->arena, &origins->known, value,
                    arena_copy(origins->arena, &origin, sizeof origin));
    return origin;
}

static bool is_wide_conversion(const Value *value) {
    return value_computed_by(value, SCALAR_CONVERT) && !element_is_narrow(value->type.element);
}

/* Looks through views and conversions to wide types, following `axis`. That becomes negative if the
 * value is broadcast along it. */
static const Value *beneath(const Value *value, int *axis) {
    while (value->op && *axis >= 0 &&
           (op_info(value->op->kind)->is_view || is_wide_conversion(value))) {
        if (!domain_is_separable(value->op, *axis)) break;
        Axes iterators = operand_iterators(value->op, 0);
        *axis = axes_find(&iterators, *axis);
        value = op_operand(value->op, 0);
    }
    return value;
}

static bool is_uniform(const Value *value, int axis) {
    beneath(value, &axis);
    return axis < 0;
}

/* Whether the value holds each position along the axis at most once, in any order. */
static bool is_distinct(const Value *value, int axis) {
    const Op *op = beneath(value, &axis)->op;
    if (!op || axis < 0) return false;
    if (op->kind == OP_SLICE) return is_distinct(op_operand(op, 0), axis);
    if (value_computed_by(op_result(op), SCALAR_SUBTRACT))
        return is_uniform(op_operand(op, 0), axis) && is_distinct(op_operand(op, 1), axis);
    return op->kind == OP_IOTA || (op->kind == OP_SORT && op->attributes.axis == axis);
}

static const Size *as_size(const Value *value, Sizes *sizes) {
    if (value_defined_by(value, OP_BROADCAST)) value = op_operand(value->op, 0);
    Scalar scalar;
    if (!value_is_float(value) && value_is_splat(value, &scalar))
        return size_constant(sizes, scalar.integer);
    return value_defined_by(value, OP_SIZE) ? value->op->attributes.start : NULL;
}

/* Returns k if the value is the k-th of some elements that were gathered in sorted order, as the
 * cut-off of a top k is. Otherwise NULL. */
static const Size *rank_of_bar(const Value *bar) {
    const Op *pick = NULL;
    for (; bar->op && op_info(bar->op->kind)->is_view; bar = op_operand(bar->op, 0))
        if (bar->op->kind == OP_SLICE) pick = bar->op;
    return pick && value_defined_by(bar, OP_GATHER) ? size_offset(pick->attributes.start, 1) : NULL;
}

static const Size *search(const Value *value, int axis, int depth);

static const Size *search_elementwise(const Op *op, int axis, int depth) {
    const Value *left = op_operand(op, 0), *right = LAST(op->operands);
    Sizes *sizes = value_extent(left, axis)->owner;
    const Size *first = NULL, *second = NULL;
    switch (op->attributes.scalar) {
    case SCALAR_EQUAL:
        return (is_distinct(left, axis) && is_uniform(right, axis)) ||
                       (is_distinct(right, axis) && is_uniform(left, axis))
                   ? size_constant(sizes, 1)
                   : NULL;
    case SCALAR_LESS:
        if (value_is_number(left, 0)) return search(right, axis, depth);
        return is_distinct(left, axis) ? as_size(right, sizes) : NULL;
    case SCALAR_LESS_EQUAL: return is_uniform(left, axis) ? rank_of_bar(left) : NULL;
    case SCALAR_NOT_EQUAL:
    case SCALAR_SELECT: return value_is_number(right, 0) ? search(left, axis, depth) : NULL;
    case SCALAR_OR:
    case SCALAR_ADD:
        first = search(left, axis, depth);
        second = first ? search(right, axis, depth) : NULL;
        return second ? size_add(first, second) : NULL;
    case SCALAR_AND:
    case SCALAR_MULTIPLY:
        first = search(left, axis, depth);
        return first ? first : search(right, axis, depth);
    default: return NULL;
    }
}

static const Size *search_sum(const Op *op, int axis, int depth) {
    EACH (i, op->operands) {
        Axes iterators = operand_iterators(op, i);
        const Size *most = search(op_operand(op, i), axes_find(&iterators, axis), depth);
        if (!most) continue;
        for (int iterator = value_rank(op_result(op)); iterator < domain_rank(op); iterator++)
            most = size_multiply(most, domain_extent(op, iterator));
        return most;
    }
    return NULL;
}

static const Size *search(const Value *value, int axis, int depth) {
    const Op *op = beneath(value, &axis)->op;
    if (!op || axis < 0 || depth == DEEPEST_SEARCH) return NULL;
    switch (op->kind) {
    case OP_ELEMENTWISE: return search_elementwise(op, axis, depth + 1);
    case OP_CONTRACT:
    case OP_REDUCE: return search_sum(op, axis, depth + 1);
    case OP_SCATTER:
        if (op->attributes.axis != axis || !value_is_number(op_operand(op, 0), 0) ||
            value_rank(op_operand(op, 2)) != value_rank(op_result(op)))
            return NULL;
        return value_extent(op_operand(op, 2), axis);
    default: return NULL;
    }
}

const Size *most_open(const Value *gate, int axis) {
    const Size *most = search(gate, axis, 0);
    return most ? size_min(most, value_extent(gate, axis)) : NULL;
}
