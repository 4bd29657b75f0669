/* Chooses the order of a scratch buffer's axes. It is row-major, unless the kernel that writes the
 * buffer would then need strided stores.
 *
 *     y = transpose(x @ W)          has the shape [B, C, T], and lies as [B, T, C] */
#include "passes/analysis/work.h"
#include "passes/kernels/planner.h"

/* Returns the axis along which the product that the value comes from is vectorised, or NO_AXIS. */
static int written_axis(const Value *value, int *visits) {
    const Op *op = value->op;
    if (!op || op->kind == OP_BROADCAST || !value_rank(value) || --*visits < 0) return NO_AXIS;
    if (op->kind == OP_CONTRACT) return is_long_sum(op) ? value_rank(value) - 1 : NO_AXIS;
    if (op->kind == OP_TRANSPOSE) {
        int axis = written_axis(op_operand(op, 0), visits);
        return axis == NO_AXIS ? NO_AXIS : axes_find(&op->attributes.axes, axis);
    }
    if (op->kind != OP_ELEMENTWISE && op->kind != OP_CONCAT && op->kind != OP_SLICE) return NO_AXIS;
    int axis = NO_AXIS;
    for (int i = op->operands.count - 1; i >= 0 && axis == NO_AXIS; i--)
        axis = written_axis(op_operand(op, i), visits);
    return axis;
}

/* Whether the value is elementwise work on a sweep's outputs. Fusion goes backwards, so that sweep
 * will only join the value's kernel after the layout is chosen. */
static bool follows_sweep(const Value *value, int depth) {
    const Op *op = value->op;
    if (!op || !depth) return false;
    if (op->kind == OP_RECUR)
        return can_sweep(op) && value_rank(value) > value_rank(op->regions[0]->results.items[0]);
    for (int i = 0; op->kind == OP_ELEMENTWISE && i < op->operands.count; i++)
        if (follows_sweep(op_operand(op, i), depth - 1)) return true;
    return false;
}

/* Whether a sum reads the value with its lanes along the last axis. Such a sum reads each element
 * many times, so the layout suits it rather than the writer. */
static bool is_summed_in_lanes(const Demand *demand) {
    EACH (i, demand->accesses) {
        const Access *access = &demand->accesses.items[i];
        const Kernel *kernel = access->kernel;
        if (access->is_in_sum && kernel->inner_axis != NO_AXIS &&
            size_mentions(access->index.at[access->index.rank - 1],
                          kernel->point.at[kernel->inner_axis]))
            return true;
    }
    return false;
}

static Storage with_axis_last(Storage storage, const Shape *shape, int last) {
    const Size *stride = shape->extents[last];
    storage.strides[last] = size_constant(stride->owner, 1);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (axis == last) continue;
        storage.strides[axis] = stride;
        stride = size_multiply(stride, shape->extents[axis]);
    }
    return storage;
}

/* Makes time, the last axis, outermost in memory, so that the elements of one step are
 * contiguous. */
static Storage with_time_outside(Storage storage, const Shape *shape) {
    int time = shape->rank - 1;
    Shape step = shape_remove(*shape, time);
    storage = storage_dense(storage.buffer, &step);
    storage.strides[time] = shape_count(storage.offset->owner, &step);
    return storage;
}

/* Moves time, the first axis, to just outside the last axis, so that each sequence is
 * contiguous. */
static Storage with_time_inside(Storage storage, const Shape *shape) {
    storage.strides[0] = shape->extents[shape->rank - 1];
    for (int axis = 1; axis < shape->rank - 1; axis++)
        storage.strides[axis] = size_multiply(storage.strides[axis], shape->extents[0]);
    return storage;
}

/* A sum walks down the columns of a matrix. If its rows were a multiple of several cache lines, a
 * column would fall into a few of the cache's sets, so such rows are padded by a line. */
static Type with_padded_rows(const Planner *planner, Type type, int crowded_lines) {
    int line = line_floats(planner->target);
    const Size **row = &type.shape.extents[type.shape.rank > 1 ? type.shape.rank - 1 : 0];
    if (type.shape.rank > 1 && row[-1]->range.least >= line && size_is_constant(*row) &&
        size_value(*row) % ((int64_t)crowded_lines * line) == 0)
        *row = size_offset(*row, line);
    return type;
}

/* These are tuned break-even points. A task's matrices are read again while they are in the first
 * cache, so they gain from padding sooner than a sweep's state does. */
enum { CROWDED_TASK_LINES = 4, CROWDED_SWEEP_LINES = 16 };

Storage new_carry_scratch(Planner *planner, Type type, const char *name) {
    if (type.shape.rank > 2)
        type = with_padded_rows(planner, type,
                                planner->is_parallel ? CROWDED_TASK_LINES : CROWDED_SWEEP_LINES);
    return new_scratch(planner, &type,
                       name ? string_format(planner->arena, "%s carry", name) : "carry");
}

Storage new_scratch_for(Planner *planner, const Value *value, Layout layout) {
    /* These bound two searches, and only limit compile time. */
    enum { DEEPEST_WRITER = 8, MOST_VISITS = 48 };
    if (layout == LAYOUT_CARRY) return new_carry_scratch(planner, value->type, value->name);
    const Shape *shape = &value->type.shape;
    if (planner->is_parallel && layout != LAYOUT_DENSE) {
        Type padded = with_padded_rows(planner, value->type, CROWDED_TASK_LINES);
        if (!shape_equal(&padded.shape, shape)) return new_scratch(planner, &padded, value->name);
    }
    Storage storage = new_scratch(planner, &value->type, value->name);
    if (layout == LAYOUT_ANY && follows_sweep(value, DEEPEST_WRITER)) layout = LAYOUT_TIME_FIRST;
    if (layout == LAYOUT_TIME_FIRST && shape->rank >= 3 &&
        shape->extents[shape->rank - 1]->range.most >= line_floats(planner->target) / 2)
        return with_time_inside(storage, shape);
    const Demand *demand = demand_of(planner, value);
    if (shape->rank < 2 || demand->needs_memory || is_summed_in_lanes(demand)) return storage;
    if (layout == LAYOUT_TIME_LAST) return with_time_outside(storage, shape);
    int axis = layout == LAYOUT_ANY ? written_axis(value, &(int){MOST_VISITS}) : NO_AXIS;
    return axis == NO_AXIS ? storage : with_axis_last(storage, shape, axis);
}
