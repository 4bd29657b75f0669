/* Runs a step on the CPU. A kernel is a plain call, or goes to the pool's threads if there is
 * enough work. */
#include "passes/lower/lowering.h"

/* Returns how many consecutive rows must go to the same task. */
static const Size *row_unit(const Schedule *schedule) {
    const Kernel *kernel = schedule->kernel;
    if (schedule->run && schedule->has_whole_runs) return schedule->run;
    if (axes_find(&schedule->row_axes, kernel->time_axis) >= 0)
        return kernel->domain.extents[kernel->time_axis];
    return size_constant(schedule->rows->owner, schedule->tile_rows);
}

/* A model has many copies of carries and state, and they are too small to gain from threads. */
static bool is_small_copy(const Emitter *caller, const Kernel *kernel) {
    /* This is a tuned break-even point. */
    enum { MOST_SMALL_ELEMENTS = 1 << 14 };
    const Size *count = shape_count(caller->sizes, &kernel->domain);
    return !kernel->ops.count && count->terms[0].degree <= 1 && size_ceiling(count) == count &&
           count->terms[0].coefficient <= MOST_SMALL_ELEMENTS;
}

/* Estimates the kernel's work in vector multiply-adds, each of which counts as two other
 * instructions. A product with few rows is limited by loading its weights, and so counts as if it
 * had more. */
static const Size *estimate_work(const Schedule *schedule) {
    /* This is a tuned break-even point between loading weights and multiplying by them. */
    enum { ROWS_TO_HIDE_WEIGHTS = 3 };
    const Size *rows = schedule->rows;
    if (schedule->products.count)
        rows = size_max(rows, size_constant(rows->owner, ROWS_TO_HIDE_WEIGHTS));
    const Size *cost = schedule->kernel->cost;
    if (!schedule->products.count && size_is_constant(cost))
        cost = size_constant(rows->owner, (size_value(cost) + 1) / 2);
    return size_multiply(size_multiply(rows, schedule_vectors(schedule)), cost);
}

static void emit_scheduled(Lowering *lowering, Emitter *caller, const Schedule *schedule,
                           LoopOp *pool) {
    const Size *tiles = schedule_tiles(schedule);
    const Size *across = schedule->kernel->has_row_sums ? size_constant(caller->sizes, 1) : tiles;
    const Size *work = estimate_work(schedule);
    bool is_divisible = !size_is(across, 1) ||
                        (schedule->rows != row_unit(schedule) && !size_is(schedule->rows, 1));
    bool may_share = pool && is_divisible &&
                     work->range.most >= schedule->target->rates->shared_launch &&
                     !is_small_copy(caller, schedule->kernel);
    LoweredKernel kernel = lower_kernel(lowering, caller->kernels, schedule, may_share);
    if (!may_share) {
        call_with_imports(caller, kernel.function, (LoopOps){0}, kernel.imports);
        return;
    }
    const Size *grid[] = {
        work,  schedule->rows, row_unit(schedule),
        tiles, across,         size_constant(caller->sizes, fewest_task_rows(schedule))};
    const LoopFunction *launcher = launcher_of(lowering, kernel.function);
    LoopOp address = {LOOP_ADDRESS, launcher->arguments.items[1]->type,
                      .function = kernel.function};
    LoopOps arguments = LOOP_OPS(pool, loop_emit(&caller->builder, address));
    for (int i = 0; i < COUNT_OF(grid); i++)
        PUSH(caller->builder.arena, arguments, emit_size(caller, grid[i]));

    call_with_imports(caller, launcher, arguments, kernel.imports);
}

/* Whether the kernel gets a second version for a single row. Outside a recurrence or a push, a
 * single row is likely only where the rows are a batch, and the version gains only where the
 * weights exceed the cache. */
static bool repays_single_row(const Schedule *schedule, bool is_stepwise) {
    const Size *height = schedule_height(schedule);
    if (!schedule->products.count || height->range.least > 1 || height->range.most <= 1)
        return false;
    return is_stepwise || (schedule->weights_exceed_cache && size_is_variable(height));
}

/* In a recurrence or a push, a single row is common and latency counts, so the kernel gets a
 * version for that case. */
static void emit_launch(Lowering *lowering, Emitter *caller, const Kernel *kernel, LoopOp *pool,
                        bool is_stepwise) {
    LoopBuilder *builder = &caller->builder;
    if (shape_count(caller->sizes, &kernel->domain)->range.most <= 0) return;
    Schedule schedule = schedule_kernel(kernel, builder->function->target, caller->sizes);
    /* A value that is computed once for each row would read out of bounds if the rows were
     * empty. */
    bool may_be_empty = schedule.columns->range.least < 1 && kernel->ops.count;
    const Size *height = schedule_height(&schedule);
    bool has_single = repays_single_row(&schedule, is_stepwise);
    const Size *needed =
        kernel->is_often_empty ? shape_count(caller->sizes, &kernel->domain) : schedule.columns;
    may_be_empty |= kernel->is_often_empty && needed->range.least < 1;
    if (may_be_empty) loop_if(builder, emit_less(caller, size_constant(caller->sizes, 0), needed));
    if (has_single) {
        loop_if(builder,
                loop_binary(builder, LOOP_EQUAL, emit_size(caller, height), loop_i64(builder, 1)));
        Schedule single = schedule_single_row(&schedule);
        emit_scheduled(lowering, caller, &single, pool);
        loop_else(builder);
    }
    if (pool && kernel->library_product) pool = pool_beside_library(builder, pool);
    emit_scheduled(lowering, caller, &schedule, pool);
    if (has_single) loop_close(builder);
    if (may_be_empty) loop_close(builder);
}

static void run_step(const Body *body, const Step *step, bool is_stepwise) {
    Emitter *emitter = body->emitter;
    switch (step->kind) {
    case STEP_KERNEL:
        emit_launch(body->lowering, emitter, step->kernel, body->pool, is_stepwise);
        break;
    case STEP_CHECK: emit_check(emitter, step->op, body->context); break;
    case STEP_SCATTER: emit_scatter(emitter, step, &(ScatterPart){0}); break;
    case STEP_SORT: emit_sort(emitter, step); break;
    case STEP_FOURIER: emit_fourier(body->lowering, emitter, step); break;
    case STEP_TABLE: emit_table(emitter, step); return;
    default:
        if (step->tasks)
            emit_parallel(body->lowering, emitter, step, body->pool, is_stepwise);
        else
            emit_loop(body, step, is_stepwise);
        return;
    }
    emit_profile_mark(body->lowering, emitter, step, body->pool);
}

const Executor cpu_executor = {run_step, load_control};
