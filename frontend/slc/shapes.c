/* Shapes and axes as the user gives them, and NumPy's broadcasting. */
#include "frontend/slc/elaborator.h"

#include "support/integer.h"

/* The most elements in a tensor. That is more than any machine holds, but attention's scores, which
 * are never stored, may come near it. */
#define ELEMENT_LIMIT 0x1p54

/* The most atoms in a size, counted as it would be printed. Work on sizes is recursive, so they
 * must stay small. */
enum { ATOM_LIMIT = 1000 };

static bool has_few_atoms(const Size *size, int *budget) {
    EACH (i, *size) {
        for (int j = 0; j < size->terms[i].degree; j++) {
            const Atom *atom = size->terms[i].factors[j];
            if (--*budget < 0) return false;
            if (atom->kind == ATOM_VARIABLE) continue;
            if (!has_few_atoms(atom->left, budget) || !has_few_atoms(atom->right, budget))
                return false;
        }
    }
    return true;
}

void check_size(Elaborator *e, const Size *size) {
    int budget = ATOM_LIMIT;
    if (!has_few_atoms(size, &budget)) reject(e, "this run-time size has grown too intricate");
}

const char *type_text(Elaborator *e, const Value *value) {
    return type_string(e->arena, &value->type);
}

void check_rank(Elaborator *e, int rank) {
    if (rank > MAX_RANK)
        reject(e, "this needs %d axes, but a tensor has at most %d", rank, MAX_RANK);
}

void check_shape(Elaborator *e, const Shape *shape) {
    double count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        const Size *extent = shape->extents[axis];
        check_size(e, extent);
        int64_t least = extent->count ? extent->terms[0].coefficient : 0;
        count *= (double)larger(larger(least, extent->range.least), 1);
    }
    if (count > ELEMENT_LIMIT)
        reject(e, "a tensor of shape %s is too large", shape_string(e->arena, shape));
}

const Size *expect_extent(Elaborator *e, const Object *object, const char *what) {
    const Size *extent = expect_size(e, object, what);
    if (!assume_at_most(e, constant_size(e, 0), extent))
        reject(e, "%s can't be negative, but is %s", what, size_string(extent));
    return extent;
}

Shape expect_shape(Elaborator *e, const Object *object) {
    Objects extents = expect_list(e, object, "a shape");
    check_rank(e, extents.count);
    Shape shape = {.rank = extents.count};
    EACH (i, extents)
        shape.extents[i] = expect_extent(e, extents.items[i], "an extent");
    check_shape(e, &shape);
    return shape;
}

int expect_axis(Elaborator *e, const Object *object, int rank) {
    int64_t axis = expect_integer(e, object, "an axis");
    if (!rank) reject(e, "a scalar, of shape [], has no axis %lld", (long long)axis);
    if (axis < -rank || axis >= rank)
        reject(e, "the axis must be in %d..%d, but is %lld", -rank, rank - 1, (long long)axis);
    return (int)(axis < 0 ? axis + rank : axis);
}

Axes expect_axes(Elaborator *e, const Object *object, int rank) {
    Objects items = object->kind == OBJECT_LIST ? object->items : OBJECTS(object);
    Axes axes = {0};
    EACH (i, items) {
        int axis = expect_axis(e, items.items[i], rank);
        if (axes_find(&axes, axis) >= 0) reject(e, "axis %d is listed twice", axis);
        axes_push(&axes, axis);
    }
    return axes;
}

const Object *make_shape(Elaborator *e, const Shape *shape, int first, int end) {
    Objects extents = {0};
    for (int axis = first; axis < end; axis++)
        PUSH(e->arena, extents, make_size(e, shape->extents[axis]));
    return make_list(e, extents);
}

bool shapes_known_equal(Elaborator *e, const Shape *left, const Shape *right) {
    if (left->rank != right->rank) return false;
    for (int axis = 0; axis < left->rank; axis++)
        if (!extents_agree(e, left->extents[axis], right->extents[axis])) return false;
    return true;
}

bool broadcast_with(Elaborator *e, Shape *shape, const Shape *other) {
    Shape joined = *shape;
    while (joined.rank < other->rank)
        joined = shape_insert(joined, 0, constant_size(e, 1));
    for (int axis = 0; axis < other->rank; axis++) {
        const Size **own = &joined.extents[axis + joined.rank - other->rank];
        if (size_is(*own, 1))
            *own = other->extents[axis];
        else if (!size_is(other->extents[axis], 1) && !extents_agree(e, *own, other->extents[axis]))
            return false;
    }
    check_shape(e, &joined);
    *shape = joined;
    return true;
}

Shape common_shape(Elaborator *e, Objects operands, const char *what) {
    Shape shape = {0};
    EACH (i, operands) {
        Shape own = shape_of(operands.items[i]);
        if (!broadcast_with(e, &shape, &own))
            reject(e, "%s can't broadcast %s with %s", what, shape_string(e->arena, &shape),
                   shape_string(e->arena, &own));
    }
    return shape;
}

bool join_alternatives(Elaborator *e, Shape *shape, const Shape *other) {
    return is_in_trial_run(e) ? shapes_known_equal(e, shape, other)
                              : broadcast_with(e, shape, other);
}

bool broadcasts_to(Elaborator *e, const Shape *from, const Shape *to) {
    Shape joined = *to;
    if (!broadcast_with(e, &joined, from) || joined.rank != to->rank) return false;
    /* A trial run learns here that an extent which meets a 1 must be 1 itself. */
    return e->options->trial ? shapes_known_equal(e, &joined, to) : shape_equal(&joined, to);
}

Value *stretch(Elaborator *e, Value *value, Shape shape) {
    /* Extents that are equal only by a requirement are first given the same spelling. */
    Shape spelled = value->type.shape;
    for (int axis = 0; axis < spelled.rank; axis++)
        if (!size_is(spelled.extents[axis], 1))
            spelled.extents[axis] = shape.extents[axis + shape.rank - spelled.rank];
    return build_broadcast_to(&e->builder, build_reshape(&e->builder, value, spelled), shape);
}
