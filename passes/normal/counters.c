/* counters: a lookup at evenly spaced positions is a view.
 *
 *     recur t in arange(T) { ... x[:, t] ... }        ->      recur x_t in x along 1 { ... }
 *     x[4 * arange(N)[:, none] + arange(16)]          ->      windows(x, 0, 16, 4)
 *
 * The hoist pass has already moved the first lookup in front of its loop. The second is how
 * exporters cut a signal into frames. A view copies nothing, and can be streamed. The checks and
 * divisions that surround such positions are folded here too, so that later passes can prove a mask
 * made of them to be causal. */
#include "ir/tensor/index.h"
#include "passes/analysis/tiling.h"
#include "passes/passes.h"

/* These bound the search through operations and constants, and only limit compile time. */
enum { SEARCH_DEPTH = 12, LONGEST_TABLE = 1 << 16 };

/* A tensor of integers that start at `first`, and rise by a fixed step along each axis up to
 * `last`. */
typedef struct Lattice {
    const Size *first, *last, *steps[MAX_RANK];
} Lattice;

static bool is_small(int64_t number) {
    return INT32_MIN <= number && number <= INT32_MAX;
}

/* An element of a constant whose elements are evenly spaced in row-major order; else NULL. */
static const Size *progression_at(Sizes *sizes, const Op *constant, const Index *index) {
    const Scalar *data = constant->attributes.data;
    int64_t count = op_data_count(constant);
    if (!count || count > LONGEST_TABLE) return NULL;
    for (int64_t i = 0; i < count; i++)
        if (!is_small(data[i].integer) ||
            (i > 1 && data[i].integer - data[i - 1].integer != data[1].integer - data[0].integer))
            return NULL;
    const Size *place = size_constant(sizes, 0);
    for (int axis = 0; axis < index->rank; axis++)
        place = size_add(size_multiply(place, value_extent(op_result(constant), axis)),
                         index->at[axis]);
    return size_offset(size_scale(place, count > 1 ? data[1].integer - data[0].integer : 0),
                       data[0].integer);
}

static const Size *element_at(Sizes *sizes, const Value *value, const Index *index, int depth);

static bool has_small_range(const Size *size) {
    return is_small(size->range.least) && is_small(size->range.most);
}

static const Size *arithmetic_at(Sizes *sizes, const Op *op, const Index *index, int depth) {
    ScalarOp scalar = op->attributes.scalar;
    if (scalar != SCALAR_ADD && scalar != SCALAR_SUBTRACT && scalar != SCALAR_MULTIPLY) return NULL;
    const Size *left = element_at(sizes, op_operand(op, 0), index, depth - 1);
    const Size *right = left ? element_at(sizes, op_operand(op, 1), index, depth - 1) : NULL;
    if (!right) return NULL;
    if (scalar != SCALAR_MULTIPLY)
        return (scalar == SCALAR_ADD ? size_add : size_subtract)(left, right);
    return has_small_range(left) && has_small_range(right) ? size_multiply(left, right) : NULL;
}

static bool find_lattice(Sizes *sizes, const Value *value, int depth, Lattice *lattice);

/* Returns an element of an integer tensor as a symbolic size, or NULL. It assumes that no i32
 * wraps, so the caller must check that the whole value fits. */
static const Size *element_at(Sizes *sizes, const Value *value, const Index *index, int depth) {
    const Op *op = value->op;
    Element element = value->type.element;
    if (!op || !depth || (element != ELEMENT_I32 && element != ELEMENT_I64)) return NULL;
    if (op->kind == OP_SIZE) return op->attributes.start;
    if (op->kind == OP_IOTA) return size_add(op->attributes.start, index->at[0]);
    if (op->kind == OP_CONSTANT) return progression_at(sizes, op, index);
    if (op_info(op->kind)->is_view) {
        Index inner = operand_index(op, 0, index, NULL);
        return element_at(sizes, op_operand(op, 0), &inner, depth);
    }
    if (op->kind != OP_ELEMENTWISE) return NULL;
    if (op->attributes.scalar != SCALAR_CONVERT) return arithmetic_at(sizes, op, index, depth);
    bool widens = element == ELEMENT_I64;
    return !widens || find_lattice(sizes, op_operand(op, 0), depth / 2, &(Lattice){0})
               ? element_at(sizes, op_operand(op, 0), index, depth - 1)
               : NULL;
}

static bool varies(const Size *size, const Index *counters) {
    for (int axis = 0; axis < counters->rank; axis++)
        if (size_is_variable(counters->at[axis]) && size_mentions(size, counters->at[axis]))
            return true;
    return false;
}

/* Returns false unless the value is a lattice with no negative element. */
static bool find_lattice(Sizes *sizes, const Value *value, int depth, Lattice *lattice) {
    if (value_is_float(value)) return false;
    Index index = index_of_counters(&value->type.shape);
    const Size *first = element_at(sizes, value, &index, depth), *zero = size_constant(sizes, 0);
    const Size *rise = zero;
    *lattice = (Lattice){0};
    for (int axis = 0; first && axis < index.rank; axis++) {
        const Size *step = index.at[axis] == zero ? zero : size_slope(first, index.at[axis]);
        if (!step || step->range.least < 0 || !has_small_range(step) || varies(step, &index))
            return false;
        lattice->steps[axis] = step;
        if (step == zero) continue;
        first = size_substitute(first, index.at[axis], zero);
        rise = size_add(rise, size_multiply(step, size_offset(value_extent(value, axis), -1)));
    }
    if (!first || first->range.least < 0) return false;
    lattice->first = first;
    lattice->last = size_add(first, rise);
    return value->type.element == ELEMENT_I64 ||
           size_at_most(lattice->last, size_constant(sizes, INT32_MAX));
}

/* Whether the positions are a lattice, and are all below `end` if there is one. */
static bool are_spaced(Builder *builder, const Value *positions, const Size *end,
                       Lattice *lattice) {
    return find_lattice(&builder->module->sizes, positions, SEARCH_DEPTH, lattice) &&
           (!end || size_at_most(size_offset(lattice->last, 1), end));
}

/* Whether the positions go up by one in row-major order. */
static bool is_dense(const Value *positions, const Lattice *lattice) {
    const Size *count = size_constant(lattice->first->owner, 1);
    for (int axis = value_rank(positions) - 1; axis >= 0; axis--) {
        if (!size_is(value_extent(positions, axis), 1) && lattice->steps[axis] != count)
            return false;
        count = size_multiply(count, value_extent(positions, axis));
    }
    return true;
}

/* Returns a view of the table at positions that are consecutive, or rise along one or two axes. It
 * returns NULL for any other positions. */
static Value *build_view(Builder *builder, Value *table, int axis, const Value *positions,
                         const Lattice *lattice) {
    if (is_dense(positions, lattice))
        return build_slice(builder, table, axis, lattice->first,
                           shape_count(&builder->module->sizes, &positions->type.shape), 1);
    Axes rising = {0};
    for (int i = 0; i < value_rank(positions); i++) {
        if (size_is(value_extent(positions, i), 1)) continue;
        if (!size_is_constant(lattice->steps[i]) || size_is(lattice->steps[i], 0) ||
            size_is(value_extent(positions, i), 0))
            return NULL;
        axes_push(&rising, i);
    }
    if (rising.count == 1)
        return build_slice(builder, table, axis, lattice->first,
                           value_extent(positions, rising.items[0]),
                           size_value(lattice->steps[rising.items[0]]));
    if (rising.count != 2) return NULL;
    bool taps_lead = !size_is_constant(value_extent(positions, rising.items[1]));
    int frames = rising.items[taps_lead], taps = rising.items[!taps_lead];
    if (!size_is_constant(value_extent(positions, taps))) return NULL;
    Value *rest = build_slice(builder, table, axis, lattice->first,
                              size_subtract(value_extent(table, axis), lattice->first), 1);
    Value *windows =
        build_window(builder, rest, axis, value_extent(positions, frames),
                     size_value(value_extent(positions, taps)), size_value(lattice->steps[frames]),
                     size_value(lattice->steps[taps]));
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
    for (int axis = 0; axis < value_rank(left); axis++) {
        const Size *extent = value_extent(left, axis), *step = dividend.steps[axis];
        const Size *whole = size_divide_exactly(step, divisor.first);
        if (!whole) rest = size_add(rest, size_multiply(step, size_offset(extent, -1)));
        steps[axis] = scalar == SCALAR_DIVIDE ? (whole ? whole : zero) : (whole ? zero : step);
        is_extent |= extent == divisor.first;
    }
    bool is_exact =
        size_at_most(size_offset(rest, 1), divisor.first) || (rest == zero && is_extent);
    return is_exact ? build_lattice(builder, &left->type, steps) : NULL;
}

/* Folds the arithmetic that exporters put around an index in case it is negative. */
static Value *simplified_arithmetic(Builder *builder, const Op *op, Value *left, Value *right) {
    switch (op->attributes.scalar) {
    case SCALAR_LESS:
        return value_is_number(right, 0) && are_spaced(builder, left, NULL, &(Lattice){0})
                   ? build_number(builder, op_result(op), 0)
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

static Value *view_at(Builder *builder, Value *table, int axis, const Value *positions) {
    Lattice lattice;
    return are_spaced(builder, positions, value_extent(table, axis), &lattice)
               ? build_view(builder, table, axis, positions, &lattice)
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
                   build_binary(builder, SCALAR_ADD, starts, columns));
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
    if (op->kind != OP_GATHER) return NULL;
    Value *view = attributes->count ? view_at_pairs(builder, op, left, right)
                                    : view_at(builder, left, attributes->axis, right);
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
