/* Lowers a function of the kernel IR to its body for one target. A body calls the kernels in order,
 * inside the loops and branches that enclose several of them. */
#include "passes/lower/lowering.h"

typedef struct Frame {
    Lowering *lowering;
    const Entry *entry; /* NULL for the function that packs the weights */
    Emitter emitter;
    LoopOp *arguments[BODY_ARGUMENT_COUNT]; /* with the device's addresses, if it has one */
    LoopOp *pool;
} Frame;

LoopOp *emit_status(Emitter *emitter, Status status) {
    return loop_constant(&emitter->builder, emitter->builder.module->interface->status_type,
                         (Scalar){.integer = status});
}

void bind_dimensions(Emitter *emitter, const Entry *entry, LoopOp *dims) {
    EACH (i, entry->dimensions)
        bind_variable(emitter, entry->dimensions.items[i],
                      loop_get_field(&emitter->builder, dims, entry->dims, i));
}

static LoopOp *locate_tensor(Frame *body, const Buffer *buffer) {
    Emitter *emitter = &body->emitter;
    const Function *function = emitter->kernels->function;
    LoopOp *tensor = loop_get_field(&emitter->builder, body->arguments[BODY_ARGS],
                                    body->entry->calls[function->role].args, buffer->number);
    if (!emitter->device) return tensor;
    bool reads = is_input(function, buffer);
    return use_on_device(emitter, tensor, size_scale(buffer->count, element_bytes(buffer->element)),
                         reads, !reads);
}

/* A state's header stays with the host. */
static void move_to_device(Frame *body) {
    Emitter *emitter = &body->emitter;
    LoopBuilder *builder = &emitter->builder;
    const Interface *interface = body->lowering->interface;
    LoopOp **weights = &body->arguments[BODY_WEIGHTS], **state = &body->arguments[BODY_STATE];
    Role role = emitter->kernels->function->role;
    emitter->device =
        loop_get_field(builder, body->arguments[BODY_CONTEXT], interface->context, CONTEXT_DEVICE);
    body->arguments[BODY_WORKSPACE] = use_device_workspace(body->lowering, emitter);
    *weights = use_on_device(emitter, *weights,
                             size_constant(emitter->sizes, interface->packed_size), true, false);
    if (role == ROLE_WHOLE) return;
    const Size *header = body->entry->state_offsets.items[0];
    LoopOp *slots = loop_offset(builder, *state, emit_size(emitter, header), (*state)->type);
    slots = use_on_device(emitter, slots, size_subtract(body->entry->state_size, header), true,
                          role != ROLE_QUERY);
    *state = loop_offset(builder, slots, emit_size(emitter, size_scale(header, -1)), slots->type);
}

static LoopOp *locate_buffer(Frame *body, const Buffer *buffer) {
    Emitter *emitter = &body->emitter;
    LoopBuilder *builder = &emitter->builder;
    const Interface *interface = body->lowering->interface;
    Role role = emitter->kernels->function->role;
    LoopType type = loop_pointer_type(machine_storing(buffer_storage(buffer)),
                                      buffer->kind == BUFFER_PARAMETER);
    int place = 0;
    switch (buffer->kind) {
    case BUFFER_TENSOR: return locate_tensor(body, buffer);
    case BUFFER_STATE:
        return loop_offset(builder, body->arguments[BODY_STATE],
                           emit_size(emitter, body->entry->state_offsets.items[buffer->number]),
                           type);
    case BUFFER_WEIGHT:
        while (interface->weights.items[place].parameter != buffer->parameter)
            place++;
        type.is_const = role != ROLE_PREPARE;
        return loop_offset(builder, body->arguments[BODY_WEIGHTS],
                           loop_i64(builder, interface->weights.items[place].offset), type);
    case BUFFER_PARAMETER:
        while (interface->parameters.items[place] != buffer->parameter)
            place++;
        return loop_offset(builder,
                           loop_load(builder, body->arguments[BODY_ARGS], loop_i64(builder, place)),
                           loop_i64(builder, 0), type);
    default: break;
    }
    if (!buffer->offset) return NULL;
    LoopOp *own = loop_offset(builder, body->arguments[BODY_WORKSPACE],
                              emit_size(emitter, buffer->offset), type);
    if (!buffer->otherwise) return own;
    LoopOp *is_used = emit_less(emitter, size_constant(emitter->sizes, 0), buffer->is_used);
    return loop_select(builder, is_used, own, locate_buffer(body, buffer->otherwise));
}

static void declare_arguments(Frame *body) {
    LoopBuilder *builder = &body->emitter.builder;
    const Lowering *lowering = body->lowering;
    const Entry *entry = body->entry;
    Role role = body->emitter.kernels->function->role;
    LoopType memory = loop_pointer_type(MACHINE_VOID, false);
    loop_argument(builder, entry ? lowering->interface->weights_type : memory, "weights");
    loop_argument(builder, entry ? record_pointer_type(lowering, entry->dims) : memory, "dims");
    if (entry)
        loop_argument(builder, record_pointer_type(lowering, entry->calls[role].args), "args");
    else
        loop_argument(builder, loop_pointer_type(MACHINE_POINTER, true), "tensors");
    loop_argument(builder, memory, "workspace");
    loop_argument(builder, record_pointer_type(lowering, lowering->interface->context), "context");
    loop_argument(builder, memory, "state");
    loop_argument(builder, loop_type(MACHINE_I64), role == ROLE_RESET_ROW ? "row" : "position");
    loop_argument(builder, loop_type(MACHINE_I64), "capacity");
    EACH (i, builder->function->arguments)
        body->arguments[i] = builder->function->arguments.items[i];
}

static bool can_fail(Steps steps) {
    EACH (i, steps) {
        const Step *step = steps.items[i];
        if (step->kind == STEP_CHECK || can_fail(step->bodies[0]) || can_fail(step->bodies[1]))
            return true;
    }
    return false;
}

/* Drops the arguments that the function doesn't use, and the function itself if it is empty. */
static LoweredBody end_body(LoopBuilder *builder) {
    LoopFunction *function = loop_function_end(builder);
    LoweredBody body = {0};
    if (!function->body.count) return body;
    LoopOps all = function->arguments;
    function->arguments = (LoopOps){0};
    EACH (i, all) {
        body.takes[i] = all.items[i]->uses > 0;
        if (body.takes[i]) PUSH(builder->arena, function->arguments, all.items[i]);
    }
    body.function = loop_module_add(builder->module, function);
    return body;
}

static bool multiplies(Steps steps) {
    EACH (i, steps) {
        const Step *step = steps.items[i];
        if ((step->kernel && step->kernel->product_count) || multiplies(step->bodies[0]) ||
            multiplies(step->bodies[1]))
            return true;
    }
    return false;
}

bool is_light(const KernelFunction *kernels) {
    Role role = kernels->function->role;
    return role == ROLE_PREPARE || !kernels->steps.count ||
           ((role == ROLE_RESET || role == ROLE_RESET_ROW) && !multiplies(kernels->steps));
}

/* Counts the steps that run once for each position of a recurrence, or all the steps if
 * `counts`. */
static int count_steps(Steps steps, bool counts) {
    int count = counts ? steps.count : 0;
    EACH (i, steps) {
        const Step *step = steps.items[i];
        if (step->tasks) continue;
        bool is_stepwise = step->kind == STEP_LOOP && step->op->kind != OP_TILE;
        for (int body = 0; body < 2; body++)
            count += count_steps(step->bodies[body], counts || is_stepwise);
    }
    return count;
}

/* A dispatcher is a long body that is left unoptimised, to save compile time. That slows each of
 * its calls, which is negligible at every position only if the kernels read many weights. */
static bool is_dispatcher(const Lowering *lowering, const KernelFunction *kernels) {
    /* These are tuned break-even points between compile time and run time. */
    enum { FEWEST_STEPS = 100, FEWEST_BYTES_PER_STEP = 1 << 15 };
    int64_t stepwise = count_steps(kernels->steps, kernels->function->role == ROLE_PUSH);
    return count_steps(kernels->steps, true) >= FEWEST_STEPS &&
           stepwise * FEWEST_BYTES_PER_STEP <= lowering->interface->packed_size;
}

LoweredBody lower_body(Lowering *lowering, const KernelFunction *kernels, const Entry *entry,
                       const Target *target) {
    Arena *arena = lowering->module->arena;
    const Interface *interface = lowering->interface;
    const Function *function = kernels->function;
    const char *symbol = entry ? entry->calls[function->role].symbol
                               : string_format(arena, "%s_prepare", interface->prefix);
    if (function->when) symbol = string_format(arena, "%s_special", symbol);
    bool has_status = can_fail(kernels->steps);
    LoopBuilder builder = loop_function_begin(
        lowering->loops, target, private_name(lowering, symbol, target->name), LINKAGE_PRIVATE,
        has_status ? interface->status_type : loop_type(MACHINE_VOID));
    builder.function->is_dispatcher = kernels->is_on_device || is_dispatcher(lowering, kernels);
    Frame body = {lowering, entry,
                  .emitter = {builder, &lowering->module->sizes, .kernels = kernels,
                              .locals = &lowering->body_locals}};
    declare_arguments(&body);
    if (entry) bind_dimensions(&body.emitter, entry, body.arguments[BODY_DIMS]);
    if (function->position)
        bind_variable(&body.emitter, function->position, body.arguments[BODY_POSITION]);
    if (function->capacity)
        bind_variable(&body.emitter, function->capacity, body.arguments[BODY_CAPACITY]);
    if (kernels->is_on_device)
        move_to_device(&body);
    else if (!is_light(kernels))
        body.pool = loop_get_field(&body.emitter.builder, body.arguments[BODY_CONTEXT],
                                   interface->context, CONTEXT_POOL);
    EACH (i, kernels->buffers) {
        const Buffer *buffer = kernels->buffers.items[i];
        if (buffer->area) continue;
        map_set_pointer(arena, &body.emitter.pointers, buffer,
                        name_pointer(arena, locate_buffer(&body, buffer), buffer));
    }
    emit_profile_mark(lowering, &body.emitter, NULL, body.pool);
    const Executor *executor = kernels->is_on_device ? &device_executor : &cpu_executor;
    emit_steps(&(Body){lowering, executor, &body.emitter, body.pool,
                       .context = body.arguments[BODY_CONTEXT]},
               kernels->steps, function->role == ROLE_PUSH);
    if (has_status) loop_return(&body.emitter.builder, emit_status(&body.emitter, STATUS_OK));
    if (!kernels->is_on_device) outline_loops(lowering, &body.emitter.builder);
    return end_body(&body.emitter.builder);
}
