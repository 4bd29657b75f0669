/* Works out an element of a tensor of integers as a polynomial in its index, and reads the steps
 * from that. */
#include "passes/normal/lattice.h"

#include "ir/tensor/index.h"

/* These bound the search through operations and constants, and only limit compile time. */
enum { SEARCH_DEPTH = 12, LONGEST_TABLE = 1 << 16, HIGHEST_DEGREE = 4, MOST_TERMS = 16 };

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

/* Whether the product of two such sizes is short, and overflows no coefficient. */
static bool is_simple(const Size *size) {
    EACH (i, *size)
        if (size->terms[i].degree > HIGHEST_DEGREE || !is_small(size->terms[i].coefficient))
            return false;
    return size->count <= MOST_TERMS;
}

static const Size *arithmetic_at(Sizes *sizes, const Op *op, const Index *index, int depth) {
    ScalarOp scalar = op->attributes.scalar;
    if (scalar != SCALAR_ADD && scalar != SCALAR_SUBTRACT && scalar != SCALAR_MULTIPLY) return NULL;
    const Size *left = element_at(sizes, op_operand(op, 0), index, depth - 1);
    const Size *right = left ? element_at(sizes, op_operand(op, 1), index, depth - 1) : NULL;
    if (!right) return NULL;
    if (scalar != SCALAR_MULTIPLY)
        return (scalar == SCALAR_ADD ? size_add : size_subtract)(left, right);
    return is_simple(left) && is_simple(right) ? size_multiply(left, right) : NULL;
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

/* A quotient of the counter by a factor of its extent, which shows that the axis is two flattened
 * ones; or NULL. */
static const Atom *find_flattening(const Size *size, const Size *counter, const Size *extent) {
    EACH (i, *size) {
        for (int j = 0; j < size->terms[i].degree; j++) {
            const Atom *atom = size->terms[i].factors[j];
            if (atom->kind != ATOM_FLOORDIV) continue;
            if (atom->left == counter && size_divide_exactly(extent, atom->right)) return atom;
            const Atom *inner = find_flattening(atom->left, counter, extent);
            if (inner) return inner;
        }
    }
    return NULL;
}

typedef struct Split {
    const Atom *quotient;
    const Size *outer;
} Split;

static const Size *replace_quotient(const Atom *atom, const void *context) {
    const Split *split = context;
    return atom == split->quotient ? split->outer : NULL;
}

/* Splits the flattened axes of a shape and of its counters, and returns the element in the new
 * counters. */
static const Size *split_flattened(const Size *element, Shape *shape, Index *index) {
    for (int axis = 0; axis < shape->rank && shape->rank < MAX_RANK;) {
        const Size *counter = index->at[axis];
        const Atom *quotient = find_flattening(element, counter, shape->extents[axis]);
        if (!quotient) {
            axis++;
            continue;
        }
        const Size *width = quotient->right,
                   *rows = size_divide_exactly(shape->extents[axis], width);
        const Size *outer = counter_below(rows, "i"), *inner = counter_below(width, "i");
        element = size_replace_atoms(element, replace_quotient, &(Split){quotient, outer});
        element = size_substitute(element, counter, size_add(size_multiply(outer, width), inner));
        *shape = shape_insert(shape_with(*shape, axis, width), axis, rows);
        for (int later = index->rank++; later > axis + 1; later--)
            index->at[later] = index->at[later - 1];
        index->at[axis] = outer;
        index->at[axis + 1] = inner;
    }
    return element;
}

/* Whether the size can't be negative, given that no extent is. An extent such as (T - 5) / 3 has a
 * range that includes negative numbers, which a requirement of the entry rules out. */
static bool is_natural(const Size *size, const Shape *shape) {
    for (int axis = 0; axis < shape->rank && size->range.least < 0; axis++) {
        const Size *extent = shape->extents[axis];
        if (size_is_constant(extent)) continue;
        const Size *times = size_whole_quotient(size, size_of_term(size->owner, extent->terms[0]));
        if (times->range.least >= 0) size = size_subtract(size, size_multiply(times, extent));
    }
    return size->range.least >= 0;
}

/* Returns false unless the value is a lattice with no negative element. One of i64 may yet wrap. */
static bool find_lattice(Sizes *sizes, const Value *value, int depth, Lattice *lattice) {
    if (value_is_float(value)) return false;
    Index index = index_of_counters(&value->type.shape);
    const Size *first = element_at(sizes, value, &index, depth), *zero = size_constant(sizes, 0);
    if (!first) return false;
    *lattice = (Lattice){.shape = value->type.shape};
    first = split_flattened(first, &lattice->shape, &index);
    const Size *rise = zero;
    for (int axis = 0; axis < index.rank; axis++) {
        const Size *step = index.at[axis] == zero ? zero : size_slope(first, index.at[axis]);
        if (!step || !is_simple(step) || !is_natural(step, &lattice->shape) || varies(step, &index))
            return false;
        lattice->steps[axis] = step;
        if (step == zero) continue;
        first = size_substitute(first, index.at[axis], zero);
        rise = size_add(rise, size_multiply(step, size_offset(lattice->shape.extents[axis], -1)));
    }
    if (first->range.least < 0) return false;
    lattice->first = first;
    lattice->last = size_add(first, rise);
    return value->type.element == ELEMENT_I64 ||
           size_at_most(lattice->last, size_constant(sizes, INT32_MAX));
}

static bool may_wrap(const Lattice *lattice) {
    for (int axis = 0; axis < lattice->shape.rank; axis++)
        if (!is_small(lattice->steps[axis]->range.most)) return true;
    return lattice->first->range.most == INT64_MAX;
}

bool are_spaced(Builder *builder, const Value *positions, const Size *end, Lattice *lattice) {
    return find_lattice(&builder->module->sizes, positions, SEARCH_DEPTH, lattice) &&
           (end ? size_at_most(size_offset(lattice->last, 1), end) : !may_wrap(lattice));
}

const Size *uniform_size(Builder *builder, const Value *value) {
    Index index = index_of_counters(&value->type.shape);
    const Size *size = element_at(&builder->module->sizes, value, &index, SEARCH_DEPTH);
    int64_t most = value->type.element == ELEMENT_I32 ? INT32_MAX : INT64_MAX - 1;
    bool fits = size && -most <= size->range.least && size->range.most <= most;
    return fits && !varies(size, &index) ? size : NULL;
}

void lattice_remove_axis(Lattice *lattice, int axis) {
    const Size *rise =
        size_multiply(lattice->steps[axis], size_offset(lattice->shape.extents[axis], -1));
    lattice->last = size_subtract(lattice->last, rise);
    lattice->shape = shape_remove(lattice->shape, axis);
    for (; axis < lattice->shape.rank; axis++)
        lattice->steps[axis] = lattice->steps[axis + 1];
}

bool lattice_remove_paired(Lattice *lattice, int count) {
    for (; count; count--) {
        if (!size_is(lattice->steps[0], 0)) return false;
        lattice_remove_axis(lattice, 0);
    }
    return true;
}
