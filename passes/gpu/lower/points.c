/* A kernel whose threads each work alone on an item.
 *
 *     item = this thread's
 *     carries = the item's part of the sweeps' first ones, in registers
 *     for each step, or each column of the row: step the sweeps, and write the outputs
 *     store the carries */
#include "passes/gpu/lower/threads.h"

void emit_outputs(Emitter *emitter, const Index *point) {
    const Kernel *kernel = emitter->kernel;
    for (int i = kernel->outputs.count - 1; i >= 0; i--)
        if (!kernel->outputs.items[i].sum) emit_output(emitter, &kernel->outputs.items[i], point);
}

/* How many elements of each of the sweep's carries a thread holds, or 0 if they stay in memory. */
static int64_t own_elements(Emitter *emitter, const Sweep *sweep) {
    if (!sweep->readout) return 1;
    Shape summed = summed_shape(sweep->readout->sum);
    const Size *terms = shape_count(emitter->sizes, &summed);
    return size_is_constant(terms) && size_value(terms) <= MOST_OWN_CARRIES ? size_value(terms) : 0;
}

/* The copy is an array that only constants index, which a GPU's compiler keeps in registers. */
static void make_own_carry(Emitter *emitter, const Sweep *sweep, const Storage *carry) {
    Arena *arena = emitter->builder.arena;
    Buffer *buffer = arena_copy(arena, carry->buffer, sizeof *buffer);
    Storage *own = arena_copy(arena, &(Storage){buffer, .offset = number(emitter, 0)}, sizeof *own);
    Index lane = index_rest(&sweep->index);
    for (int axis = 0; axis < lane.rank; axis++)
        own->strides[axis] =
            number(emitter, sweep->readout && lane.at[axis] == sweep->readout->summed.at[0]);
    LoopOp *array = loop_local_array(&emitter->builder, machine_storing(buffer_storage(buffer)),
                                     own_elements(emitter, sweep), "carry");
    map_set_pointer(arena, &emitter->pointers, buffer, array);
    map_set_pointer(arena, &emitter->own_carries, carry, own);
}

static void copy_carry(Emitter *emitter, const Sweep *sweep, const Storage *carry,
                       const Index *point, bool is_last) {
    if (!is_last) make_own_carry(emitter, sweep, carry);
    const Storage *own = map_get_pointer(&emitter->own_carries, carry);
    Index index = index_at(&sweep->index, &emitter->kernel->point, point);
    for (int64_t term = 0; term < own_elements(emitter, sweep); term++) {
        Index lane = index_rest(&index);
        if (sweep->readout)
            lane = index_at(&lane, &sweep->readout->summed, &(Index){1, {number(emitter, term)}});
        emit_store(emitter, is_last ? carry : own, &lane,
                   emit_load(emitter, is_last ? own : carry, &lane));
    }
}

static void copy_carries(Emitter *emitter, const Index *point, bool is_last) {
    EACH (i, emitter->kernel->sweeps) {
        const Sweep *sweep = &emitter->kernel->sweeps.items[i];
        for (int carry = 0; own_elements(emitter, sweep) && carry < sweep->loop->attributes.count;
             carry++)
            copy_carry(emitter, sweep, &sweep->carries[carry], point, is_last);
    }
}

static void emit_sweeps(Emitter *emitter, const GpuSchedule *schedule, const Size *item) {
    Index first = point_of_item(schedule, item, number(emitter, 0));
    copy_carries(emitter, &first, false);
    Counter step = count_to(emitter, "step", schedule->kernel->domain.extents[schedule->along]);
    Index point = point_at_step(schedule, item, step.value);
    step_sweeps(emitter, &point);
    emit_outputs(emitter, &point);
    count_end(emitter, step);
    copy_carries(emitter, &first, true);
}

static void emit_row(Emitter *emitter, const GpuSchedule *schedule, const Size *item) {
    emitter->row_scope = emitter->builder.scope;
    Counter column =
        count_to(emitter, "column",
                 schedule->along == NO_AXIS ? number(emitter, 1)
                                            : schedule->kernel->domain.extents[schedule->along]);
    Index point = point_of_item(schedule, item, column.value);
    emit_outputs(emitter, &point);
    count_end(emitter, column);
    emitter->row_scope = NULL;
}

void emit_points(Threads *threads, const GpuSchedule *schedule) {
    const Size *item = share_items(threads, schedule->items);
    (schedule->kernel->sweeps.count ? emit_sweeps : emit_row)(&threads->emitter, schedule, item);
    loop_close(&threads->emitter.builder);
}
