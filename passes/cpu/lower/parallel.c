/* Shares the steps of a nest of parallel loops among the pool's threads.
 *
 *     parallel b, h { body }        ->       heads(first_task, end_task):
 *                                              for each step of those tasks: body
 *
 * The function is launched like a kernel whose rows are the tasks. It works in the private scratch
 * of its first task, so a single thread keeps to one part of the workspace. */
#include "passes/analysis/work.h"
#include "passes/lower/lowering.h"

static LoweredKernel lower_tasks(Lowering *lowering, const Emitter *caller, const Step *loop,
                                 const LoopOp *pool, bool is_stepwise) {
    static const char *const names[] = {"first_task", "end_task", "first_tile", "end_tile"};
    Arena scratch = {0};
    Emitter emitter = {loop_function_begin(lowering->loops, caller->builder.function->target,
                                           "shared", LINKAGE_PRIVATE, loop_type(MACHINE_VOID)),
                       caller->sizes, caller->kernels, .locals = &lowering->task_locals,
                       .is_step = true};
    emitter.builder.arena = &scratch;
    const Size *range[KERNEL_RANGE_COUNT];
    for (int i = 0; i < KERNEL_RANGE_COUNT; i++)
        range[i] =
            name_value(&emitter, loop_argument(&emitter.builder, loop_type(MACHINE_I64), names[i]),
                       (Range){0, loop->tasks->range.most});
    LoopOp *own_pool = pool ? loop_argument(&emitter.builder, pool->type, "pool") : NULL;
    emit_tasks(&(Body){lowering, &cpu_executor, &emitter, .pool = own_pool}, loop,
               range[KERNEL_FIRST_ROW], range[KERNEL_END_ROW], is_stepwise);
    order_imports(&emitter);
    return shared_function_end(lowering, &emitter, "tasks");
}

/* A lone task passes the pool on to its kernels. */
void emit_parallel(Lowering *lowering, Emitter *caller, const Step *loop, LoopOp *pool,
                   bool is_stepwise) {
    LoopBuilder *builder = &caller->builder;
    const Size *one = size_constant(caller->sizes, 1);
    bool may_be_alone = pool && size_estimate(loop->tasks, 1) <= 1;
    LoweredKernel tasks =
        lower_tasks(lowering, caller, loop, may_be_alone ? pool : NULL, is_stepwise);
    const LoopFunction *launcher = launcher_of(lowering, tasks.function);
    LoopOp *no_pool = loop_constant(builder, launcher->arguments.items[0]->type, (Scalar){0});
    LoopOp address = {LOOP_ADDRESS, launcher->arguments.items[1]->type, .function = tasks.function};
    Block whole = {.ops = {(Op **)&loop->op, 1, 0}};
    const Size *work =
        size_floordiv(block_flops(lowering->module, &whole),
                      size_scale(one, 2 * (int64_t)builder->function->target->lanes));
    LoopOp *is_shared = emit_less(caller, one, loop->tasks);
    LoopOps arguments = LOOP_OPS(pool ? loop_select(builder, is_shared, pool, no_pool) : no_pool,
                                 loop_emit(builder, address));
    const Size *grid[] = {work, loop->tasks, one, one, one, one};
    for (int i = 0; i < COUNT_OF(grid); i++)
        PUSH(builder->arena, arguments, emit_size(caller, grid[i]));
    if (may_be_alone)
        PUSH(builder->arena, arguments, loop_select(builder, is_shared, no_pool, pool));
    call_with_imports(caller, launcher, arguments, tasks.imports);
}
