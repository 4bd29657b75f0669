/* Spells each chain of reshapes, transposes and broadcasts in one way.
 *
 *     a = reshape k : [B * H, T, D]
 *     b = transpose a axes=[0, 2, 1]        ->      c = transpose k axes=[0, 1, 3, 2]
 *     c = reshape b : [B, H, D, T]
 *
 * A chain can only cut its source's axes into pieces, reorder those, add pieces along which it
 * repeats, and join neighbours. So it becomes a reshape into the fewest pieces, a transpose, a
 * reshape that joins, and a broadcast, each only if it is needed. One more reshape follows if an
 * axis repeats only in part, as shared keys do for a group of heads. A reshape that fits no such
 * pieces, as from [6, 4] to [4, 6], is the source of a new chain. */
#include "passes/normal/normal.h"

#include <string.h>

enum { REPEATED = -1 };

/* An axis of the source, a factor of one, or a run of them. */
typedef struct Piece {
    const Size *extent;
    int place; /* among the source's pieces, from the outermost; or REPEATED */
} Piece;

typedef struct View {
    Value *source;
    int count;
    Piece pieces[MAX_RANK];   /* in the order of the result; none has an extent of one */
    int starts[MAX_RANK + 1]; /* each axis of the result is the pieces from here to the next */
} View;

static View view_of_source(Value *source) {
    View view = {.source = source};
    for (int axis = 0; axis < value_rank(source); axis++) {
        const Size *extent = value_extent(source, axis);
        if (!size_is(extent, 1)) view.pieces[view.count] = (Piece){extent, view.count};
        view.starts[axis + 1] = view.count += !size_is(extent, 1);
    }
    return view;
}

static void shift_places(View *view, int after, int shift) {
    for (int i = 0; after != REPEATED && i < view->count; i++)
        if (view->pieces[i].place > after) view->pieces[i].place += shift;
}

/* Cuts a piece in two, of which the first has this extent. */
static bool split_piece(View *view, int index, const Size *outer) {
    Piece *piece = &view->pieces[index];
    const Size *inner = size_divide_exactly(piece->extent, outer);
    if (!inner || view->count == MAX_RANK) return false;
    shift_places(view, piece->place, 1);
    memmove(piece + 1, piece, (size_t)(view->count++ - index) * sizeof *piece);
    piece[0].extent = outer;
    piece[1].extent = inner;
    piece[1].place += piece->place != REPEATED;
    return true;
}

static bool apply_reshape(View *view, const Shape *shape) {
    int next = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        for (const Size *rest = shape->extents[axis]; !size_is(rest, 1); next++) {
            if (next == view->count || size_is(rest, 0) || size_is(view->pieces[next].extent, 0))
                return false;
            if (!size_divide_exactly(rest, view->pieces[next].extent) &&
                !split_piece(view, next, rest))
                return false;
            rest = size_divide_exactly(rest, view->pieces[next].extent);
        }
        view->starts[axis + 1] = next;
    }
    return next == view->count;
}

/* A transpose or a broadcast takes each axis of its result from its operand, or repeats. */
static bool apply_movement(View *view, const Op *op) {
    const View old = *view;
    const Axes *axes = &op->attributes.axes;
    view->count = 0;
    for (int axis = 0; axis < value_rank(op_result(op)); axis++) {
        int own = op->kind == OP_TRANSPOSE ? axes->items[axis] : axes_find(axes, axis);
        Piece repeated = {value_extent(op_result(op), axis), REPEATED};
        const Piece *first = own < 0 ? &repeated : &old.pieces[old.starts[own]];
        int count = own < 0 ? !size_is(repeated.extent, 1) : old.starts[own + 1] - old.starts[own];
        if (view->count + count > MAX_RANK) return false;
        memcpy(&view->pieces[view->count], first, (size_t)count * sizeof *first);
        view->starts[axis + 1] = view->count += count;
    }
    return true;
}

static View view_of(Value *value) {
    const Op *op = value->op;
    if (!op || (op->kind != OP_RESHAPE && op->kind != OP_TRANSPOSE && op->kind != OP_BROADCAST))
        return view_of_source(value);
    View view = view_of(op_operand(op, 0));
    bool fits = op->kind == OP_RESHAPE ? apply_reshape(&view, &value->type.shape)
                                       : apply_movement(&view, op);
    return fits ? view : view_of_source(value);
}

static bool starts_axis(const View *view, int rank, int index) {
    for (int axis = 0; axis < rank; axis++)
        if (view->starts[axis] == index) return true;
    return false;
}

/* Whether the piece shares its axis of the result with the one before, and both repeat or neither.
 */
static bool continues(const View *view, int rank, int index) {
    const Piece *piece = &view->pieces[index];
    return !starts_axis(view, rank, index) &&
           (piece[-1].place == REPEATED) == (piece->place == REPEATED);
}

/* Joins the pieces that are neighbours in the source as well. */
static void join_pieces(View *view, int rank) {
    for (int i = view->count - 1; i > 0; i--) {
        Piece *outer = &view->pieces[i - 1], *inner = outer + 1;
        if (!continues(view, rank, i) ||
            (inner->place != REPEATED && inner->place != outer->place + 1))
            continue;
        outer->extent = size_multiply(outer->extent, inner->extent);
        memmove(inner, inner + 1, (size_t)(--view->count - i) * sizeof *inner);
        shift_places(view, outer->place, -1);
        for (int axis = 0; axis <= rank; axis++)
            view->starts[axis] -= view->starts[axis] > i;
    }
}

static Value *build_view(Builder *builder, const View *view, Shape shape) {
    Shape split = {0}, joined = {0}, spread = {0};
    Axes order = {0}, places = {0};
    for (int i = 0; i < view->count; i++) {
        const Piece *piece = &view->pieces[i];
        bool joins = continues(view, shape.rank, i);
        const Size **extent = &spread.extents[joins ? spread.rank - 1 : spread.rank++];
        *extent = joins ? size_multiply(*extent, piece->extent) : piece->extent;
        if (piece->place == REPEATED) continue;
        split.extents[piece->place] = piece->extent;
        split.rank++;
        axes_push(&order, piece->place);
        if (!joins) axes_push(&places, spread.rank - 1);
    }
    EACH (i, places)
        joined.extents[joined.rank++] = spread.extents[places.items[i]];
    Value *value = build_transpose(builder, build_reshape(builder, view->source, split), order);
    value = build_broadcast(builder, build_reshape(builder, value, joined), spread, places);
    return build_reshape(builder, value, shape);
}

Value *build_normal_view(Builder *builder, Value *value, Shape shape) {
    View view = view_of(value);
    if (!apply_reshape(&view, &shape)) return build_reshape(builder, value, shape);
    join_pieces(&view, shape.rank);
    return build_view(builder, &view, shape);
}
