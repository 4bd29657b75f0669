/* Plans the loops and branches that run outside kernels. */
#include "passes/kernels/planner.h"

static void plan_region(Planner *planner, const Op *op, int region, const Storage *destinations,
                        Steps *steps) {
    const Block *block = op->regions[region];
    Steps *outer_steps = planner->steps;
    Map outer_ops = planner->own_ops;
    planner->depth++;
    enter_block(planner, block, steps);
    EACH (i, op->results)
        if (destinations[i].buffer)
            demand_at(planner, op->kind == OP_IF ? block->results.items[i] : loop_yield(op, i),
                      destinations[i]);
    plan_block(planner, block);
    planner->depth--;
    planner->steps = outer_steps;
    planner->own_ops = outer_ops;
}

/* Requires the operation's inputs, from number `first` on, to be in memory before it starts. */
static void demand_inputs(Planner *planner, const Op *op, int first) {
    Values inputs = op_inputs(planner->arena, op);
    for (int i = first; i < inputs.count; i++)
        demand_memory(planner, inputs.items[i]);
}

/* Whether the second branch only passes on a value of the enclosing block that nothing else needs
 * afterwards. That value is then computed in the result's place, and the branch has nothing to do.
 */
static bool is_passed_on(Planner *planner, const Op *op, int result) {
    const Value *value = op->regions[1]->results.items[result];
    return set_has(&planner->own_ops, value->op) && !value_is_splat(value, &(Scalar){0}) &&
           is_last_yielded_by(planner->kernels, value, op);
}

void plan_if(Planner *planner, const Op *op) {
    Storage *destinations = NEW_ARRAY(planner->arena, Storage, op->results.count);
    EACH (i, op->results)
        destinations[i] = settle_anywhere(planner, op->results.items[i]);
    Step *step = add_step(planner, STEP_IF, op);
    Storage *copied =
        arena_copy(planner->arena, destinations, (size_t)op->results.count * sizeof *copied);
    EACH (i, op->results)
        if (is_passed_on(planner, op, i)) copied[i].buffer = NULL;
    plan_region(planner, op, 0, destinations, &step->bodies[0]);
    plan_region(planner, op, 1, copied, &step->bodies[1]);
    demand_inputs(planner, op, 0);
    EACH (i, op->results)
        if (!copied[i].buffer)
            demand_base(planner, op, op->regions[1]->results.items[i], destinations[i]);
}

/* A value computed before the variable is bound can't be written to an address that depends on the
 * variable, so it is copied there afterwards. */
static void copy_once_bound(Planner *planner, const Value *value, const Size *variable) {
    Demand *demand = demand_of(planner, value);
    int kept = 0;
    EACH (i, demand->destinations) {
        Storage destination = demand->destinations.items[i];
        if (storage_mentions(&destination, value_rank(value), variable))
            add_copy(planner, value, destination);
        else
            demand->destinations.items[kept++] = destination;
    }
    demand->destinations.count = kept;
}

/* The region runs exactly once, so its operations count as the outer block's. What comes before it
 * can then be fused into its kernels, and updated in place. */
void plan_bind(Planner *planner, const Op *op) {
    const Block *region = op->regions[0];
    Storage *destinations = NEW_ARRAY(planner->arena, Storage, op->results.count);
    EACH (i, op->results)
        destinations[i] = settle_anywhere(planner, op->results.items[i]);
    EACH (i, region->ops)
        set_add(planner->arena, &planner->own_ops, region->ops.items[i]);
    EACH (i, op->results)
        demand_at(planner, region->results.items[i], destinations[i]);
    plan_ops(planner, region);
    Values captures = block_captures(planner->arena, region);
    EACH (i, captures)
        copy_once_bound(planner, captures.items[i], op->attributes.start);
    add_step(planner, STEP_BIND, op);
    demand_memory(planner, op_operand(op, 0));
}

/* Where a carry lies before each step. It has two copies that take turns, unless the loop keeps its
 * history. */
typedef struct Copies {
    Storage storage;
    bool is_history;
} Copies;

static Storage carry_at(Copies copies, const Size *step) {
    if (!copies.is_history) step = size_modulo(step, size_constant(step->owner, 2));
    return storage_step(copies.storage, step);
}

/* Chunks read their state often enough to repay a copy with a better layout. So does a sweep, whose
 * threads would share cache lines in a caller's buffer that isn't aligned to them. */
static Storage place_single_copy(Planner *planner, const Op *loop, int carry) {
    const Value *result = loop->results.items[carry];
    const Op *writer = loop->regions[0]->results.items[carry]->op;
    if (writer && op_has_plain_carries(writer) && can_sweep(writer))
        return new_scratch_for(planner, result, LAYOUT_CARRY);
    return planner->is_parallel && loop->kind == OP_TILE && !size_is(loop->attributes.piece, 1)
               ? new_scratch_for(planner, result, LAYOUT_ANY)
               : claim_storage(planner, result, LAYOUT_ANY);
}

/* Returns storage with the carry's two copies along its first axis. That axis has a stride of 0 if
 * the carry is updated in place. */
static Storage place_carry(Planner *planner, const Op *loop, int carry) {
    Sizes *sizes = &planner->kernels->module->sizes;
    const Value *result = loop->results.items[carry];
    const Block *body = loop->regions[0];
    if (!is_carried_in_place(planner->kernels, body, carry) &&
        !((planner->is_parallel || value_defined_by(body->results.items[carry], OP_IF)) &&
          plan_overwrite(planner, body, body->results.items[carry],
                         body->arguments.items[carry]))) {
        Type pair = {result->type.element,
                     shape_insert(result->type.shape, 0, size_constant(sizes, 2))};
        return new_carry_scratch(planner, pair, loop->regions[0]->arguments.items[carry]->name);
    }
    Storage storage = place_single_copy(planner, loop, carry);
    storage.is_overwritten = false;
    for (int axis = MAX_RANK - 1; axis >= 0; axis--)
        storage.strides[axis] = axis ? storage.strides[axis - 1] : size_constant(sizes, 0);
    return storage;
}

static Copies place_copies(Planner *planner, const Op *loop, int carry) {
    for (int i = loop->attributes.count; i < loop->results.count; i++)
        if (tile_history_of(loop, i) == carry)
            return (Copies){placement_of(planner->kernels, NULL, loop->results.items[i])->storage,
                            true};
    return (Copies){place_carry(planner, loop, carry), false};
}

static void start_carry(Planner *planner, const Op *loop, int carry, Copies copies) {
    Storage first = carry_at(copies, size_constant(&planner->kernels->module->sizes, 0));
    const Value *start = op_operand(loop, carry);
    const Block *body = loop->regions[0];
    first.is_overwritten = true;
    first.spared = NULL;
    if (origin_in_place(planner->kernels, body->results.items[carry], false) ==
        body->arguments.items[carry])
        demand_base(planner, loop, start, first);
    else
        demand_at(planner, start, first);
}

static Step count_steps_of(Sizes *sizes, const Op *op) {
    const Size *trips = loop_trips(op);
    Range range = {0, trips->range.most};
    Step step = {STEP_LOOP, op, .counter = size_variable(sizes, "step", range), .trips = trips};
    step.taken = op->kind == OP_WHILE ? size_variable(sizes, "taken", range) : trips;
    return step;
}

static bool is_recurrence_loop(const Op *op) {
    return op->kind == OP_SCAN ||
           (op->kind == OP_RECUR && op->attributes.form != LOOP_FORM_PARALLEL);
}

/* A tile loop's last part may be short, so a few parts would keep the threads unevenly busy. Then
 * there is one task, whose kernels they share. */
static const Size *count_tasks(const Step *loop, bool is_on_device) {
    /* The first two limit the workspace, since each task has scratch of its own. */
    enum { MOST_TASKS = 16, MOST_GROUPS = 512, FEWEST_PARTS = 4 };
    Sizes *sizes = loop->trips->owner;
    const Size *steps = parallel_steps(loop);
    if (is_on_device) return size_min(steps, size_constant(sizes, MOST_GROUPS));
    if (loop->op->kind == OP_TILE)
        steps = size_max(
            size_scale(size_floordiv(steps, size_constant(sizes, FEWEST_PARTS)), FEWEST_PARTS),
            size_constant(sizes, 1));
    return size_min(steps, size_constant(sizes, MOST_TASKS));
}

static double typical_bytes(const Value *value) {
    return typical_elements(&value->type.shape) * element_bytes(value->type.element);
}

static double parameter_bytes(const Block *block) {
    double bytes = 0;
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (op->kind == OP_PARAMETER) bytes += typical_bytes(op_result(op));
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            bytes += parameter_bytes(op->regions[region]);
    }
    return bytes;
}

/* Whether the cache keeps, from one step to the next, a useful part of what every step reads. */
static bool rereads_cache(const Planner *planner, const Op *loop) {
    const double least_share = 0.25;
    Values captures = block_captures(planner->arena, loop->regions[0]);
    double bytes = parameter_bytes(loop->regions[0]);
    EACH (i, captures)
        bytes += typical_bytes(captures.items[i]);
    return !outgrows_cache(planner->target, least_share * bytes);
}

/* A check must fail the call at once, and a profile must see each kernel end, so their parallel
 * loops run in order. */
static void plan_body(Planner *planner, Step *loop, const Storage *destinations) {
    Planner outer = *planner;
    planner->is_parallel |= loop->op->attributes.form == LOOP_FORM_PARALLEL;
    bool has_tasks = planner->is_parallel && !outer.is_parallel && !op_can_fail(loop->op) &&
                     !planner->platform->is_profiled;
    if (is_recurrence_loop(loop->op)) {
        planner->step = loop->counter;
        planner->rereads_cache = rereads_cache(planner, loop->op);
    }
    if (has_tasks) {
        loop->scratch = new_scratch(planner, &(Type){.element = ELEMENT_F32}, "tasks");
        planner->area = loop->scratch.buffer;
    }
    plan_region(planner, loop->op, 0, destinations, &loop->bodies[0]);
    if (has_tasks) loop->tasks = count_tasks(loop, planner->kernels->is_on_device);
    planner->step = outer.step;
    planner->rereads_cache = outer.rereads_cache;
    planner->is_parallel = outer.is_parallel;
    planner->area = outer.area;
}

void plan_loop(Planner *planner, const Op *op) {
    const Attributes *loop = &op->attributes;
    const Block *body = op->regions[0];
    bool is_recurrence = is_recurrence_loop(op);
    Step counted = count_steps_of(&planner->kernels->module->sizes, op);
    const Size *counter = counted.counter;
    const Size *time =
        loop->reverse ? size_subtract(size_offset(counted.trips, -1), counter) : counter;
    Copies *copies = NEW_ARRAY(planner->arena, Copies, loop->count);
    Storage *destinations = NEW_ARRAY(planner->arena, Storage, op->results.count);
    for (int i = loop->count; i < op->results.count; i++) {
        Storage whole = settle_anywhere(planner, op->results.items[i]);
        int axis = op->kind == OP_TILE ? tile_output_axis(op, i) : -1;
        if (tile_history_of(op, i) < 0)
            destinations[i] =
                axis < 0 ? storage_step(whole, time) : storage_from(whole, axis, loop->start);
    }
    for (int i = 0; i < loop->count; i++) {
        const Value *result = op->results.items[i];
        copies[i] = place_copies(planner, op, i);
        settle(planner, result, carry_at(copies[i], counted.taken));
        set_placement(planner, body->arguments.items[i],
                      (Placement){.storage = carry_at(copies[i], counter)});
        destinations[i] = carry_at(copies[i], size_offset(counter, 1));
        destinations[i].is_carry = is_recurrence;
    }
    for (int i = loop->count; i < op->operands.count; i++)
        set_placement(planner, body->arguments.items[i],
                      (Placement){.sequence = op_operand(op, i), .step = time});
    if (op->kind == OP_WHILE) counted.storage = carry_at(copies[0], counter);
    Step *step = add_step(planner, STEP_LOOP, op);
    *step = counted;
    plan_body(planner, step, destinations);
    demand_inputs(planner, op, loop->count);
    for (int i = 0; i < loop->count; i++)
        start_carry(planner, op, i, copies[i]);
}
