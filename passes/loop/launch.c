/* Runs a kernel, by a plain call or on the pool's threads.
 *
 * A launch cuts the rows and column tiles into a grid of tasks. The cut depends on the number of
 * threads, but no point's arithmetic depends on the cut, and a sweep's time is never cut. */
#include "passes/loop/kernel.h"

/* In vector instructions: about what a launch and the moving of its data cost. */
enum { LEAST_SHARED_WORK = 40000 };
/* Spare tasks let the other threads make up for one that is late. With fewer rows to a task, the
 * columns are cut instead, so that each thread reads only its own part of the weights. */
enum { TASKS_PER_THREAD = 4, FEWEST_TASK_ROWS = 48 };

/* The launcher's arguments, and the fields of the job that it hands to the tasks. The kernel's
 * imports follow. */
enum { JOB_ROWS, JOB_ROW_UNIT, JOB_TILES, JOB_ROW_TASKS, JOB_TILE_TASKS, JOB_IMPORTS };

static LoopOp *multiply(LoopBuilder *builder, LoopOp *left, LoopOp *right) {
    return loop_binary(builder, LOOP_MULTIPLY, left, right);
}

static LoopOp *divide(LoopBuilder *builder, LoopOp *left, LoopOp *right) {
    return loop_binary(builder, LOOP_DIVIDE, left, right);
}

static LoopOp *divide_up(LoopBuilder *builder, LoopOp *left, LoopOp *right) {
    LoopOp *more = loop_binary(builder, LOOP_SUBTRACT, right, loop_i64(builder, 1));
    return divide(builder, loop_binary(builder, LOOP_ADD, left, more), right);
}

static const Record *declare_job(Lowering *lowering, const LoopFunction *kernel) {
    static const char *const names[] = {"rows", "row_unit", "tiles", "row_tasks", "tile_tasks"};
    Arena *arena = lowering->module->arena;
    Record *job = NEW(arena, Record);
    job->name = string_format(arena, "%s_job", kernel->name);
    for (int i = 0; i < JOB_IMPORTS; i++)
        PUSH(arena, job->fields, (Field){names[i], loop_type(MACHINE_I64), NULL});
    for (int i = KERNEL_RANGE_COUNT; i < kernel->arguments.count; i++)
        PUSH(
            arena, job->fields,
            (Field){string_format(arena, "argument%d", i), kernel->arguments.items[i]->type, NULL});
    PUSH(arena, lowering->loops->records, job);
    return job;
}

static const Target *baseline_of(const Lowering *lowering) {
    return lowering->loops->platform.targets[lowering->loops->platform.count - 1];
}

static const LoopFunction *define_task(Lowering *lowering, const LoopFunction *kernel,
                                       const Record *record) {
    Arena *arena = lowering->module->arena;
    LoopBuilder function = loop_function_begin(lowering->loops, baseline_of(lowering),
                                               string_format(arena, "%s_task", kernel->name),
                                               LINKAGE_PRIVATE, loop_type(MACHINE_VOID)),
                *builder = &function;
    LoopOp *job = loop_argument(builder, loop_pointer_type(MACHINE_VOID, false), "job");
    LoopOp *task =
        loop_convert(builder, loop_argument(builder, loop_type(MACHINE_I32), "task"), MACHINE_I64);
    LoopOps fields = {0}, arguments = {0};
    EACH (i, record->fields)
        PUSH(arena, fields, loop_get_field(builder, job, record, i));
    LoopOp *rows = fields.items[JOB_ROWS], *unit = fields.items[JOB_ROW_UNIT],
           *tile_tasks = fields.items[JOB_TILE_TASKS];
    LoopOp *down = divide(builder, task, tile_tasks);
    LoopOp *across = loop_binary(builder, LOOP_SUBTRACT, task, multiply(builder, down, tile_tasks));
    for (int end = 0; end < 2; end++) {
        LoopOp *edge = loop_binary(builder, LOOP_ADD, down, loop_i64(builder, end));
        LoopOp *units = divide(builder, multiply(builder, edge, divide_up(builder, rows, unit)),
                               fields.items[JOB_ROW_TASKS]);
        PUSH(arena, arguments,
             loop_binary(builder, LOOP_MIN, multiply(builder, units, unit), rows));
    }
    for (int end = 0; end < 2; end++) {
        LoopOp *edge = loop_binary(builder, LOOP_ADD, across, loop_i64(builder, end));
        PUSH(arena, arguments,
             divide(builder, multiply(builder, edge, fields.items[JOB_TILES]), tile_tasks));
    }
    for (int i = JOB_IMPORTS; i < fields.count; i++)
        PUSH(arena, arguments, fields.items[i]);
    call_flushing(builder, kernel, arguments);
    return loop_module_add(lowering->loops, loop_function_end(builder));
}

static LoopOp *call_pool(LoopBuilder *builder, const Record *pool_record, int field, Machine result,
                         LoopOps operands) {
    return loop_emit(builder, (LoopOp){LOOP_CALL_FIELD, loop_type(result), .operands = operands,
                                       .number = field, .record = pool_record});
}

/* Takes the pool, the job's first three fields, the most tasks across, and the kernel's imports. */
static const LoopFunction *define_launcher(Lowering *lowering, const LoopFunction *kernel,
                                           const char *name) {
    const Record *record = declare_job(lowering, kernel), *pool_record = lowering->interface->pool;
    const LoopFunction *task = define_task(lowering, kernel, record);
    LoopBuilder function = loop_function_begin(lowering->loops, baseline_of(lowering), name,
                                               LINKAGE_PRIVATE, loop_type(MACHINE_VOID)),
                *builder = &function;
    LoopOp *pool = loop_argument(
        builder, lowering->interface->context->fields.items[CONTEXT_POOL].type, "pool");
    LoopOp **fields = NEW_ARRAY(lowering->module->arena, LoopOp *, record->fields.count),
           *one = loop_i64(builder, 1);
    EACH (i, record->fields)
        if (i != JOB_ROW_TASKS)
            fields[i] =
                loop_argument(builder, record->fields.items[i].type, record->fields.items[i].name);
    LoopOp *self = loop_get_field(builder, pool, pool_record, POOL_SELF);
    LoopOp *threads = loop_convert(
        builder,
        call_pool(builder, pool_record, POOL_THREAD_COUNT, MACHINE_I32, LOOP_OPS(pool, self)),
        MACHINE_I64);
    LoopOp *wanted =
        loop_select(builder, loop_binary(builder, LOOP_LESS, one, threads),
                    multiply(builder, threads, loop_i64(builder, TASKS_PER_THREAD)), one);
    LoopOp *task_rows =
        loop_binary(builder, LOOP_MAX, fields[JOB_ROW_UNIT], loop_i64(builder, FEWEST_TASK_ROWS));
    task_rows = loop_select(builder, loop_binary(builder, LOOP_LESS, one, fields[JOB_TILE_TASKS]),
                            task_rows, fields[JOB_ROW_UNIT]);
    LoopOp *down =
        loop_binary(builder, LOOP_MAX, divide(builder, fields[JOB_ROWS], task_rows), one);
    fields[JOB_ROW_TASKS] = down = loop_binary(builder, LOOP_MIN, down, wanted);
    fields[JOB_TILE_TASKS] =
        loop_binary(builder, LOOP_MIN, fields[JOB_TILE_TASKS], divide_up(builder, wanted, down));
    LoopOp *job = loop_local_record(builder, record);
    EACH (i, record->fields)
        loop_set_field(builder, job, record, i, fields[i]);
    LoopOp *address = loop_emit(
        builder, (LoopOp){LOOP_ADDRESS, loop_pointer_type(MACHINE_VOID, false), .function = task});
    LoopOp *count =
        loop_convert(builder, multiply(builder, down, fields[JOB_TILE_TASKS]), MACHINE_I32);
    call_pool(builder, pool_record, POOL_RUN, MACHINE_VOID,
              LOOP_OPS(pool, self, address, job, count));
    return loop_module_add(lowering->loops, loop_function_end(builder));
}

static const LoopFunction *launcher_of(Lowering *lowering, const LoopFunction *kernel) {
    const char *name = string_format(lowering->module->arena, "%s_launch", kernel->name);
    const LoopFunction *known = loop_module_find(lowering->loops, name);
    return known ? known : define_launcher(lowering, kernel, name);
}

static void call_with_imports(Emitter *caller, const LoopFunction *function, LoopOps arguments,
                              Imports imports) {
    EACH (i, imports) {
        const Import *import = &imports.items[i];
        PUSH(caller->sizes->arena, arguments,
             import->buffer ? buffer_pointer(caller, import->buffer)
                            : emit_size(caller, import->size));
    }
    loop_call(&caller->builder, function, arguments);
}

static LoopOps emit_sizes(Emitter *caller, LoopOps ops, const Size *const *sizes, int count) {
    for (int i = 0; i < count; i++)
        PUSH(caller->sizes->arena, ops, emit_size(caller, sizes[i]));
    return ops;
}

/* The rows that must stay together. */
static const Size *row_unit(const Schedule *schedule) {
    const Kernel *kernel = schedule->kernel;
    if (axes_find(&schedule->row_axes, kernel->time_axis) >= 0)
        return kernel->domain.extents[kernel->time_axis];
    return size_constant(schedule->rows->owner, schedule->tile_rows);
}

static void emit_scheduled(Lowering *lowering, Emitter *caller, const Schedule *schedule,
                           LoopOp *pool) {
    LoopBuilder *builder = &caller->builder;
    const Size *zero = size_constant(caller->sizes, 0), *tiles = schedule_tiles(schedule);
    const Size *across = schedule->kernel->has_row_sums ? size_constant(caller->sizes, 1) : tiles;
    const Size *work = size_multiply(size_multiply(schedule->rows, schedule_vectors(schedule)),
                                     schedule->kernel->cost);
    bool is_divisible = !size_is(across, 1) ||
                        (schedule->rows != row_unit(schedule) && !size_is(schedule->rows, 1));
    bool may_share = pool && is_divisible && work->range.most >= LEAST_SHARED_WORK;
    KernelFunction kernel = lower_kernel(lowering, caller->plan, schedule, may_share);
    if (!may_share) {
        call_with_imports(caller, kernel.function, (LoopOps){0}, kernel.imports);
        return;
    }
    LoopOp *has_pool =
        loop_binary(builder, LOOP_NOT_EQUAL, pool, loop_constant(builder, pool->type, (Scalar){0}));
    LoopOp *is_large = emit_less(caller, size_constant(caller->sizes, LEAST_SHARED_WORK - 1), work);
    loop_if(builder, loop_binary(builder, LOOP_AND, has_pool, is_large));
    LoopOps job =
        emit_sizes(caller, LOOP_OPS(pool),
                   (const Size *[]){schedule->rows, row_unit(schedule), tiles, across}, 4);
    call_with_imports(caller, launcher_of(lowering, kernel.function), job, kernel.imports);
    loop_else(builder);
    LoopOps range =
        emit_sizes(caller, (LoopOps){0}, (const Size *[]){zero, schedule->rows, zero, tiles},
                   KERNEL_RANGE_COUNT);
    call_with_imports(caller, kernel.function, range, kernel.imports);
    loop_close(builder);
}

void emit_launch(Lowering *lowering, Emitter *caller, const Kernel *kernel, LoopOp *pool,
                 bool is_stepwise) {
    LoopBuilder *builder = &caller->builder;
    if (shape_count(caller->sizes, &kernel->domain)->range.most <= 0) return;
    Schedule schedule = schedule_kernel(kernel, builder->function->target, caller->sizes);
    bool may_be_empty = schedule.columns->range.least < 1;
    bool has_single = is_stepwise && schedule.products.count && schedule.rows->range.least <= 1 &&
                      schedule.rows->range.most > 1;
    if (may_be_empty)
        loop_if(builder, emit_less(caller, size_constant(caller->sizes, 0), schedule.columns));
    if (has_single) {
        loop_if(builder, loop_binary(builder, LOOP_EQUAL, emit_size(caller, schedule.rows),
                                     loop_i64(builder, 1)));
        Schedule single = schedule_single_row(&schedule);
        emit_scheduled(lowering, caller, &single, pool);
        loop_else(builder);
    }
    emit_scheduled(lowering, caller, &schedule, pool);
    if (has_single) loop_close(builder);
    if (may_be_empty) loop_close(builder);
}

LoopOp *call_flushing(LoopBuilder *builder, const LoopFunction *function, LoopOps arguments) {
    if (!builder->function->target->can_flush_denormals)
        return loop_call(builder, function, arguments);
    LoopOp *saved = loop_emit(
        builder, (LoopOp){LOOP_ENTER_FLUSH, loop_type(MACHINE_I64), .name = "environment"});
    LoopOp *result = loop_call(builder, function, arguments);
    loop_emit(builder, (LoopOp){LOOP_LEAVE_FLUSH, .operands = LOOP_OPS(saved)});
    return result;
}
