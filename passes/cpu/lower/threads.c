/* The functions that put a kernel on the pool's threads.
 *
 * A launch cuts the rows and column tiles into a grid of tasks. The cut depends on the number of
 * threads, but no point's arithmetic depends on the cut, and a sweep's time is never cut. */
#include "passes/cpu/lower/lowering.h"

/* Spare tasks let the other threads make up for one that is late. With fewer rows to a task, the
 * columns are cut instead, so that each thread reads only its own part of the weights. */
enum { TASKS_PER_THREAD = 4, FEWEST_TASK_ROWS = 48, UNCACHED_TASK_ROWS = 192 };

/* A grid is an array of these. The launch is given the first four, with the most tasks across that
 * the kernel allows. */
enum { GRID_ROWS, GRID_ROW_UNIT, GRID_TILES, GRID_ACROSS, GRID_DOWN, GRID_WORDS };

/* The job that the tasks are handed: the grid, then the kernel's imports. */
enum { JOB_GRID, JOB_IMPORTS };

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

static LoopOp *word(LoopBuilder *builder, LoopOp *array, int index) {
    return loop_load(builder, array, loop_i64(builder, index));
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
    const Record *record = lowering->interface->pool;
    LoopOps operands = LOOP_OPS(pool, loop_get_field(builder, pool, record, POOL_SELF));
    EACH (i, arguments)
        PUSH(lowering->module->arena, operands, arguments.items[i]);
    return loop_emit(builder, (LoopOp){LOOP_CALL_FIELD, loop_type(result), .operands = operands,
                                       .number = field, .record = record});
}

/* cut(pool, grid, fewest_rows) finishes the grid, and returns the number of tasks. */
static const LoopFunction *cut_function(Lowering *lowering) {
    const char *name = private_name(lowering, lowering->interface->prefix, "cut");
    if (loop_module_find(lowering->loops, name)) return loop_module_find(lowering->loops, name);
    LoopBuilder function = begin_private(lowering, name, MACHINE_I32), *builder = &function;
    LoopOp *pool = take_pool(lowering, builder), *one = loop_i64(builder, 1);
    LoopOp *grid = loop_argument(builder, loop_pointer_type(MACHINE_I64, false), "grid");
    LoopOp *fewest_rows = loop_argument(builder, loop_type(MACHINE_I64), "fewest_rows");
    LoopOp *threads = loop_convert(
        builder, call_pool(lowering, builder, pool, POOL_THREAD_COUNT, MACHINE_I32, (LoopOps){0}),
        MACHINE_I64);
    LoopOp *wanted =
        loop_select(builder, loop_binary(builder, LOOP_LESS, one, threads),
                    multiply(builder, threads, loop_i64(builder, TASKS_PER_THREAD)), one);
    LoopOp *unit = word(builder, grid, GRID_ROW_UNIT), *across = word(builder, grid, GRID_ACROSS);
    LoopOp *task_rows = loop_select(builder, loop_binary(builder, LOOP_LESS, one, across),
                                    loop_binary(builder, LOOP_MAX, unit, fewest_rows), unit);
    LoopOp *down = loop_binary(builder, LOOP_MAX,
                               divide(builder, word(builder, grid, GRID_ROWS), task_rows), one);
    down = loop_binary(builder, LOOP_MIN, down, wanted);
    across = loop_binary(builder, LOOP_MIN, across, divide_up(builder, wanted, down));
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
    LoopOp *rows = word(builder, grid, GRID_ROWS), *unit = word(builder, grid, GRID_ROW_UNIT),
           *across = word(builder, grid, GRID_ACROSS);
    LoopOp *row = divide(builder, task, across);
    LoopOp *column = loop_binary(builder, LOOP_SUBTRACT, task, multiply(builder, row, across));
    for (int end = 0; end < 2; end++) {
        LoopOp *edge = loop_binary(builder, LOOP_ADD, row, loop_i64(builder, end));
        LoopOp *units = divide(builder, multiply(builder, edge, divide_up(builder, rows, unit)),
                               word(builder, grid, GRID_DOWN));
        set_word(builder, range, KERNEL_FIRST_ROW + end,
                 loop_binary(builder, LOOP_MIN, multiply(builder, units, unit), rows));
        edge = loop_binary(builder, LOOP_ADD, column, loop_i64(builder, end));
        set_word(builder, range, KERNEL_FIRST_TILE + end,
                 divide(builder, multiply(builder, edge, word(builder, grid, GRID_TILES)), across));
    }
    return loop_module_add(lowering->loops, loop_function_end(builder));
}

static const Record *declare_job(Lowering *lowering, const LoopFunction *kernel) {
    Arena *arena = lowering->module->arena;
    Record *job = NEW(arena, Record);
    Map taken = {0};
    job->name = private_name(lowering, kernel->name, "job");
    PUSH(arena, job->fields,
         (Field){unique_identifier(arena, &taken, "grid"), loop_pointer_type(MACHINE_I64, true),
                 NULL});
    for (int i = KERNEL_RANGE_COUNT; i < kernel->arguments.count; i++) {
        const LoopOp *argument = kernel->arguments.items[i];
        PUSH(arena, job->fields,
             (Field){unique_identifier(arena, &taken, argument->name), argument->type, NULL});
    }
    PUSH(arena, lowering->loops->records, job);
    return job;
}

static const LoopFunction *define_task(Lowering *lowering, const LoopFunction *kernel,
                                       const Record *record, bool is_dispatcher) {
    Arena *arena = lowering->module->arena;
    const LoopFunction *share = share_function(lowering);
    LoopBuilder function = begin_private(lowering, private_name(lowering, kernel->name, "task"),
                                         MACHINE_VOID),
                *builder = &function;
    builder->function->is_dispatcher = is_dispatcher;
    LoopOp *job = loop_argument(builder, loop_pointer_type(MACHINE_VOID, false), "job");
    LoopOp *task = loop_argument(builder, loop_type(MACHINE_I32), "task");
    LoopOp *range = loop_local_array(builder, MACHINE_I64, KERNEL_RANGE_COUNT, "range");
    loop_call(builder, share,
              LOOP_OPS(loop_get_field(builder, job, record, JOB_GRID), task, range));
    LoopOps arguments = {0};
    for (int i = 0; i < KERNEL_RANGE_COUNT; i++)
        PUSH(arena, arguments, word(builder, range, i));
    for (int i = JOB_IMPORTS; i < record->fields.count; i++)
        PUSH(arena, arguments, loop_get_field(builder, job, record, i));
    call_flushing(builder, kernel, arguments);
    return loop_module_add(lowering->loops, loop_function_end(builder));
}

const LoopFunction *launcher_of(Lowering *lowering, const LoopFunction *kernel,
                                const Schedule *schedule, bool is_dispatcher) {
    static const char *const names[GRID_DOWN] = {"rows", "row_unit", "tiles", "most_across"};
    const char *name = private_name(lowering, kernel->name, "launch");
    if (loop_module_find(lowering->loops, name)) return loop_module_find(lowering->loops, name);
    const Record *record = declare_job(lowering, kernel);
    const LoopFunction *cut = cut_function(lowering),
                       *task = define_task(lowering, kernel, record, is_dispatcher);
    LoopBuilder function = begin_private(lowering, name, MACHINE_VOID), *builder = &function;
    builder->function->is_dispatcher = is_dispatcher;
    LoopOp *pool = take_pool(lowering, builder),
           *work = loop_argument(builder, loop_type(MACHINE_I64), "work");
    LoopOp *words[GRID_DOWN], *zero = loop_i64(builder, 0);
    for (int i = 0; i < GRID_DOWN; i++)
        words[i] = loop_argument(builder, loop_type(MACHINE_I64), names[i]);
    LoopOps whole = LOOP_OPS(zero, words[GRID_ROWS], zero, words[GRID_TILES]);
    for (int i = JOB_IMPORTS; i < record->fields.count; i++)
        PUSH(builder->arena, whole,
             loop_argument(builder, record->fields.items[i].type, record->fields.items[i].name));
    LoopOp *has_no_pool =
        loop_binary(builder, LOOP_EQUAL, pool, loop_constant(builder, pool->type, (Scalar){0}));
    /* No rows can't be cut, whatever the work is said to be. */
    LoopOp *is_alone = loop_binary(builder, LOOP_OR, has_no_pool,
                                   loop_binary(builder, LOOP_EQUAL, words[GRID_ROWS], zero));
    loop_if(builder, loop_binary(builder, LOOP_OR, is_alone,
                                 loop_binary(builder, LOOP_LESS, work,
                                             loop_i64(builder, LEAST_SHARED_WORK))));
    loop_call(builder, kernel, whole);
    loop_else(builder);
    LoopOp *job = loop_local_record(builder, record),
           *grid = loop_local_array(builder, MACHINE_I64, GRID_WORDS, "grid");
    for (int i = 0; i < GRID_DOWN; i++)
        set_word(builder, grid, i, words[i]);
    EACH (i, record->fields)
        loop_set_field(builder, job, record, i,
                       i == JOB_GRID ? grid : whole.items[KERNEL_RANGE_COUNT + i - JOB_IMPORTS]);
    LoopOp *address = loop_emit(
        builder, (LoopOp){LOOP_ADDRESS, loop_pointer_type(MACHINE_VOID, false), .function = task});
    int fewest_rows = schedule->weights_exceed_cache ? UNCACHED_TASK_ROWS : FEWEST_TASK_ROWS;
    LoopOp *count = loop_call(builder, cut, LOOP_OPS(pool, grid, loop_i64(builder, fewest_rows)));
    call_pool(lowering, builder, pool, POOL_RUN, MACHINE_VOID, LOOP_OPS(address, job, count));
    loop_close(builder);
    return loop_module_add(lowering->loops, loop_function_end(builder));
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
