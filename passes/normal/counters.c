/* counters: a lookup at evenly spaced positions is a view, and a scatter there an overlap-add.
 *
 *     recur t in arange(T) { ... x[:, t] ... }        ->      recur x_t in x along 1 { ... }
 *     x[4 * arange(N)[:, none] + arange(16)]          ->      windows(x, 0, 16, 4)
 *
 * The hoist pass has already moved the first lookup in front of its loop. The second is how
 * exporters cut a signal into frames. A view copies nothing, and can be streamed; overlap_add.c has
 * the scatter's form. The checks and divisions that surround such positions are folded here too, so
 * that later passes can prove a mask made of them to be causal. */
#include "ir/tensor/index.h"
#include "passes/analysis/tiling.h"
#include "passes/normal/overlap_add.h"
#include "passes/passes.h"

/* This bounds the search through operations, and only limits compile time. */
enum { SEARCH_DEPTH = 12 };

/* Whether the positions go up by one in row-major order. */
static bool is_dense(const Lattice *lattice) {
    const Shape *shape = &lattice->shape;
    const Size *count = size_constant(lattice->first->owner, 1);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (!size_is(shape->extents[axis], 1) && lattice->steps[axis] != count) return false;
        count = size_multiply(count, shape->extents[axis]);
    }
    return true;
}

/* Returns a view of the table at positions that are consecutive, or rise along one or two axes. It
 * returns NULL for any other positions. */
static Value *build_view(Builder *builder, Value *table, int axis, const Lattice *lattice) {
    const Shape *shape = &lattice->shape;
    if (is_dense(lattice))
        return build_slice(builder, table, axis, lattice->first,
                           shape_count(&builder->module->sizes, shape), 1);
    Axes rising = {0};
    for (int i = 0; i < shape->rank; i++) {
        if (size_is(shape->extents[i], 1)) continue;
        if (!size_is_constant(lattice->steps[i]) || size_is(lattice->steps[i], 0) ||
            size_is(shape->extents[i], 0))
            return NULL;
        axes_push(&rising, i);
    }
    if (rising.count == 1)
        return build_slice(builder, table, axis, lattice->first, shape->extents[rising.items[0]],
                           size_value(lattice->steps[rising.items[0]]));
    if (rising.count != 2) return NULL;
    bool taps_lead = !size_is_constant(shape->extents[rising.items[1]]);
    int frames = rising.items[taps_lead], taps = rising.items[!taps_lead];
    if (!size_is_constant(shape->extents[taps])) return NULL;
    Value *rest = build_slice(builder, table, axis, lattice->first,
                              size_subtract(value_extent(table, axis), lattice->first), 1);
    Value *windows =
        build_window(builder, rest, axis, shape->extents[frames], size_value(shape->extents[taps]),
                     size_value(lattice->steps[frames]), size_value(lattice->steps[taps]));
    return build_move_axis(builder, windows, axis, axis + taps_lead);
}

static Value *build_size_like(Builder *builder, const Size *size, Shape shape) {
    return build_broadcast_to(builder, build_size(builder, size), shape);
}

static Value *build_lattice(Builder *builder, const Type *type, const Size *const *steps) {
    const Size *zero = size_constant(&builder->module->sizes, 0);
    Value *sum = build_size_like(builder, zero, type->shape);
    for (int axis = 0; axis < type->shape.rank; axis++) {
        if (steps[axis] == zero) continue;
        Value *counts =
            build_broadcast(builder, build_iota(builder, zero, type->shape.extents[axis]),
                            type->shape, axes_range(axis, 1));
        sum = build_binary(builder, SCALAR_ADD, sum,
                           build_binary(builder, SCALAR_MULTIPLY, counts,
                                        build_size_like(builder, steps[axis], type->shape)));
    }
    return build_convert(builder, sum, type->element);
}

/* Folds the division or modulo that recovers rows or columns from flat positions, or returns
 * NULL. */
static Value *build_division(Builder *builder, ScalarOp scalar, const Value *left,
                             const Value *right) {
    Lattice dividend, divisor;
    if (!are_spaced(builder, left, NULL, &dividend) || !size_is(dividend.first, 0) ||
        !are_spaced(builder, right, NULL, &divisor) || divisor.first != divisor.last)
        return NULL;
    const Size *zero = dividend.first, *rest = zero, *steps[MAX_RANK];
    bool is_extent = false;
    for (int axis = 0; axis < dividend.shape.rank; axis++) {
        const Size *extent = dividend.shape.extents[axis], *step = dividend.steps[axis];
        const Size *whole = size_divide_exactly(step, divisor.first);
        if (!whole) rest = size_add(rest, size_multiply(step, size_offset(extent, -1)));
        steps[axis] = scalar == SCALAR_DIVIDE ? (whole ? whole : zero) : (whole ? zero : step);
        is_extent |= extent == divisor.first;
    }
    bool is_exact =
        size_at_most(size_offset(rest, 1), divisor.first) || (rest == zero && is_extent);
    if (!is_exact) return NULL;
    Value *result = build_lattice(builder, &(Type){left->type.element, dividend.shape}, steps);
    return build_reshape(builder, result, left->type.shape);
}

/* Whether each of the positions is sure to be below its limit, which is one number throughout. */
static bool are_below(Builder *builder, const Value *positions, const Value *limits) {
    const Size *limit = uniform_size(builder, limits);
    return limit && are_spaced(builder, positions, limit, &(Lattice){0});
}

/* Folds the arithmetic that exporters put around an index in case it is negative, and the checks of
 * its range. */
static Value *simplified_arithmetic(Builder *builder, const Op *op, Value *left, Value *right) {
    switch (op->attributes.scalar) {
    case SCALAR_LESS:
        if (value_is_number(right, 0) && are_spaced(builder, left, NULL, &(Lattice){0}))
            return build_number(builder, op_result(op), 0);
        return are_below(builder, left, right) ? build_number(builder, op_result(op), 1) : NULL;
    case SCALAR_LESS_EQUAL:
        return value_is_number(left, 0) && are_spaced(builder, right, NULL, &(Lattice){0})
                   ? build_number(builder, op_result(op), 1)
                   : NULL;
    case SCALAR_ABS: return are_spaced(builder, left, NULL, &(Lattice){0}) ? left : NULL;
    case SCALAR_DIVIDE:
    case SCALAR_MODULO: return build_division(builder, op->attributes.scalar, left, right);
    default: return NULL;
    }
}

/* Rebuilds a slice of a value that is computed from positions and constants alone, or returns NULL.
 * A triangular mask that is cut to the sequence's length is then recognised like any other. */
static Value *build_part(Builder *builder, Value *value, int axis, const Size *start,
                         const Size *length, int depth) {
    const Op *op = value->op;
    if (!op || !depth) return NULL;
    if (op->kind == OP_IOTA)
        return build_iota(builder, size_add(op->attributes.start, start), length);
    bool keeps_axes =
        op->kind == OP_BROADCAST || op->kind == OP_TRANSPOSE || op->kind == OP_RESHAPE;
    if (!keeps_axes && op->kind != OP_ELEMENTWISE) return NULL;
    Values parts = {0};
    EACH (i, op->operands) {
        Value *part = op_operand(op, i);
        int own = operand_axis(op, i, axis);
        if (own >= 0) part = build_part(builder, part, own, start, length, depth - 1);
        if (!part || own == AXIS_MIXED || (own == AXIS_ABSENT && !is_generated(part))) return NULL;
        PUSH(builder->module->arena, parts, part);
    }
    return build_like(builder, op, parts, shape_with(value->type.shape, axis, length));
}

static Value *view_at(Builder *builder, Value *table, int axis, const Value *positions,
                      int paired) {
    Lattice lattice;
    return are_spaced(builder, positions, value_extent(table, axis), &lattice) &&
                   lattice_remove_paired(&lattice, paired)
               ? build_view(builder, table, axis, &lattice)
               : NULL;
}

/* x[rows, columns] arrives as a gather of rows and then a gather within each row. This turns the
 * pair into one view of the flattened table, or returns NULL. */
static Value *view_at_pairs(Builder *builder, const Op *lookup, const Value *picked,
                            Value *columns) {
    const Op *first = value_defined_by(picked, OP_GATHER);
    int rank = value_rank(columns);
    if (!first || first->attributes.axis || lookup->attributes.axis != rank ||
        lookup->attributes.count != rank)
        return NULL;
    Value *table = op_operand(first, 0), *rows = op_operand(first, 1);
    if (!type_equal(&rows->type, &columns->type) ||
        !are_spaced(builder, rows, value_extent(table, 0), &(Lattice){0}) ||
        !are_spaced(builder, columns, value_extent(table, 1), &(Lattice){0}) ||
        rows->type.element != ELEMENT_I64)
        return NULL;
    const Size *width = value_extent(table, 1);
    Shape flat = shape_with(shape_remove(table->type.shape, 0), 0,
                            size_multiply(value_extent(table, 0), width));
    Value *starts = build_binary(builder, SCALAR_MULTIPLY, rows,
                                 build_size_like(builder, width, rows->type.shape));
    return view_at(builder, build_reshape(builder, table, flat), 0,
                   build_binary(builder, SCALAR_ADD, starts, columns), 0);
}

static Value *simplified(Rewriter *rewriter, const Op *op) {
    Builder *builder = rewriter->builder;
    const Attributes *attributes = &op->attributes;
    if (!op->operands.count) return NULL;
    Value *left = rewritten(rewriter, op_operand(op, 0)),
          *right = rewritten(rewriter, LAST(op->operands));
    if (op->kind == OP_ELEMENTWISE) return simplified_arithmetic(builder, op, left, right);
    if (op->kind == OP_SLICE && attributes->step == 1) {
        const Size *length = value_extent(op_result(op), attributes->axis);
        bool is_cut_to_fit =
            size_is_constant(value_extent(left, attributes->axis)) && !size_is_constant(length);
        return is_cut_to_fit && value_rank(left) > 1
                   ? build_part(builder, left, attributes->axis, attributes->start, length,
                                SEARCH_DEPTH)
                   : NULL;
    }
    if (op->kind == OP_CHECK_INDEX)
        return are_spaced(builder, left, attributes->length, &(Lattice){0}) ? left : NULL;
    if (op->kind == OP_SCATTER)
        return scatter_as_overlap_add(builder, attributes, rewritten_all(rewriter, op->operands));
    if (op->kind != OP_GATHER) return NULL;
    Value *view = attributes->count ? view_at_pairs(builder, op, left, right) : NULL;
    if (!view) view = view_at(builder, left, attributes->axis, right, attributes->count);
    return view ? build_reshape(builder, view, op_result(op)->type.shape) : NULL;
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
