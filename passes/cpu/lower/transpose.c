/* A copy that reads along the rows of its domain and writes along the columns, as packing a matrix
 * for a product does. It moves a square at a time, and turns that over in the registers.
 *
 *     for row, vector:                          for rows and columns, by the lanes:
 *       for lane: v[lane] = x[.., row]    ->      v[j] = x[column + j, row : row + lanes]
 *       y[row, vector] = v                        y[row + i, vector] = transposed(v)[i] */
#include "passes/lower/lowering.h"

/* Returns an axis of more than half a vector along which the reference's elements are consecutive,
 * or NO_AXIS. */
static int consecutive_axis(const Kernel *kernel, const Reference *reference, int lanes) {
    Sizes *sizes = reference->address->owner;
    const Size *lane = size_probe(sizes, 0, (Range){0, lanes - 1});
    const Size *vector = size_probe(sizes, 1, (Range){0, DIMENSION_LIMIT});
    for (int axis = 0; axis < kernel->domain.rank; axis++) {
        if (kernel->domain.extents[axis]->range.most <= lanes / 2) continue;
        Index point = kernel->point;
        point.at[axis] = size_add(size_scale(vector, lanes), lane);
        const Size *slope = size_slope(size_at(reference->address, &kernel->point, &point), lane);
        if (slope && size_is(slope, 1)) return axis;
    }
    return NO_AXIS;
}

static bool is_whole(const Size *extent, int lanes) {
    return size_is(size_modulo(extent, size_constant(extent->owner, lanes)), 0);
}

static bool is_plain_copy(const Kernel *kernel) {
    return !kernel->ops.count && !kernel->sweeps.count && kernel->outputs.count == 1 &&
           kernel->references.count == 2 && !kernel->outputs.items->update &&
           kernel->outputs.items->value->type.element == ELEMENT_F32;
}

bool schedule_transposition(const Kernel *kernel, const Target *target, Schedule *schedule) {
    if (target->lanes == 1 || !is_plain_copy(kernel)) return false;
    const Reference *references = kernel->references.items;
    int target_place = references[1].buffer == kernel->outputs.items->storage.buffer;
    int written = consecutive_axis(kernel, &references[target_place], target->lanes),
        read = consecutive_axis(kernel, &references[!target_place], target->lanes);
    if (written == NO_AXIS || read == NO_AXIS || written == read ||
        !is_whole(kernel->domain.extents[read], target->lanes))
        return false;
    Shape others = shape_remove(kernel->domain, written);
    *schedule = (Schedule){kernel,
                           target,
                           .column_axes = axes_range(written, 1),
                           .rows = shape_count(kernel->cost->owner, &others),
                           .columns = kernel->domain.extents[written],
                           .lanes = target->lanes,
                           .tile_rows = target->lanes,
                           .tile_vectors = 1,
                           .transposes = true};
    for (int axis = 0; axis < kernel->domain.rank; axis++)
        if (axis != written && axis != read) axes_push(&schedule->row_axes, axis);
    axes_push(&schedule->row_axes, read);
    return true;
}

static Index output_index(const Schedule *schedule, const Size *row, const Size *column) {
    Index point = schedule_point(schedule, row, column);
    return index_at(&schedule->kernel->outputs.items->index, &schedule->kernel->point, &point);
}

/* The last square of a row may be short of columns. It then reads its last column again. */
static void emit_square(Emitter *emitter, const Schedule *schedule, const Size *top,
                        const Size *left) {
    const Output *output = schedule->kernel->outputs.items;
    const Size *lane = emitter->lanes.lane, *last = size_offset(schedule->columns, -1);
    bool is_ragged = !is_whole(schedule->columns, schedule->lanes);
    LoopOp *vectors[MOST_LANES] = {0};
    for (int i = 0; i < schedule->lanes; i++) {
        const Size *column = size_offset(left, i);
        Index index = output_index(schedule, size_add(top, lane),
                                   is_ragged ? size_min(column, last) : column);
        vectors[i] = emit_element(emitter, output->value, &index);
    }
    transpose_square(&emitter->builder, vectors, schedule->lanes);
    if (is_ragged)
        emitter->lanes.count =
            emit_size(emitter, size_min(size_subtract(schedule->columns, left),
                                        size_constant(emitter->sizes, schedule->lanes)));
    for (int i = 0; i < schedule->lanes; i++) {
        Index index = output_index(schedule, size_offset(top, i), size_add(left, lane));
        emit_store(emitter, &output->storage, &index, vectors[i]);
    }
    emitter->lanes.count = NULL;
}

void emit_transposition(Emitter *emitter, const Schedule *schedule,
                        const Size *const range[KERNEL_RANGE_COUNT]) {
    const Size *lanes = size_constant(emitter->sizes, schedule->lanes);
    Counter square = count_from(emitter, "square", size_floordiv(range[KERNEL_FIRST_ROW], lanes),
                                size_floordiv(range[KERNEL_END_ROW], lanes), 1);
    Counter vector =
        count_from(emitter, "vector", range[KERNEL_FIRST_TILE], range[KERNEL_END_TILE], 1);
    emit_square(emitter, schedule, size_multiply(square.value, lanes),
                size_multiply(vector.value, lanes));
    count_end(emitter, vector);
    count_end(emitter, square);
}
