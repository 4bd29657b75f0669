/* Fuses a recur whose lanes don't mix into a kernel, with time as one more axis of the domain.
 *
 *     s = recur a_t, b_t { next a_t * s + b_t }          for t, for each lane c:
 *     y = sum(s * w, n)                           ->       for n: s[n, c] = a * s[n, c] + b
 *                                                                 y[t, c] += s[n, c] * w
 *
 * The sweep joins a kernel that reads one of its output elements at each point of the domain or, as
 * here, in each term of a sum. */
#include "passes/analysis/work.h"
#include "passes/kernels/planner.h"

bool can_sweep(const Op *loop) {
    const Block *body = loop->regions[0];
    const Shape *shape = &body->results.items[0]->type.shape;
    if ((loop->kind != OP_RECUR && loop->kind != OP_SCAN) || body->ops.count > MOST_OPS ||
        shape->rank == MAX_RANK || loop->attributes.form == LOOP_FORM_PARALLEL)
        return false;
    EACH (i, body->arguments)
        if (!shape_equal(&body->arguments.items[i]->type.shape, shape)) return false;
    EACH (i, body->results)
        if (!shape_equal(&body->results.items[i]->type.shape, shape)) return false;
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        bool is_lanewise = (op->kind == OP_ELEMENTWISE || op->kind == OP_EXTERNAL) &&
                           shape_equal(&op_result(op)->type.shape, shape);
        bool is_number =
            op->kind == OP_SIZE || (op->kind == OP_CONSTANT && !value_rank(op_result(op)));
        bool spreads =
            op->kind == OP_BROADCAST && !shape_equal(&op_operand(op, 0)->type.shape, shape);
        if (!is_lanewise && !is_number && !spreads) return false;
    }
    return true;
}

/* Finds the single access that reads all the outputs, if each element is one term of a readout. */
static bool find_readout_to_join(Planner *planner, Values outputs, Access *found) {
    *found = (Access){0};
    EACH (i, outputs) {
        const Demand *demand = demand_of(planner, outputs.items[i]);
        if (demand->needs_memory || demand->destinations.count || demand->accesses.count != 1)
            return false;
        const Access *access = demand->accesses.items;
        if (!access->readout || access->is_repeated ||
            (i &&
             (access->readout != found->readout || !index_equal(&access->index, &found->index))))
            return false;
        *found = *access;
    }
    if (!outputs.count || found->kernel->domain.rank == MAX_RANK) return false;
    Kernel wider = *found->kernel;
    wider.domain =
        shape_insert(wider.domain, wider.domain.rank, summed_shape(found->readout->sum).extents[0]);
    wider.point.at[wider.point.rank++] = found->readout->summed.at[0];
    return is_point_for_point(&(Access){&wider, .index = found->index},
                              &outputs.items[0]->type.shape, NO_AXIS);
}

static bool find_kernel_to_sweep_in(Planner *planner, const Op *loop, Access *access) {
    int carries = loop->attributes.count;
    Values outputs = values_part(loop->results, carries, loop->results.count);
    if (!find_reader_to_join(planner, outputs, access) &&
        !find_readout_to_join(planner, outputs, access))
        return false;
    const Kernel *kernel = access->kernel;
    for (int i = 0; i < carries; i++) {
        const Demand *last = demand_of(planner, loop->results.items[i]);
        if (last->deadline >= kernel->number) return false;
        EACH (j, last->accesses)
            if (last->accesses.items[j].kernel->number >= kernel->number) return false;
    }
    int axis = axis_counted_by(kernel, access->index.at[0]);
    if (axis == NO_AXIS || axis == kernel->inner_axis || kernel->has_row_sums || kernel->is_closed)
        return false;
    /* A GPU's threads share a scan's steps, which they couldn't do for another sweep beside it. */
    if (kernel->sweeps.count &&
        (loop->attributes.form == LOOP_FORM_ASSOCIATIVE ||
         kernel->sweeps.items[0].loop->attributes.form == LOOP_FORM_ASSOCIATIVE))
        return false;
    /* A readout's sweeps step together, so no other can come between them. */
    if (access->readout && kernel->sweeps.count && LAST(kernel->sweeps).readout != access->readout)
        return false;
    return !kernel->sweeps.count ||
           (kernel->time_axis == axis && kernel->runs_backwards == loop->attributes.reverse);
}

void fuse_sweep(Planner *planner, const Op *loop) {
    int carries = loop->attributes.count;
    Storage *storages = NEW_ARRAY(planner->arena, Storage, carries);
    for (int i = 0; i < carries; i++) {
        storages[i] = claim_storage(planner, loop->results.items[i], LAYOUT_CARRY);
        settle(planner, loop->results.items[i], storages[i]);
    }
    Access access;
    if (find_kernel_to_sweep_in(planner, loop, &access)) {
        access.kernel->time_axis = axis_counted_by(access.kernel, access.index.at[0]);
    } else {
        Shape domain = shape_insert(loop->regions[0]->results.items[0]->type.shape, 0,
                                    loop->attributes.length);
        access = (Access){.kernel = add_kernel(planner, &domain)};
        access.index = access.kernel->point;
        access.kernel->time_axis = 0;
    }
    Kernel *kernel = access.kernel;
    kernel->runs_backwards = loop->attributes.reverse;
    PUSH(planner->arena, kernel->sweeps, (Sweep){loop, access.index, storages, access.readout});
    PUSH(planner->arena, kernel->ops, loop);
    for (int i = carries; i < loop->results.count; i++)
        add_outputs(planner, loop->results.items[i], &access);
    Values inputs = op_inputs(planner->arena, loop);
    for (int i = carries; i < inputs.count; i++) {
        if (i < loop->operands.count)
            add_access(planner, inputs.items[i],
                       (Access){kernel, access.index, .is_in_sum = access.readout,
                                .readout = access.readout});
        else
            demand_memory(planner, inputs.items[i]);
    }
    for (int i = 0; i < carries; i++) {
        Storage first = storages[i];
        first.is_overwritten = true;
        first.spared = NULL;
        demand_at(planner, inputs.items[i], first);
    }
}
