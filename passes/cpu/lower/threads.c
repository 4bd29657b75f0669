/* The functions that put a kernel on the pool's threads.
 *
 * A launch cuts the rows and column tiles into a grid of tasks. The cut depends on the number of
 * threads, but no point's arithmetic depends on the cut, and a sweep's time is never cut.
 *
 * A launcher takes its kernel as a pointer, so it serves every kernel with the same signature, on
 * every target. */
#include "passes/lower/lowering.h"

/* With several tasks for each thread, the other threads make up for one that is late. If a task
 * would have fewer rows than these, the columns are cut instead, so that each thread reads only its
 * own part of the weights. */
enum { TASKS_PER_THREAD = 4, FEWEST_TASK_ROWS = 48, UNCACHED_TASK_ROWS = 192 };

/* A grid is an array of these words. A launcher is given the first four, where GRID_ACROSS is the
 * most tasks across that the kernel allows. */
enum { GRID_ROWS, GRID_ROW_UNIT, GRID_TILES, GRID_ACROSS, GRID_DOWN, GRID_WORDS };

/* The fields of the job that the tasks are handed. */
enum { JOB_KERNEL, JOB_GRID, JOB_IMPORTS };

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

static const char *const grid_names[GRID_WORDS] = {"rows", "row_unit", "tiles", "across", "down"};

static LoopOp *word(LoopBuilder *builder, LoopOp *array, int index) {
    return loop_load(builder, array, loop_i64(builder, index));
}

static LoopOp *grid_word(LoopBuilder *builder, LoopOp *grid, int index) {
    return loop_named(word(builder, grid, index), grid_names[index]);
}

static void set_word(LoopBuilder *builder, LoopOp *array, int index, LoopOp *value) {
    loop_store(builder, array, loop_i64(builder, index), value, NULL);
}

static LoopBuilder begin_private(Lowering *lowering, const char *name, Machine result) {
    return loop_function_begin(lowering->loops, baseline_target(lowering), name, LINKAGE_PRIVATE,
                               loop_type(result));
}

static LoopOp *take_pool(const Lowering *lowering, LoopBuilder *builder) {
    return loop_argument(builder, lowering->interface->context->fields.items[CONTEXT_POOL].type,
                         "pool");
}

LoopOp *call_pool(const Lowering *lowering, LoopBuilder *builder, LoopOp *pool, int field,
                  Machine result, LoopOps arguments) {
    return loop_call_method(builder, pool, lowering->interface->pool, field, loop_type(result),
                            arguments);
}

/* cut(pool, grid, fewest_rows) finishes the grid, and returns the number of tasks. */
static const LoopFunction *cut_function(Lowering *lowering) {
    const char *name = private_name(lowering, lowering->interface->prefix, "cut");
    if (loop_module_find(lowering->loops, name)) return loop_module_find(lowering->loops, name);
    LoopBuilder function = begin_private(lowering, name, MACHINE_I32), *builder = &function;
    LoopOp *pool = take_pool(lowering, builder), *one = loop_i64(builder, 1);
    LoopOp *grid = loop_argument(builder, loop_pointer_type(MACHINE_I64, false), "grid");
    LoopOp *fewest_rows = loop_argument(builder, loop_type(MACHINE_I64), "fewest_rows");
    LoopOp *count =
        call_pool(lowering, builder, pool, POOL_THREAD_COUNT, MACHINE_I32, (LoopOps){0});
    LoopOp *threads =
        loop_named(loop_convert(builder, loop_named(count, "count"), MACHINE_I64), "threads");
    LoopOp *wanted =
        loop_select(builder, loop_binary(builder, LOOP_LESS, one, threads),
                    multiply(builder, threads, loop_i64(builder, TASKS_PER_THREAD)), one);
    wanted->name = "most_tasks";
    LoopOp *unit = grid_word(builder, grid, GRID_ROW_UNIT),
           *across = grid_word(builder, grid, GRID_ACROSS);
    LoopOp *task_rows = loop_select(builder, loop_binary(builder, LOOP_LESS, one, across),
                                    loop_binary(builder, LOOP_MAX, unit, fewest_rows), unit);
    LoopOp *down = loop_binary(
        builder, LOOP_MAX, divide(builder, grid_word(builder, grid, GRID_ROWS), task_rows), one);
    down = loop_named(loop_binary(builder, LOOP_MIN, down, wanted), "down");
    across = loop_named(loop_binary(builder, LOOP_MIN, across, divide_up(builder, wanted, down)),
                        "across");
    set_word(builder, grid, GRID_DOWN, down);
    set_word(builder, grid, GRID_ACROSS, across);
    loop_return(builder, loop_convert(builder, multiply(builder, down, across), MACHINE_I32));
    return loop_module_add(lowering->loops, loop_function_end(builder));
}

/* share(grid, task, range) gives a task's range of the kernel. */
static const LoopFunction *share_function(Lowering *lowering) {
    const char *name = private_name(lowering, lowering->interface->prefix, "share");
    if (loop_module_find(lowering->loops, name)) return loop_module_find(lowering->loops, name);
    LoopBuilder function = begin_private(lowering, name, MACHINE_VOID), *builder = &function;
    LoopOp *grid = loop_argument(builder, loop_pointer_type(MACHINE_I64, true), "grid");
    LoopOp *task =
        loop_convert(builder, loop_argument(builder, loop_type(MACHINE_I32), "task"), MACHINE_I64);
    LoopOp *range = loop_argument(builder, loop_pointer_type(MACHINE_I64, false), "range");
    LoopOp *rows = grid_word(builder, grid, GRID_ROWS),
           *unit = grid_word(builder, grid, GRID_ROW_UNIT),
           *across = grid_word(builder, grid, GRID_ACROSS);
    LoopOp *row = loop_named(divide(builder, task, across), "row");
    LoopOp *column = loop_binary(builder, LOOP_SUBTRACT, task, multiply(builder, row, across));
    column->name = "column";
    task->name = "cell";
    LoopOp *all_units = loop_named(divide_up(builder, rows, unit), "units");
    for (int end = 0; end < 2; end++) {
        LoopOp *edge = loop_binary(builder, LOOP_ADD, row, loop_i64(builder, end));
        LoopOp *units = divide(builder, multiply(builder, edge, all_units),
                               grid_word(builder, grid, GRID_DOWN));
        set_word(builder, range, KERNEL_FIRST_ROW + end,
                 loop_binary(builder, LOOP_MIN, multiply(builder, units, unit), rows));
        edge = loop_binary(builder, LOOP_ADD, column, loop_i64(builder, end));
        set_word(
            builder, range, KERNEL_FIRST_TILE + end,
            divide(builder, multiply(builder, edge, grid_word(builder, grid, GRID_TILES)), across));
    }
    return loop_module_add(lowering->loops, loop_function_end(builder));
}

/* A launcher's name says what it passes on: `launch_2n_3in_1out` has two sizes, three inputs and
 * one output. A number follows if an earlier launcher has those counts too. */
static const char *new_launcher_stem(Lowering *lowering, const LoopFunction *kernel) {
    int counts[ARGUMENT_CLASS_COUNT] = {0};
    for (int i = KERNEL_RANGE_COUNT; i < kernel->arguments.count; i++)
        counts[argument_class(kernel->arguments.items[i])]++;
    Arena *arena = lowering->module->arena;
    const char *stem = string_format(arena, "launch_%dn_%din_%dout", counts[ARGUMENT_SIZE],
                                     counts[ARGUMENT_INPUT], counts[ARGUMENT_OUTPUT]);
    return string_format(arena, "%s_%s", lowering->interface->prefix,
                         unique_identifier(arena, &lowering->stems, stem));
}

static const Record *declare_job(Lowering *lowering, const char *stem, const LoopFunction *kernel) {
    static const char *const names[ARGUMENT_CLASS_COUNT] = {"n", "in", "out"};
    Arena *arena = lowering->module->arena;
    FunctionType type = {private_name(lowering, stem, "kernel"), kernel};
    PUSH(arena, lowering->loops->function_types, type);
    Record *job = NEW(arena, Record);
    Map taken = {0};
    job->name = private_name(lowering, stem, "job");
    PUSH(arena, job->fields, (Field){"kernel", loop_named_pointer_type(type.name, false), NULL});
    PUSH(arena, job->fields, (Field){"grid", loop_pointer_type(MACHINE_I64, true), NULL});
    for (int i = KERNEL_RANGE_COUNT; i < kernel->arguments.count; i++) {
        const LoopOp *argument = kernel->arguments.items[i];
        const char *name = unique_identifier(arena, &taken, names[argument_class(argument)]);
        PUSH(arena, job->fields, (Field){name, argument->type, NULL});
    }
    PUSH(arena, lowering->loops->records, job);
    return job;
}

/* The first operand points to a function with the kernel's signature. */
static void call_kernel(LoopBuilder *builder, const LoopFunction *kernel, LoopOps operands) {
    loop_emit(builder, (LoopOp){LOOP_CALL_POINTER, .operands = operands, .function = kernel});
}

/* task(job, index) runs the kernel on one cell of the grid. */
static const LoopFunction *define_task(Lowering *lowering, const char *stem,
                                       const LoopFunction *kernel, const Record *record) {
    Arena *arena = lowering->module->arena;
    const LoopFunction *share = share_function(lowering);
    LoopBuilder function =
                    begin_private(lowering, private_name(lowering, stem, "task"), MACHINE_VOID),
                *builder = &function;
    LoopOp *argument = loop_argument(builder, loop_pointer_type(MACHINE_VOID, false), "argument");
    LoopOp *task = loop_argument(builder, loop_type(MACHINE_I32), "task");
    LoopOp *job = loop_named(
        loop_offset(builder, argument, loop_i64(builder, 0), record_pointer_type(lowering, record)),
        "job");
    LoopOp *range = loop_local_array(builder, MACHINE_I64, KERNEL_RANGE_COUNT, "range");
    loop_call(builder, share,
              LOOP_OPS(loop_get_field(builder, job, record, JOB_GRID), task, range));
    LoopOp *environment = begin_flushing(builder);
    LoopOps operands = LOOP_OPS(loop_get_field(builder, job, record, JOB_KERNEL));
    for (int i = 0; i < KERNEL_RANGE_COUNT; i++)
        PUSH(arena, operands, word(builder, range, i));
    for (int i = JOB_IMPORTS; i < record->fields.count; i++)
        PUSH(arena, operands, loop_get_field(builder, job, record, i));
    call_kernel(builder, kernel, operands);
    end_flushing(builder, environment);
    return loop_module_add(lowering->loops, loop_function_end(builder));
}

/* A launcher's arguments. */
typedef struct Launch {
    LoopOp *pool, *work, *grid[GRID_DOWN], *fewest_rows;
    LoopOps job; /* by field; the grid is left out */
} Launch;

static Launch take_launch(const Lowering *lowering, LoopBuilder *builder, const Record *record) {
    const Field *fields = record->fields.items;
    Launch launch = {.pool = take_pool(lowering, builder)};
    PUSH(builder->arena, launch.job, loop_argument(builder, fields[JOB_KERNEL].type, "kernel"));
    PUSH(builder->arena, launch.job, NULL);
    launch.work = loop_argument(builder, loop_type(MACHINE_I64), "work");
    for (int i = 0; i < GRID_DOWN; i++)
        launch.grid[i] = loop_argument(builder, loop_type(MACHINE_I64), grid_names[i]);
    launch.fewest_rows = loop_argument(builder, loop_type(MACHINE_I64), "fewest_rows");
    for (int i = JOB_IMPORTS; i < record->fields.count; i++)
        PUSH(builder->arena, launch.job, loop_argument(builder, fields[i].type, fields[i].name));
    return launch;
}

static void run_alone_if_small(LoopBuilder *builder, const Launch *launch,
                               const LoopFunction *kernel) {
    LoopOp *zero = loop_i64(builder, 0), *pool = launch->pool;
    LoopOp *has_no_pool =
        loop_binary(builder, LOOP_EQUAL, pool, loop_constant(builder, pool->type, (Scalar){0}));
    /* A grid without rows can't be cut, whatever the estimate of its work is. */
    LoopOp *is_alone = loop_binary(builder, LOOP_OR, has_no_pool,
                                   loop_binary(builder, LOOP_EQUAL, launch->grid[GRID_ROWS], zero));
    loop_if(builder,
            loop_binary(
                builder, LOOP_OR, is_alone,
                loop_binary(builder, LOOP_LESS, launch->work,
                            loop_i64(builder, builder->function->target->rates->shared_launch))));
    LoopOps operands = LOOP_OPS(launch->job.items[JOB_KERNEL], zero, launch->grid[GRID_ROWS], zero,
                                launch->grid[GRID_TILES]);
    for (int i = JOB_IMPORTS; i < launch->job.count; i++)
        PUSH(builder->arena, operands, launch->job.items[i]);
    call_kernel(builder, kernel, operands);
    loop_return(builder, NULL);
    loop_close(builder);
}

static const LoopFunction *define_launcher(Lowering *lowering, const LoopFunction *kernel) {
    const char *stem = new_launcher_stem(lowering, kernel);
    const Record *record = declare_job(lowering, stem, kernel);
    const LoopFunction *cut = cut_function(lowering),
                       *task = define_task(lowering, stem, kernel, record);
    LoopBuilder function = begin_private(
                    lowering, string_format(lowering->module->arena, "%s_", stem), MACHINE_VOID),
                *builder = &function;
    Launch launch = take_launch(lowering, builder, record);
    run_alone_if_small(builder, &launch, kernel);
    LoopOp *grid = launch.job.items[JOB_GRID] =
        loop_local_array(builder, MACHINE_I64, GRID_WORDS, "grid");
    for (int i = 0; i < GRID_DOWN; i++)
        set_word(builder, grid, i, launch.grid[i]);
    LoopOp *job = loop_named(loop_local_record(builder, record), "job");
    EACH (i, record->fields)
        loop_set_field(builder, job, record, i, launch.job.items[i]);
    LoopOp *address = loop_emit(
        builder, (LoopOp){LOOP_ADDRESS, loop_pointer_type(MACHINE_VOID, false), .function = task});
    LoopOp *count = loop_call(builder, cut, LOOP_OPS(launch.pool, grid, launch.fewest_rows));
    call_pool(lowering, builder, launch.pool, POOL_RUN, MACHINE_VOID,
              LOOP_OPS(address, job, loop_named(count, "tasks")));
    return loop_module_add(lowering->loops, loop_function_end(builder));
}

int fewest_task_rows(const Schedule *schedule) {
    return schedule->weights_exceed_cache ? UNCACHED_TASK_ROWS : FEWEST_TASK_ROWS;
}

const LoopFunction *launcher_of(Lowering *lowering, const LoopFunction *kernel) {
    Arena *arena = lowering->module->arena;
    Text key = {.arena = arena};
    EACH (i, kernel->arguments) {
        const LoopOp *argument = kernel->arguments.items[i];
        text_append_bytes(
            &key, (char[]){(char)argument_class(argument), (char)argument->type.pointee}, 2);
    }
    const LoopFunction *launcher = map_get(&lowering->launchers, key.data, key.length);
    if (launcher) return launcher;
    launcher = define_launcher(lowering, kernel);
    map_set(arena, &lowering->launchers, key.data, key.length, launcher);
    return launcher;
}

LoopOp *begin_flushing(LoopBuilder *builder) {
    if (!builder->function->target->can_flush_denormals) return NULL;
    return loop_emit(builder,
                     (LoopOp){LOOP_ENTER_FLUSH, loop_type(MACHINE_I64), .name = "environment"});
}

void end_flushing(LoopBuilder *builder, LoopOp *environment) {
    if (environment)
        loop_emit(builder, (LoopOp){LOOP_LEAVE_FLUSH, .operands = LOOP_OPS(environment)});
}
