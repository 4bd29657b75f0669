/* The host's side of a call on a GPU. It launches the steps, and follows no address of the
 * device's. Where sizes decide between two schedules, it has both, and chooses at run time. */
#include "passes/analysis/work.h"
#include "passes/gpu/lower/threads.h"
#include "passes/math/arithmetic.h"

static LoopOp *call_device(LoopBuilder *builder, LoopOp *device, int field, LoopType result,
                           LoopOps arguments) {
    return loop_call_method(builder, device, builder->module->interface->device, field, result,
                            arguments);
}

/* The module and its calls */

static Buffer *new_buffer(Module *module, const char *name, Element element, int64_t count) {
    Buffer buffer = {BUFFER_SCRATCH, element, size_constant(&module->sizes, count), .name = name};
    return arena_copy(module->arena, &buffer, sizeof buffer);
}

static const char *source_function_name(const Lowering *lowering) {
    return private_name(lowering, lowering->interface->prefix, "kernels");
}

/* The device knows a module by the address of its source, so one function gives that to all calls.
 */
void open_device_module(Lowering *lowering) {
    Module *module = lowering->module;
    LoopModule kernels = {module->arena,
                          {gpu_target()->name, 1, .targets = {gpu_target()}},
                          .interface = lowering->interface};
    lowering->loops->kernels = arena_copy(module->arena, &kernels, sizeof kernels);
    lowering->exchange = new_buffer(module, "exchange", ELEMENT_F32, EXCHANGE_FLOATS);
    lowering->report = new_buffer(module, "report", ELEMENT_I64, 1);
    LoopType text = loop_named_pointer_type("const char *", true);
    LoopBuilder builder =
        loop_function_begin(lowering->loops, baseline_target(lowering),
                            source_function_name(lowering), LINKAGE_PRIVATE, text);
    loop_return(&builder, loop_emit(&builder, (LoopOp){LOOP_KERNELS, .type = text}));
    loop_module_add(lowering->loops, loop_function_end(&builder));
}

static LoopOp *device_in(LoopBuilder *builder, LoopOp *context) {
    return loop_get_field(builder, context, builder->module->interface->context, CONTEXT_DEVICE);
}

void begin_device_call(Lowering *lowering, LoopBuilder *builder, LoopOp *context) {
    LoopOp *source = loop_call(
        builder, loop_module_find(lowering->loops, source_function_name(lowering)), (LoopOps){0});
    call_device(builder, device_in(builder, context), DEVICE_BEGIN, loop_type(MACHINE_VOID),
                LOOP_OPS(source));
}

void end_device_call(Emitter *emitter, LoopOp *context, LoopOp *has_succeeded) {
    LoopBuilder *builder = &emitter->builder;
    LoopType text = loop_named_pointer_type("const char *", true);
    LoopOp *flag = loop_i64(builder, 1);
    if (has_succeeded) flag = loop_select(builder, has_succeeded, flag, loop_i64(builder, 0));
    LoopOp *message = loop_named(
        call_device(builder, device_in(builder, context), DEVICE_END, text, LOOP_OPS(flag)),
        "message");
    fail_if(
        emitter,
        loop_binary(builder, LOOP_NOT_EQUAL, message, loop_constant(builder, text, (Scalar){0})),
        context, (Failure){STATUS_DEVICE, .where = message});
}

/* Memory */

/* A field's function has no type in the IR, so its pointers are passed as they will be taken. */
static LoopOp *as_memory(LoopBuilder *builder, LoopOp *pointer, bool is_const) {
    return loop_offset(builder, pointer, loop_i64(builder, 0),
                       loop_pointer_type(MACHINE_VOID, is_const));
}

LoopOp *use_on_device(Emitter *host, LoopOp *memory, const Size *bytes, bool reads, bool writes) {
    LoopBuilder *builder = &host->builder;
    LoopOp *access = loop_i64(builder, reads * SLUICE_READS | writes * SLUICE_WRITES);
    LoopOp *address =
        call_device(builder, host->device, DEVICE_USE, loop_pointer_type(MACHINE_VOID, false),
                    LOOP_OPS(as_memory(builder, memory, true), emit_size(host, bytes), access));
    return loop_offset(builder, address, loop_i64(builder, 0), memory->type);
}

/* The exchange and the report lie in front of the kernels' own scratch. */
LoopOp *use_device_workspace(Lowering *lowering, Emitter *host) {
    enum { REPORT = EXCHANGE_FLOATS * sizeof(float), SCRATCH = REPORT + 4 * BUFFER_ALIGNMENT };
    LoopBuilder *builder = &host->builder;
    LoopOp *nothing = loop_constant(builder, loop_pointer_type(MACHINE_VOID, false), (Scalar){0});
    LoopOp *memory = use_on_device(
        host, nothing, size_offset(host->kernels->workspace_size, SCRATCH), false, false);
    map_set_pointer(
        builder->arena, &host->pointers, lowering->exchange,
        loop_offset(builder, memory, loop_i64(builder, 0), loop_pointer_type(MACHINE_F32, false)));
    map_set_pointer(builder->arena, &host->pointers, lowering->report,
                    loop_offset(builder, memory, loop_i64(builder, REPORT),
                                loop_pointer_type(MACHINE_I64, false)));
    return loop_offset(builder, memory, loop_i64(builder, SCRATCH), memory->type);
}

LoopOp *copy_from_device(Emitter *emitter, LoopOp *pointer, LoopOp *index) {
    LoopBuilder *builder = &emitter->builder;
    Machine machine = pointer->type.pointee;
    LoopOp *copy = loop_local_array(builder, machine, 1, "copy");
    call_device(builder, emitter->device, DEVICE_READ, loop_type(MACHINE_VOID),
                LOOP_OPS(as_memory(builder, copy, false),
                         as_memory(builder, loop_advance(builder, pointer, index), true),
                         loop_i64(builder, machine_bytes(machine))));
    return copy;
}

/* Choices at run time */

/* A branch on whether one size is less than another, without the sides that can't be taken. */
typedef struct Choice {
    LoopBuilder *builder;
    bool may_hold, may_fail;
} Choice;

static Choice begin_choice(const Body *host, const Size *left, const Size *right) {
    Choice choice = {&host->emitter->builder, !size_at_most(right, left),
                     !size_at_most(size_offset(left, 1), right)};
    if (choice.may_hold && choice.may_fail)
        loop_if(choice.builder, emit_less(host->emitter, left, right));
    return choice;
}

static bool begin_otherwise(Choice choice) {
    if (choice.may_hold && choice.may_fail) loop_else(choice.builder);
    return choice.may_fail;
}

static void end_choice(Choice choice) {
    if (choice.may_hold && choice.may_fail) loop_close(choice.builder);
}

/* Kernels */

static const char *stem_of(const Body *host, const Kernel *kernel, const char *kind,
                           const char *suffix) {
    Arena *arena = host->lowering->module->arena;
    const char *subject = kernel_subject(arena, kernel);
    return string_format(arena, "%s %s%s", kind, subject ? subject : "", suffix);
}

static void launch_points(const Body *host, const GpuSchedule *schedule) {
    Threads threads;
    begin_kernel(&threads, host, schedule->kernel);
    emit_points(&threads, schedule);
    launch_kernel(&threads, host, groups_for(schedule->items),
                  stem_of(host, schedule->kernel, kernel_kind(schedule->kernel), ""));
}

static void launch_stage(const Body *host, const GpuSchedule *schedule, Stage stage) {
    static const char *const suffixes[] = {"", " parts", " finish"};
    Threads threads;
    begin_kernel(&threads, host, schedule->kernel);
    if (stage == STAGE_PARTS) threads.emitter.exchange = host->lowering->exchange;
    const Size *groups = (schedule->run ? emit_scan : emit_teams)(&threads, schedule, stage);
    launch_kernel(&threads, host, groups,
                  stem_of(host, schedule->kernel,
                          schedule->run ? "scan" : kernel_kind(schedule->kernel), suffixes[stage]));
}

static void launch_teams(const Body *host, const GpuSchedule *schedule) {
    Choice is_cut = begin_choice(host, number(host->emitter, 1), schedule->parts);
    if (is_cut.may_hold) {
        launch_stage(host, schedule, STAGE_PARTS);
        launch_stage(host, schedule, STAGE_FINISH);
    }
    if (begin_otherwise(is_cut)) launch_stage(host, schedule, STAGE_WHOLE);
    end_choice(is_cut);
}

/* A scan of one run's steps or fewer, as in most pushes, leaves nothing to share. */
static void launch_generated(const Body *host, const Kernel *kernel) {
    GpuSchedule schedule = schedule_for_gpu(host->emitter->kernels, kernel, false);
    if (!schedule.run) {
        (schedule.team > 1 ? launch_teams : launch_points)(host, &schedule);
        return;
    }
    Choice is_long = begin_choice(host, number(host->emitter, schedule.run),
                                  kernel->domain.extents[schedule.along]);
    if (is_long.may_hold) launch_teams(host, &schedule);
    if (begin_otherwise(is_long)) launch_points(host, &schedule);
    end_choice(is_long);
}

/* Library products */

/* It takes the device, and then a product's words. */
static const LoopFunction *multiplier(Lowering *lowering) {
    static const char *const names[SLUICE_PRODUCT_WORDS] = {
        "a", "b", "c", "batch", "m", "n", "k", "turns_a", "turns_b", "allows_tf32"};
    const LoopFunction *known = loop_module_find(
        lowering->loops, private_name(lowering, lowering->interface->prefix, "multiply"));
    if (known) return known;
    LoopBuilder builder = begin_device_function(lowering, "multiply");
    LoopOps words = {0};
    for (int i = 0; i < SLUICE_PRODUCT_WORDS; i++)
        PUSH(builder.arena, words,
             loop_argument(&builder,
                           i <= SLUICE_PRODUCT_C ? loop_pointer_type(MACHINE_F32, true)
                                                 : loop_type(MACHINE_I64),
                           names[i]));
    return end_with_words(&builder, DEVICE_MULTIPLY, (LoopOps){0}, words);
}

static void call_library(const Body *host, const Op *op, const Size *const extents[4]) {
    Emitter *emitter = host->emitter;
    LoopBuilder *builder = &emitter->builder;
    LoopOps arguments = LOOP_OPS(emitter->device);
    const Value *matrices[] = {op_operand(op, 0), op_operand(op, 1), op_result(op)};
    for (int i = 0; i < COUNT_OF(matrices); i++) {
        const Storage *storage = &placement_of(emitter->kernels, NULL, matrices[i])->storage;
        PUSH(builder->arena, arguments,
             emit_import(emitter, &(Import){storage->offset, .buffer = storage->buffer}));
    }
    for (int i = 0; i < 4; i++)
        PUSH(builder->arena, arguments, emit_size(emitter, extents[i]));
    int summed = last_summed_label(op);
    const bool flags[] = {LAST(op->attributes.left) != summed, LAST(op->attributes.right) == summed,
                          host->lowering->loops->platform.allows_tf32};
    for (int i = 0; i < COUNT_OF(flags); i++)
        PUSH(builder->arena, arguments, loop_i64(builder, flags[i]));
    loop_call(builder, multiplier(host->lowering), arguments);
}

/* A small product keeps its own kernel, and so does one with an extent that no int holds. */
static void launch_product(const Body *host, const Kernel *kernel) {
    const Op *op = kernel->library_product;
    int rank = value_rank(op_result(op));
    const Size *const *result = op_result(op)->type.shape.extents;
    const Size *extents[] = {rank > 2 ? result[0] : number(host->emitter, 1), result[rank - 2],
                             result[rank - 1], summed_shape(op).extents[0]};
    const Size *terms = number(host->emitter, 1),
               *room = number(host->emitter, FEWEST_LIBRARY_TERMS);
    for (int i = 0; i < COUNT_OF(extents); i++) {
        terms = size_multiply(terms, extents[i]);
        room = size_min(
            room, size_subtract(number(host->emitter, INT32_MAX + (int64_t)FEWEST_LIBRARY_TERMS),
                                extents[i]));
    }
    Choice is_large =
        begin_choice(host, number(host->emitter, FEWEST_LIBRARY_TERMS - 1), size_min(terms, room));
    if (is_large.may_hold) call_library(host, op, extents);
    if (begin_otherwise(is_large)) launch_generated(host, kernel);
    end_choice(is_large);
}

/* Steps */

/* A check must stop the call at once, so its loop stays with the host. */
static void run_loop(const Body *host, const Step *loop) {
    Choice is_light = {.may_fail = true};
    if (!op_can_fail(loop->op)) {
        const Size *costs[2];
        compare_loop_costs(host->lowering->module, loop, costs);
        is_light = begin_choice(host, costs[0], costs[1]);
    }
    if (is_light.may_hold) launch_loop(host, loop);
    if (begin_otherwise(is_light)) {
        if (loop->tasks) locate_private(host->emitter, loop, number(host->emitter, 0));
        emit_loop(host, loop, false);
    }
    end_choice(is_light);
}

static void run_step(const Body *host, const Step *step, bool is_stepwise) {
    (void)is_stepwise;
    if (step->kind == STEP_LOOP) {
        run_loop(host, step);
    } else if (step->kind == STEP_CHECK) {
        launch_check(host, step->op);
    } else if (!step->kernel) {
        Threads threads;
        begin_kernel(&threads, host, NULL);
        const Size *items = emit_ordered(&threads, step);
        launch_kernel(&threads, host, groups_for(items), op_info(step->op->kind)->name);
    } else if (shape_count(host->emitter->sizes, &step->kernel->domain)->range.most > 0) {
        (step->kernel->library_product ? launch_product : launch_generated)(host, step->kernel);
    }
}

/* Computes a scalar that depends on sizes alone, or gives NULL. */
static LoopOp *compute_from_sizes(Emitter *emitter, const Value *value, int depth) {
    const Op *op = value->op;
    if (!op || value_rank(value) || value_is_float(value) || !depth) return NULL;
    if (op->kind == OP_SIZE) return emit_size(emitter, op->attributes.start);
    if (op->kind == OP_CONSTANT)
        return loop_constant(&emitter->builder, loop_type(machine_of(value->type.element)),
                             *op->attributes.data);
    if (op->kind != OP_ELEMENTWISE) return NULL;
    LoopOp *operands[3];
    EACH (i, op->operands) {
        operands[i] = compute_from_sizes(emitter, op_operand(op, i), depth - 1);
        if (!operands[i]) return NULL;
    }
    return lower_scalar(&emitter->builder, op->attributes.scalar, operands, value->type.element);
}

/* Reading from the device waits for all that it has been given. */
static LoopOp *read_on_host(const Body *host, const Step *step) {
    /* This bounds a search, and only limits compile time. */
    enum { DEEPEST = 6 };
    LoopOp *known = step->kind == STEP_LOOP
                        ? NULL
                        : compute_from_sizes(host->emitter, op_operand(step->op, 0), DEEPEST);
    return known ? known : load_control(host, step);
}

const Executor device_executor = {run_step, read_on_host};
