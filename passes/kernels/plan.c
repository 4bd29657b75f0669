/* Walks a function's blocks, and plans the places of arguments and results.
 *
 * A value is written straight to where it is wanted. A concatenation only tells its operands where
 * to go, and so do a loop for its outputs and a function for its results. */
#include "passes/analysis/wide_state.h"
#include "passes/analysis/work.h"
#include "passes/kernels/planner.h"

void set_placement(Planner *planner, const Value *value, Placement placement) {
    map_set_pointer(planner->arena, &planner->kernels->placements, value,
                    arena_copy(planner->arena, &placement, sizeof placement));
}

Demand *demand_of(Planner *planner, const Value *value) {
    Demand *demand = map_get_pointer(&planner->demands, value);
    if (!demand) {
        demand = NEW(planner->arena, Demand);
        map_set_pointer(planner->arena, &planner->demands, value, demand);
    }
    return demand;
}

void demand_memory(Planner *planner, const Value *value) {
    Demand *demand = demand_of(planner, value);
    demand->needs_memory = true;
    demand->deadline = planner->kernel_count;
}

void demand_at(Planner *planner, const Value *value, Storage destination) {
    /* Many readers may share one constant. Filling all their buffers where it is defined would keep
     * them all in use from there on. */
    if (!set_has(&planner->own_ops, value->op) || value_is_splat(value, &(Scalar){0})) {
        const Placement *placement = placement_of(planner->kernels, NULL, value);
        if (!placement || !storage_equal(&placement->storage, &destination, value_rank(value)))
            add_copy(planner, value, destination);
        return;
    }
    Demand *demand = demand_of(planner, value);
    PUSH(planner->arena, demand->destinations, destination);
    demand->deadline = planner->kernel_count;
}

Step *add_step(Planner *planner, StepKind kind, const Op *op) {
    Step *step = NEW(planner->arena, Step);
    *step = (Step){kind, .op = op};
    PUSH(planner->arena, *planner->steps, step);
    return step;
}

Storage new_buffer(Planner *planner, Buffer pattern, const Type *type) {
    Buffer *buffer = arena_copy(planner->arena, &pattern, sizeof pattern);
    buffer->element = type->element;
    buffer->count = shape_count(&planner->kernels->module->sizes, &type->shape);
    buffer->depth = planner->depth;
    buffer->area = buffer->kind == BUFFER_SCRATCH ? planner->area : NULL;
    PUSH(planner->arena, planner->kernels->buffers, buffer);
    return storage_dense(buffer, &type->shape);
}

Storage new_scratch(Planner *planner, const Type *type, const char *name) {
    return new_buffer(planner, (Buffer){BUFFER_SCRATCH, .name = name ? name : "scratch"}, type);
}

/* Whether a long last axis is strided in this storage. That would slow a loop, which may read the
 * value many times, and mostly along that axis. */
static bool is_turned_over(const Planner *planner, const Storage *storage, const Value *value) {
    int last = value_rank(value) - 1;
    return last > 0 && value_extent(value, last)->range.most >= line_floats(planner->target) &&
           !size_is(storage->strides[last], 1);
}

Storage claim_storage(Planner *planner, const Value *value, Layout layout) {
    Demand *demand = demand_of(planner, value);
    bool has_readers =
        demand->needs_memory || demand->accesses.count || demand->destinations.count > 1;
    EACH (i, demand->destinations) {
        Storage storage = demand->destinations.items[i];
        if (storage.is_overwritten && storage.spared != value && has_readers) continue;
        if ((demand->needs_memory || layout == LAYOUT_CARRY) &&
            is_turned_over(planner, &storage, value))
            continue;
        if (layout == LAYOUT_DENSE && !storage_is_dense(&storage, &value->type.shape)) continue;
        demand->destinations.items[i] = LAST(demand->destinations);
        demand->destinations.count--;
        return storage;
    }
    return new_scratch_for(planner, value, layout);
}

void settle(Planner *planner, const Value *value, Storage storage) {
    set_placement(planner, value, (Placement){.storage = storage});
    const Demand *demand = demand_of(planner, value);
    EACH (i, demand->destinations)
        add_copy(planner, value, demand->destinations.items[i]);
}

Storage settle_anywhere(Planner *planner, const Value *value) {
    Storage storage = claim_storage(planner, value, LAYOUT_ANY);
    settle(planner, value, storage);
    return storage;
}

static void place_parts(Planner *planner, const Op *concat, Storage storage) {
    int axis = concat->attributes.axis;
    EACH (i, concat->operands) {
        demand_at(planner, op_operand(concat, i), storage);
        storage = storage_from(storage, axis, value_extent(op_operand(concat, i), axis));
    }
}

static bool has_elementwise_parts(const Planner *planner, const Op *concat) {
    EACH (i, concat->operands) {
        const Op *part = value_defined_by(op_operand(concat, i), OP_ELEMENTWISE);
        if (!part || !set_has(&planner->own_ops, part)) return false;
    }
    return true;
}

/* A kernel that computes the parts can write them to several places, which spares a copy. */
static void plan_concat(Planner *planner, const Op *op) {
    Storage storage = claim_storage(planner, op_result(op), LAYOUT_ANY);
    Demand *demand = demand_of(planner, op_result(op));
    while (demand->destinations.count && !LAST(demand->destinations).is_overwritten &&
           has_elementwise_parts(planner, op))
        place_parts(planner, op, demand->destinations.items[--demand->destinations.count]);
    settle(planner, op_result(op), storage);
    place_parts(planner, op, storage);
}

static void plan_store(Planner *planner, const Op *op) {
    const Value *source = op_operand(op, 0);
    if (value_defined_by(source, OP_RESHAPE)) source = op_operand(source->op, 0);
    const Placement *argument = placement_of(planner->kernels, NULL, source);
    if (argument && argument->storage.buffer && argument->storage.buffer->kind == BUFFER_TENSOR &&
        !source->op) {
        settle(planner, op_result(op),
               storage_dense(argument->storage.buffer, &op_result(op)->type.shape));
        return;
    }
    Storage storage = claim_storage(planner, op_result(op), LAYOUT_DENSE);
    settle(planner, op_result(op), storage);
    demand_at(planner, op_operand(op, 0), storage);
}

void enter_block(Planner *planner, const Block *block, Steps *steps) {
    planner->steps = steps;
    planner->own_ops = (Map){0};
    EACH (i, block->ops)
        set_add(planner->arena, &planner->own_ops, block->ops.items[i]);
}

static void plan_parameter(Planner *planner, const Op *op) {
    const Parameter *parameter = op->attributes.parameter;
    Buffer buffer = {parameter->is_prepared ? BUFFER_WEIGHT : BUFFER_PARAMETER,
                     .name = parameter->name, .parameter = parameter};
    settle(planner, op_result(op), new_buffer(planner, buffer, &parameter->type));
}

bool goes_to_library(const Planner *planner, const Op *op) {
    if (planner->kernels->is_on_device) return !planner->is_parallel && is_device_product(op);
    return planner->platform->has_blas && planner->kernels->function->role != ROLE_PREPARE &&
           is_library_product(op);
}

static void plan_op(Planner *planner, const Op *op) {
    if (op_forwards(op)) fuse_view(planner, op);
    if (op->kind == OP_CHECK_INDEX || op->kind == OP_ENSURE) {
        add_step(planner, STEP_CHECK, op);
        demand_memory(planner, LAST(op->operands));
    } else if (op->kind == OP_CONSTANT && op_data_count(op) > 1) {
        Storage storage = settle_anywhere(planner, op_result(op));
        add_step(planner, STEP_TABLE, op)->storage = storage;
    } else if (op->kind == OP_PARAMETER) {
        plan_parameter(planner, op);
    } else if (op->kind == OP_CONCAT) {
        if (!plan_window(planner, op)) plan_concat(planner, op);
    } else if (goes_to_library(planner, op)) {
        add_library_kernel(planner, op);
    } else if (op->kind == OP_STORE) {
        plan_store(planner, op);
    } else if (op->kind == OP_SCATTER) {
        plan_scatter(planner, op);
    } else if (op->kind == OP_SORT) {
        plan_sort(planner, op);
    } else if (op->kind == OP_FOURIER) {
        plan_fourier(planner, op);
    } else if (op->kind == OP_IF) {
        plan_if(planner, op);
    } else if (op->kind == OP_BIND) {
        plan_bind(planner, op);
    } else if (op->kind == OP_UPDATE || op->kind == OP_APPEND) {
        plan_update(planner, op);
    } else if (op_is_control(op)) {
        (can_sweep(op) ? fuse_sweep : plan_loop)(planner, op);
    } else if (!op_forwards(op)) {
        fuse_computation(planner, op);
    }
}

void plan_ops(Planner *planner, const Block *block) {
    find_state_reads(planner, block);
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        const Op *sum = op_is_control(op) && can_sweep(op)
                            ? only_reading_sum(&planner->kernels->uses, op)
                            : NULL;
        if (sum) set_add(planner->arena, &planner->readouts, sum);
    }
    for (int i = block->ops.count - 1; i >= 0; i--) {
        const Op *op = block->ops.items[i];
        finish_before_overwrite(planner, op);
        plan_op(planner, op);
        note_overwrite(planner, op);
    }
}

void plan_block(Planner *planner, const Block *block) {
    plan_ops(planner, block);
    if (!planner->depth) read_cursors(planner);
    Step **steps = planner->steps->items;
    for (int first = 0, last = planner->steps->count - 1; first < last; first++, last--) {
        Step *step = steps[first];
        steps[first] = steps[last];
        steps[last] = step;
    }
}

/* Returns a map from names to the prepared parameters. */
static Map prepared_parameters(const Module *module) {
    Map prepared = {0};
    EACH (i, module->parameters) {
        const Parameter *parameter = module->parameters.items[i];
        if (parameter->is_prepared)
            map_set_string(module->arena, &prepared, parameter->name, parameter);
    }
    return prepared;
}

static void plan_signature(Planner *planner) {
    const Function *function = planner->kernels->function;
    int inputs = function_input_count(function);
    for (int i = 0; i < inputs; i++) {
        const Value *argument = function->body->arguments.items[i];
        Buffer tensor = {BUFFER_TENSOR, .name = function->argument_names.items[i], .number = i};
        set_placement(planner, argument,
                      (Placement){.storage = new_buffer(planner, tensor, &argument->type)});
    }
    plan_state(planner);
    Map prepared =
        function->role == ROLE_PREPARE ? prepared_parameters(planner->kernels->module) : (Map){0};
    for (int i = 0; i < function_output_count(function); i++) {
        const Value *result = function->body->results.items[i];
        Buffer buffer = {BUFFER_TENSOR, .name = function->result_names.items[i],
                         .number = inputs + i};
        if (function->role == ROLE_PREPARE) {
            buffer.kind = BUFFER_WEIGHT;
            buffer.parameter = map_get_string(&prepared, buffer.name);
        }
        demand_at(planner, result, new_buffer(planner, buffer, &result->type));
    }
}

static void collect_all_accesses(const Planner *planner, Steps steps) {
    EACH (i, steps) {
        if (steps.items[i]->kernel) collect_accesses(planner, steps.items[i]->kernel);
        collect_all_accesses(planner, steps.items[i]->bodies[0]);
        collect_all_accesses(planner, steps.items[i]->bodies[1]);
        if (steps.items[i]->kind == STEP_LOOP) plan_lookahead(planner, steps.items[i]);
    }
}

static KernelFunction *plan_function(Module *module, const Function *function,
                                     const Platform *platform) {
    KernelFunction *kernels = NEW(module->arena, KernelFunction);
    *kernels = (KernelFunction){module, function, platform->device != NULL,
                                .uses = uses_find(module->arena, function->body)};
    Planner planner = {kernels, platform, platform_lead(platform), .arena = module->arena};
    enter_block(&planner, function->body, &kernels->steps);
    plan_signature(&planner);
    plan_block(&planner, function->body);
    collect_all_accesses(&planner, kernels->steps);
    plan_workspace(kernels);
    return kernels;
}

KernelModule *fuse_module(Module *module, const Platform *platform) {
    KernelModule *kernels = NEW(module->arena, KernelModule);
    kernels->module = module;
    Platform host = platform_of_host(*platform);
    EACH (i, module->functions) {
        const Function *function = module->functions.items[i];
        PUSH(module->arena, kernels->functions,
             plan_function(module, function, function->role == ROLE_PREPARE ? &host : platform));
    }
    return kernels;
}
