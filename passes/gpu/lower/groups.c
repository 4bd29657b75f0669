/* A loop as one kernel. A group runs all the steps of the body, with a barrier after each.
 *
 *     for t:                                   loop(thread, group):
 *       launch a = f(h)              ->          for t:
 *       launch h = g(a)                            a = f(h), a share for each thread; barrier
 *                                                  h = g(a); barrier
 *
 * A parallel loop has a group for each of its tasks, and any other has one group. */
#include "passes/analysis/work.h"
#include "passes/gpu/lower/threads.h"
#include "support/integer.h"

#include <math.h>

static double typical_launches(Steps steps) {
    double launches = 0;
    EACH (i, steps) {
        const Step *step = steps.items[i];
        if (step->kind == STEP_LOOP)
            launches += fmax(size_typical(step->trips), 1) * typical_launches(step->bodies[0]);
        else
            launches += 1 + typical_launches(step->bodies[1]);
    }
    return launches;
}

/* Both costs are for one trip, in the operations that a group does in that time. */
void compare_loop_costs(Module *module, const Step *loop, const Size *costs[2]) {
    Sizes *sizes = &module->sizes;
    const Size *groups = loop->tasks ? size_min(loop->tasks, size_constant(sizes, BUSY_GROUPS))
                                     : size_constant(sizes, 1);
    const Size *flops = block_flops(module, &(Block){.ops = {(Op **)&loop->op, 1, 0}});
    double launches = fmin(typical_launches(loop->bodies[0]), INT32_MAX);
    costs[0] = size_floordiv(size_floordiv(flops, loop->trips), groups);
    costs[1] = size_constant(sizes, (int64_t)launches * gpu_target()->rates->shared_launch);
}

static void run_in_group(const Body *body, const Step *step, bool is_stepwise) {
    Emitter *emitter = body->emitter;
    if (step->kind == STEP_LOOP) {
        if (step->tasks) locate_private(emitter, step, number(emitter, 0));
        emit_loop(body, step, is_stepwise);
        return;
    }
    if (step->kernel) {
        GpuSchedule schedule = schedule_for_gpu(emitter->kernels, step->kernel, true);
        emitter->kernel = step->kernel;
        emit_points(body->threads, &schedule);
        emitter->kernel = NULL;
    } else {
        emit_ordered(body->threads, step);
    }
    emit_barrier(body->threads);
}

/* The next step may write over the value, so every thread must have read it by then. */
static LoopOp *read_in_group(const Body *body, const Step *step) {
    LoopOp *value = load_control(body, step);
    emit_barrier(body->threads);
    return value;
}

void launch_loop(const Body *host, const Step *loop) {
    static const Executor group_executor = {run_in_group, read_in_group};
    Threads threads;
    begin_kernel(&threads, host, NULL);
    threads.is_alone = true;
    Body body = {host->lowering, &group_executor, &threads.emitter, .threads = &threads};
    if (loop->tasks)
        emit_tasks(&body, loop, threads.group, size_offset(threads.group, 1), false);
    else
        emit_loop(&body, loop, false);
    launch_kernel(&threads, host,
                  loop->tasks ? loop->tasks : size_min(loop->trips, number(host->emitter, 1)),
                  loop->tasks ? "tasks" : "loop");
}
