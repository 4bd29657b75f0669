/* A scatter that adds at evenly spaced positions is an overlap-add, which can be streamed and
 * vectorised. With frames x[F, 8] that are 4 apart:
 *
 *     index_add(zeros([4 * F + 4]), 4 * arange(F)[:, none] + arange(8), x)
 *
 *     ->    parts = reshape(pad(x, 0, 1, 1), [2 * F + 4, 4])
 *           flatten(sum(windows(parts[1:], 0, 2, step=2), 1))
 *
 * Each frame is cut into parts of one hop. A row of the result is the sum of the last part of one
 * frame, the part before that of the next frame, and so on. Those are evenly spaced among all the
 * parts, so one window reads them, however many frames overlap. */
#include "passes/normal/overlap_add.h"

#include "passes/normal/normal.h"
#include "support/integer.h"

/* Where neither of the hop and the dilation divides the other, zeros are put in until one does.
 * This limits the factor by which that adds to the work. */
enum { MOST_STUFFING = 8 };

static const Size *constant(Builder *builder, int64_t value) {
    return size_constant(&builder->module->sizes, value);
}

static Value *pad_by(Builder *builder, Value *value, int axis, int64_t before, int64_t after) {
    return build_pad(builder, value, axis, constant(builder, before), constant(builder, after),
                     (Scalar){0});
}

static Value *merge_with_next(Builder *builder, Value *value, int axis) {
    const Size *extent = size_multiply(value_extent(value, axis), value_extent(value, axis + 1));
    return build_reshape(builder, value,
                         shape_with(shape_remove(value->type.shape, axis), axis, extent));
}

Value *build_stuffed(Builder *builder, Value *value, int axis, int64_t factor) {
    if (factor == 1) return value;
    Shape split = shape_insert(value->type.shape, axis + 1, constant(builder, 1));
    Value *rows = pad_by(builder, build_reshape(builder, value, split), axis + 1, 0, factor - 1);
    return merge_with_next(builder, rows, axis);
}

/* Sums the parts x[i, k] that have the same i + k * delay. */
static Value *sum_diagonals(Builder *builder, Value *parts, int axis, int64_t delay) {
    int64_t count = size_value(value_extent(parts, axis + 1)), reach = (count - 1) * delay;
    if (count == 1) return merge_with_next(builder, parts, axis);
    const Size *rows = size_offset(value_extent(parts, axis), reach);
    Value *flat = merge_with_next(builder, pad_by(builder, parts, axis, reach, reach), axis);
    flat = build_slice(builder, flat, axis, constant(builder, count - 1),
                       size_offset(value_extent(flat, axis), 1 - count), 1);
    Value *diagonals = build_window(builder, flat, axis, rows, count, count, count * delay - 1);
    return build_reduce(builder, SCALAR_ADD, diagonals, axes_range(axis + 1, 1));
}

/* Overlaps frames whose taps are next to each other. */
static Value *overlap_dense(Builder *builder, Value *frames, int axis, int64_t hop) {
    int64_t taps = size_value(value_extent(frames, axis + 1)), count = ceil_divide(taps, hop);
    Shape cut = shape_with(frames->type.shape, axis + 1, constant(builder, hop));
    Value *parts = build_reshape(builder, pad_by(builder, frames, axis + 1, 0, count * hop - taps),
                                 shape_insert(cut, axis + 1, constant(builder, count)));
    return merge_with_next(builder, sum_diagonals(builder, parts, axis, 1), axis);
}

/* Puts the sum in its place among zeros. A stream can follow a constant padding that is cut short
 * again, so that is preferred. */
static Value *place(Builder *builder, Value *sum, Overlap overlap) {
    const Size *zero = constant(builder, 0), *hop = constant(builder, overlap.hop);
    const Size *gap =
        size_subtract(overlap.length, size_add(overlap.first, value_extent(sum, overlap.axis)));
    const Size *after = size_max(gap, zero);
    if (!size_is_constant(after) && size_at_most(gap, hop)) after = hop;
    Value *padded = build_pad(builder, sum, overlap.axis, overlap.first, after, (Scalar){0});
    return build_slice(builder, padded, overlap.axis, zero, overlap.length, 1);
}

Value *build_overlap_add(Builder *builder, Value *frames, Overlap overlap) {
    int axis = overlap.axis;
    if (size_is(value_extent(frames, axis + 1), 1)) overlap.dilation = overlap.hop;
    int64_t spacing = common_divisor(overlap.hop, overlap.dilation);
    int64_t hop = overlap.hop / spacing, dilation = overlap.dilation / spacing;
    if (value_rank(frames) == MAX_RANK || smaller(hop, dilation) > MOST_STUFFING) return NULL;
    Value *sum =
        hop <= dilation
            ? sum_diagonals(builder, build_stuffed(builder, frames, axis, hop), axis, dilation)
            : overlap_dense(builder, build_stuffed(builder, frames, axis + 1, dilation), axis, hop);
    return place(builder, build_stuffed(builder, sum, axis, spacing), overlap);
}

/* A scatter's updates, whose axes from `axis` on are those of the lattice, and the `length` of the
 * axis that they are added along. */
typedef struct Spread {
    Value *updates;
    int axis;
    Lattice lattice;
    const Size *length;
} Spread;

/* Exporters flatten the batch and the channels into the axis that they scatter along. This takes
 * such an axis out of the lattice if each of its positions has a block of the base to itself. */
static bool split_outer(Builder *builder, Spread *spread, int axis) {
    Lattice rest = spread->lattice;
    const Size *step = rest.steps[axis];
    if (size_multiply(step, rest.shape.extents[axis]) != spread->length) return false;
    lattice_remove_axis(&rest, axis);
    if (!size_at_most(size_offset(rest.last, 1), step)) return false;
    *spread = (Spread){build_move_axis(builder, spread->updates, spread->axis + axis, spread->axis),
                       spread->axis + 1, rest, step};
    return true;
}

/* The same for an axis whose positions are consecutive, and move as a whole. */
static bool split_inner(Builder *builder, Spread *spread, int axis) {
    Lattice rest = spread->lattice;
    const Size *extent = rest.shape.extents[axis];
    if (!size_is(rest.steps[axis], 1) || rest.shape.rank < 2) return false;
    lattice_remove_axis(&rest, axis);
    const Size *length = size_divide_exactly(spread->length, extent);
    rest.first = size_divide_exactly(rest.first, extent);
    rest.last = size_divide_exactly(rest.last, extent);
    for (int i = 0; i < rest.shape.rank; i++) {
        rest.steps[i] = size_divide_exactly(rest.steps[i], extent);
        if (!rest.steps[i]) return false;
    }
    if (!length || !rest.first || !rest.last) return false;
    *spread = (Spread){build_move_axis(builder, spread->updates, spread->axis + axis,
                                       spread->axis + rest.shape.rank),
                       spread->axis, rest, length};
    return true;
}

static bool split_any(Builder *builder, Spread *spread) {
    for (int axis = 0; axis < spread->lattice.shape.rank; axis++)
        if (split_outer(builder, spread, axis) || split_inner(builder, spread, axis)) return true;
    return false;
}

/* The updates among zeros, if at most two axes are left; otherwise NULL. */
static Value *overlap_spread(Builder *builder, Spread spread) {
    Lattice *lattice = &spread.lattice;
    const Size *one = constant(builder, 1);
    Value *frames = spread.updates;
    for (; lattice->shape.rank < 2;
         lattice->shape = shape_insert(lattice->shape, lattice->shape.rank, one)) {
        int rank = lattice->shape.rank;
        lattice->steps[rank] = rank ? lattice->steps[0] : one;
        frames = build_reshape(builder, frames,
                               shape_insert(frames->type.shape, spread.axis + rank, one));
    }
    const Size *const *steps = lattice->steps, *const *extents = lattice->shape.extents;
    if (lattice->shape.rank > 2 || !size_is_constant(steps[0]) || !size_is_constant(steps[1]))
        return NULL;
    bool taps_lead = !size_is_constant(extents[1]) ||
                     (size_is_constant(extents[0]) && size_value(steps[0]) < size_value(steps[1]));
    if (!size_is_constant(extents[!taps_lead])) return NULL;
    frames = build_move_axis(builder, frames, spread.axis + taps_lead, spread.axis);
    return build_overlap_add(builder, frames,
                             (Overlap){spread.axis, size_value(steps[taps_lead]),
                                       size_value(steps[!taps_lead]), lattice->first,
                                       spread.length});
}

/* Removes the axes of one position. Returns false if the positions repeat along another. */
static bool keep_rising_axes(Lattice *lattice) {
    for (int axis = lattice->shape.rank - 1; axis >= 0; axis--) {
        const Size *extent = lattice->shape.extents[axis];
        if (size_is(extent, 1))
            lattice_remove_axis(lattice, axis);
        else if (size_is(extent, 0) || size_is(lattice->steps[axis], 0))
            return false;
    }
    return true;
}

/* An overlap-add writes the whole axis, while a scatter of a few updates can work in place. */
static bool covers_axis(Builder *builder, const Lattice *lattice, const Size *length) {
    const Size *count = shape_count(&builder->module->sizes, &lattice->shape);
    return !size_is_constant(count) || size_at_most(length, count);
}

Value *scatter_as_overlap_add(Builder *builder, const Attributes *scatter, Values operands) {
    Value *base = operands.items[0];
    Spread spread = {.axis = scatter->axis, .length = value_extent(base, scatter->axis)};
    Lattice *lattice = &spread.lattice;
    if (scatter->scalar != SCALAR_ADD || scatter->is_compensated ||
        !are_spaced(builder, operands.items[1], spread.length, lattice) ||
        !lattice_remove_paired(lattice, scatter->count) || !keep_rising_axes(lattice) ||
        value_rank(base) + lattice->shape.rank + 2 > MAX_RANK ||
        !covers_axis(builder, lattice, spread.length))
        return NULL;
    Shape shape = shape_remove(base->type.shape, spread.axis);
    for (int axis = 0; axis < lattice->shape.rank; axis++)
        shape = shape_insert(shape, spread.axis + axis, lattice->shape.extents[axis]);
    spread.updates = build_normal_view(builder, operands.items[2], shape);
    while (split_any(builder, &spread))
        continue;
    Value *sum = overlap_spread(builder, spread);
    if (!sum) return NULL;
    sum = build_binary(builder, SCALAR_ADD, build_normal_view(builder, base, sum->type.shape), sum);
    return build_reshape(builder, sum, base->type.shape);
}
