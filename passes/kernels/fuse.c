/* Fusion: a value is evaluated inside the kernels that read it, unless that would repeat work.
 *
 *     g = contract x, W                      one kernel over [B, T, H]:
 *     z = sigmoid(g[.., 0, :])                 g at two indices, in a register tile
 *     h = recur (1 - z, z * g[.., 1, :])       z, then a step of the sweep
 *     y = transpose h                          h stored where y wants it
 *
 * A value that has to be stored joins the first kernel that reads it if that kernel reads one
 * element at each point of its domain. Otherwise it joins the next kernel if that has the same
 * shape, or else starts a kernel of its own. */
#include "passes/analysis/work.h"
#include "passes/kernels/planner.h"

/* These limit a kernel's code size, its stack and its number of memory streams. */
enum { MOST_PRODUCTS = 8, MOST_OUTPUTS = 8, MOST_ACCESSES = 16 };

void add_access(Planner *planner, const Value *value, Access access) {
    Demand *demand = demand_of(planner, value);
    EACH (i, demand->accesses) {
        Access *known = &demand->accesses.items[i];
        if (known->kernel != access.kernel || !index_equal(&known->index, &access.index)) continue;
        known->is_repeated |= access.is_repeated;
        known->is_in_sum |= access.is_in_sum;
        if (known->readout != access.readout) known->readout = NULL;
        return;
    }
    if (demand->accesses.count < MOST_ACCESSES)
        PUSH(planner->arena, demand->accesses, access);
    else
        demand_memory(planner, value);
}

/* Records that the kernel evaluates this element, and so reads the operands' elements for it. */
static void pass_access_on(Planner *planner, const Op *op, const Access *access) {
    if (!op_forwards(op)) PUSH(planner->arena, access->kernel->ops, op);
    Shape extents = summed_shape(op);
    Index summed = index_of_counters(&extents);
    const Readout *readout = extents.rank ? NULL : access->readout;
    if (extents.rank && !access->is_in_sum && set_has(&planner->readouts, op))
        readout =
            arena_copy(planner->arena, &(Readout){op, access->index, summed}, sizeof(Readout));
    const Op *nested = nested_product(op, NULL, NULL);
    if (nested) set_add(planner->arena, &planner->nested, nested);
    if (op->kind == OP_GATHER) demand_memory(planner, op_operand(op, 0));
    for (int i = op->kind == OP_GATHER; i < operands_read(op); i++)
        add_access(planner, op_operand(op, i),
                   (Access){access->kernel, operand_index(op, i, &access->index, &summed),
                            access->is_repeated || operand_is_reread(op, i),
                            access->is_in_sum || extents.rank, readout});
}

Kernel *add_kernel(Planner *planner, const Shape *domain) {
    Kernel *kernel = NEW(planner->arena, Kernel);
    *kernel = (Kernel){++planner->kernel_count,
                       *domain,
                       index_of_counters(domain),
                       .time_axis = NO_AXIS,
                       .inner_axis = NO_AXIS,
                       .step = planner->step,
                       .rereads_cache = planner->rereads_cache};
    add_step(planner, STEP_KERNEL, NULL)->kernel = kernel;
    return kernel;
}

Kernel *add_copy(Planner *planner, const Value *value, Storage destination) {
    Kernel *kernel = add_kernel(planner, &value->type.shape);
    PUSH(planner->arena, kernel->outputs, (Output){value, kernel->point, .storage = destination});
    add_access(planner, value, (Access){.kernel = kernel, .index = kernel->point});
    return kernel;
}

int axis_counted_by(const Kernel *kernel, const Size *position) {
    for (int axis = 0; axis < kernel->point.rank; axis++)
        if (kernel->point.at[axis] == position && !size_is(position, 0)) return axis;
    return NO_AXIS;
}

bool is_point_for_point(const Access *access, const Shape *shape, int except) {
    const Kernel *kernel = access->kernel;
    unsigned covered = except >= 0 && except < MAX_RANK ? 1U << except : 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (size_is(shape->extents[axis], 1)) continue;
        int own = axis_counted_by(kernel, access->index.at[axis]);
        if (own == NO_AXIS || covered & 1U << own ||
            kernel->domain.extents[own] != shape->extents[axis])
            return false;
        covered |= 1U << own;
    }
    for (int axis = 0; axis < kernel->domain.rank; axis++)
        if (!(covered & 1U << axis) && !size_is(kernel->domain.extents[axis], 1)) return false;
    return true;
}

static bool may_take_columns(const Kernel *kernel, int axis) {
    return axis != NO_AXIS && axis != kernel->time_axis &&
           (kernel->inner_axis == NO_AXIS || kernel->inner_axis == axis);
}

/* Whether the value has one element for each row of the domain, as a norm's statistics do. */
static bool is_per_row(const Access *access, const Value *value) {
    const Kernel *kernel = access->kernel;
    int last = kernel->domain.rank - 1;
    return last >= 0 && !size_is(kernel->domain.extents[last], 1) && !kernel->sweeps.count &&
           may_take_columns(kernel, last) && is_point_for_point(access, &value->type.shape, last);
}

/* Whether the operation is a product that needs the lanes along its result's last axis, the only
 * axis along which its packed operand is contiguous. */
static bool wants_columns(const Op *op) {
    const Value *value = op_result(op);
    return op->kind == OP_CONTRACT && summed_shape(op).rank && value_rank(value) &&
           !size_is(value_extent(value, value_rank(value) - 1), 1);
}

/* Whether the operation is a long reduction that keeps the last axis. It needs a register tile, to
 * read whole cache lines from each row. */
static bool sums_down_columns(const Op *op) {
    return op->kind == OP_REDUCE && is_long_sum(op) &&
           axes_find(&op->attributes.axes, value_rank(op_operand(op, 0)) - 1) < 0;
}

/* Whether the kernel has a sum in the other direction. One choice of lanes can't suit both a sum
 * down the columns and one along the rows. */
static bool crosses_a_sum(const Kernel *kernel, const Op *op) {
    for (int i = 0; op->kind == OP_REDUCE && is_long_sum(op) && i < kernel->ops.count; i++) {
        const Op *other = kernel->ops.items[i];
        if (other->kind == OP_REDUCE && is_long_sum(other) &&
            sums_down_columns(other) != sums_down_columns(op) &&
            shape_equal(&op_result(other)->type.shape, &op_result(op)->type.shape))
            return true;
    }
    return false;
}

static bool fits_access(const Planner *planner, const Op *op, const Access *access) {
    const Kernel *kernel = access->kernel;
    if (kernel->is_closed || kernel->ops.count >= MOST_OPS || crosses_a_sum(kernel, op))
        return false;
    bool is_at_each_point = is_point_for_point(access, &op_result(op)->type.shape, NO_AXIS);
    if (set_has(&planner->readouts, op) &&
        (!is_at_each_point || access->is_in_sum || kernel->has_row_sums || kernel->sweeps.count))
        return false;
    /* A value that is the same for all of a readout's terms is evaluated before their loop. */
    if (access->readout && !is_in_state_read(planner, access) && is_at_each_point &&
        op->kind == OP_ELEMENTWISE)
        return true;
    if (is_per_row(access, op_result(op)))
        return !is_long_sum(op) || (op->kind != OP_CONTRACT && !kernel->product_count);
    if (access->is_repeated || (access->is_in_sum && sums_down_columns(op))) return false;
    if (!wants_columns(op) || set_has(&planner->nested, op)) return true;
    if (is_long_sum(op) &&
        (access->is_in_sum || kernel->has_row_sums || kernel->product_count >= MOST_PRODUCTS))
        return false;
    return may_take_columns(kernel,
                            axis_counted_by(kernel, access->index.at[access->index.rank - 1]));
}

static void evaluate_at(Planner *planner, const Op *op, Access access) {
    Kernel *kernel = access.kernel;
    if (is_per_row(&access, op_result(op))) {
        if (is_long_sum(op)) {
            kernel->has_row_sums = true;
            kernel->inner_axis = kernel->domain.rank - 1;
        }
        access.is_repeated = !is_long_sum(op);
    } else if (wants_columns(op) && !set_has(&planner->nested, op)) {
        kernel->inner_axis = axis_counted_by(kernel, access.index.at[access.index.rank - 1]);
        kernel->product_count += is_long_sum(op);
    }
    pass_access_on(planner, op, &access);
}

static bool are_apart(const Index *left, const Index *right) {
    for (int axis = 0; axis < left->rank; axis++) {
        Range first = left->at[axis]->range, second = right->at[axis]->range;
        if (first.most < second.least || second.most < first.least) return true;
    }
    return false;
}

static bool fits_every_access(const Planner *planner, const Op *op, const Demand *demand) {
    EACH (i, demand->accesses)
        if (!fits_access(planner, op, &demand->accesses.items[i])) return false;
    return true;
}

static bool can_evaluate_in_place(const Planner *planner, const Op *op, const Demand *demand) {
    if (demand->needs_memory || demand->destinations.count ||
        !fits_every_access(planner, op, demand))
        return false;
    EACH (i, demand->accesses) {
        const Access *access = &demand->accesses.items[i];
        for (int j = 0; j < i; j++) {
            const Access *other = &demand->accesses.items[j];
            bool same_columns =
                !wants_columns(op) || other->kernel != access->kernel ||
                other->index.at[other->index.rank - 1] == access->index.at[access->index.rank - 1];
            if (!are_apart(&access->index, &other->index) || !same_columns) return false;
        }
    }
    return true;
}

/* A step's carries stay in the cache, so they don't count as memory streams. */
static bool has_room_for_output(const Kernel *kernel) {
    int streams = 0;
    EACH (i, kernel->outputs)
        streams += !kernel->outputs.items[i].storage.is_carry;
    return streams < MOST_OUTPUTS && kernel->outputs.count < 2 * MOST_OUTPUTS;
}

bool find_reader_to_join(Planner *planner, Values values, Access *found) {
    int deadline = 0;
    bool is_uniform = true;
    *found = (Access){0};
    EACH (i, values) {
        const Demand *demand = demand_of(planner, values.items[i]);
        if (demand->deadline > deadline) deadline = demand->deadline;
        EACH (j, demand->accesses) {
            const Access *access = &demand->accesses.items[j];
            if (found->kernel && access->kernel->number < found->kernel->number) continue;
            if (access->kernel == found->kernel) {
                is_uniform &= index_equal(&access->index, &found->index) && !access->is_in_sum;
                continue;
            }
            *found = *access;
            is_uniform = !access->is_in_sum;
        }
    }
    if (found->kernel && found->kernel->number <= deadline) found->kernel = NULL;
    return found->kernel && is_uniform && has_room_for_output(found->kernel) &&
           is_point_for_point(found, &values.items[0]->type.shape, NO_AXIS);
}

/* The readout that the value follows from by a few elementwise steps, or NULL. */
static const Op *readout_behind(const Planner *planner, const Value *value, int depth) {
    const Op *op = value->op, *found = NULL;
    if (!op || set_has(&planner->readouts, op)) return op;
    for (int i = 0; depth && !found && op->kind == OP_ELEMENTWISE && i < op->operands.count; i++)
        found = readout_behind(planner, op_operand(op, i), depth - 1);
    return found;
}

/* Finds the kernel that runs next, if it has the value's shape and doesn't read the value. */
static bool find_neighbour_to_join(Planner *planner, const Value *value, Access *found) {
    const Demand *demand = demand_of(planner, value);
    Kernel *kernel = planner->steps->count ? LAST(*planner->steps)->kernel : NULL;
    if (!kernel || kernel == found->kernel || kernel->number <= demand->deadline ||
        !has_room_for_output(kernel) || !shape_equal(&kernel->domain, &value->type.shape))
        return false;
    /* Joining a kernel of another element type, or one with a sweep or a readout, could force
     * scalar code or a sequential order on work that needs neither. */
    enum { DEEPEST = 3 };
    const Value *first = kernel->outputs.count ? kernel->outputs.items[0].value : NULL;
    bool is_alike =
        first && first->type.element == value->type.element &&
        readout_behind(planner, first, DEEPEST) == readout_behind(planner, value, DEEPEST);
    *found = (Access){.kernel = kernel, .index = kernel->point};
    return is_alike && !kernel->sweeps.count;
}

static Layout layout_written_by(const Access *access) {
    const Kernel *kernel = access->kernel;
    const Index *index = &access->index;
    if (!kernel->sweeps.count || index->rank < 2) return LAYOUT_ANY;
    if (axis_counted_by(kernel, index->at[0]) == kernel->time_axis) return LAYOUT_TIME_FIRST;
    return axis_counted_by(kernel, index->at[index->rank - 1]) == kernel->time_axis
               ? LAYOUT_TIME_LAST
               : LAYOUT_ANY;
}

void add_outputs(Planner *planner, const Value *value, const Access *access) {
    Demand *demand = demand_of(planner, value);
    bool is_read_elsewhere = demand->needs_memory;
    EACH (i, demand->accesses)
        is_read_elsewhere |= demand->accesses.items[i].kernel != access->kernel;
    if (is_read_elsewhere) {
        Storage storage = claim_storage(planner, value, layout_written_by(access));
        set_placement(planner, value, (Placement){storage, .producer = access->kernel});
        PUSH(planner->arena, demand->destinations, storage);
    }
    EACH (i, demand->destinations)
        PUSH(planner->arena, access->kernel->outputs,
             (Output){value, access->index, demand->destinations.items[i],
                      .sum = is_in_state_read(planner, access) ? access->readout->sum : NULL});
}

static void store_computation(Planner *planner, const Op *op) {
    Value *value = op_result(op);
    Access access;
    bool joins =
        find_state_read_to_join(planner, value, &access) ||
        find_reader_to_join(planner, op->results, &access) ||
        (!set_has(&planner->readouts, op) && find_neighbour_to_join(planner, value, &access));
    access.is_repeated = false;
    if (!joins || !fits_access(planner, op, &access)) {
        Kernel *kernel = add_kernel(planner, &value->type.shape);
        access = (Access){.kernel = kernel, .index = kernel->point};
    }
    add_outputs(planner, value, &access);
    evaluate_at(planner, op, access);
}

void fuse_computation(Planner *planner, const Op *op) {
    Demand *demand = demand_of(planner, op_result(op));
    if (is_generated(op_result(op))) {
        EACH (i, demand->destinations)
            add_copy(planner, op_result(op), demand->destinations.items[i]);
    } else if (can_evaluate_in_place(planner, op, demand) || is_repeated_by_rows(planner, op) ||
               is_part_of_load(planner, op) ||
               (fits_every_access(planner, op, demand) &&
                (is_cheaper_to_repeat(planner, op) || is_repeated_in_passes(planner, op)))) {
        EACH (i, demand->accesses)
            evaluate_at(planner, op, demand->accesses.items[i]);
    } else {
        store_computation(planner, op);
    }
}

void fuse_view(Planner *planner, const Op *op) {
    const Value *operand = op_operand(op, 0);
    Demand *demand = demand_of(planner, op_result(op)), *beneath = demand_of(planner, operand);
    EACH (i, demand->destinations) {
        Storage storage = storage_beneath(&demand->destinations.items[i], op);
        if (storage.buffer && set_has(&planner->own_ops, operand->op))
            PUSH(planner->arena, beneath->destinations, storage);
        else
            add_copy(planner, op_result(op), demand->destinations.items[i]);
    }
    beneath->needs_memory |= demand->needs_memory;
    if (demand->deadline > beneath->deadline) beneath->deadline = demand->deadline;
    EACH (i, demand->accesses)
        pass_access_on(planner, op, &demand->accesses.items[i]);
}

void add_library_kernel(Planner *planner, const Op *op) {
    const Value *value = op_result(op);
    Storage storage = claim_storage(planner, value, LAYOUT_DENSE);
    settle(planner, value, storage);
    Kernel *kernel = add_kernel(planner, &value->type.shape);
    kernel->library_product = op;
    kernel->is_closed = true;
    set_placement(planner, value, (Placement){storage, .producer = kernel});
    PUSH(planner->arena, kernel->outputs, (Output){value, kernel->point, .storage = storage});
    PUSH(planner->arena, kernel->ops, op);
    EACH (i, op->operands)
        demand_memory(planner, op_operand(op, i));
}
