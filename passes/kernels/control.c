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

void plan_if(Planner *planner, const Op *op) {
    Storage *destinations = NEW_ARRAY(planner->arena, Storage, op->results.count);
    EACH (i, op->results)
        destinations[i] = settle_anywhere(planner, op->results.items[i]);
    Step *step = add_step(planner, STEP_IF, op);
    for (int branch = 0; branch < 2; branch++)
        plan_region(planner, op, branch, destinations, &step->bodies[branch]);
    demand_inputs(planner, op, 0);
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

/* A carry is double-buffered: each step reads one copy and writes the other. */
static Storage carry_at(Storage pair, const Size *step) {
    return storage_step(pair, size_modulo(step, size_constant(step->owner, 2)));
}

/* Returns storage with the carry's two copies along its first axis. That axis has a stride of 0 if
 * the carry is updated in place. */
static Storage place_carry(Planner *planner, const Op *loop, int carry) {
    Sizes *sizes = &planner->kernels->module->sizes;
    const Value *result = loop->results.items[carry];
    if (!is_carried_in_place(planner->kernels, loop->regions[0], carry)) {
        Type pair = {result->type.element,
                     shape_insert(result->type.shape, 0, size_constant(sizes, 2))};
        return new_carry_scratch(planner, pair, loop->regions[0]->arguments.items[carry]->name);
    }
    Storage storage = claim_storage(planner, result, LAYOUT_ANY);
    storage.is_overwritten = false;
    for (int axis = MAX_RANK - 1; axis >= 0; axis--)
        storage.strides[axis] = axis ? storage.strides[axis - 1] : size_constant(sizes, 0);
    return storage;
}

static void start_carry(Planner *planner, const Op *loop, int carry, Storage pair) {
    Storage first = carry_at(pair, size_constant(pair.offset->owner, 0));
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
    const Attributes *loop = &op->attributes;
    const Size *trips =
        op->kind == OP_TILE ? size_ceildiv(loop->length, loop->piece) : loop->length;
    Range range = {0, trips->range.most};
    Step step = {STEP_LOOP, op, .counter = size_variable(sizes, "step", range), .trips = trips};
    step.taken = op->kind == OP_WHILE ? size_variable(sizes, "taken", range) : trips;
    return step;
}

void plan_loop(Planner *planner, const Op *op) {
    const Attributes *loop = &op->attributes;
    const Block *body = op->regions[0];
    bool is_recurrence = op->kind == OP_RECUR || op->kind == OP_SCAN;
    Step counted = count_steps_of(&planner->kernels->module->sizes, op);
    const Size *counter = counted.counter;
    const Size *time =
        loop->reverse ? size_subtract(size_offset(counted.trips, -1), counter) : counter;
    Storage *pairs = NEW_ARRAY(planner->arena, Storage, loop->count);
    Storage *destinations = NEW_ARRAY(planner->arena, Storage, op->results.count);
    EACH (i, op->results) {
        const Value *result = op->results.items[i];
        if (i >= loop->count) {
            Storage whole = settle_anywhere(planner, result);
            destinations[i] =
                op->kind == OP_TILE
                    ? storage_from(whole, loop->axes.items[i - loop->count], loop->start)
                    : storage_step(whole, time);
            continue;
        }
        pairs[i] = place_carry(planner, op, i);
        settle(planner, result, carry_at(pairs[i], counted.taken));
        set_placement(planner, body->arguments.items[i],
                      (Placement){.storage = carry_at(pairs[i], counter)});
        destinations[i] = carry_at(pairs[i], size_offset(counter, 1));
        destinations[i].is_carry = is_recurrence;
    }
    for (int i = loop->count; i < op->operands.count; i++)
        set_placement(planner, body->arguments.items[i],
                      (Placement){.sequence = op_operand(op, i), .step = time});
    if (op->kind == OP_WHILE) counted.storage = carry_at(pairs[0], counter);
    Step *step = add_step(planner, STEP_LOOP, op);
    *step = counted;
    const Size *outer_step = planner->step;
    if (is_recurrence) planner->step = counter;
    plan_region(planner, op, 0, destinations, &step->bodies[0]);
    planner->step = outer_step;
    demand_inputs(planner, op, loop->count);
    for (int i = 0; i < loop->count; i++)
        start_carry(planner, op, i, pairs[i]);
}
