/* Follows the choices of host.c at given sizes. */
#include "passes/gpu/lower/traffic.h"

#include "passes/gpu/lower/threads.h"

typedef struct Counting {
    const KernelFunction *kernels;
    Bindings bindings;
    Traffic traffic;
} Counting;

/* A variable that isn't a dimension takes its least value. */
static double value_of(const Counting *counting, const Size *size) {
    Arena *arena = counting->kernels->module->arena;
    SizeList variables = {0};
    Bindings all = {0};
    size = size_ceiling(size);
    size_collect_variables(size, &variables);
    EACH (i, variables)
        PUSH(arena, all, (Binding){variables.items[i], variables.items[i]->range.least});
    EACH (i, counting->bindings)
        PUSH(arena, all, counting->bindings.items[i]);
    return (double)size_evaluate(size, &all);
}

/* A scan in parts reads its inputs in both launches. */
static void count_step(Counting *counting, const Step *step, double times, bool launches) {
    Sizes *sizes = &counting->kernels->module->sizes;
    counting->traffic.launches += launches * times;
    counting->traffic.bytes += times * value_of(counting, step_bytes(sizes, step));
    if (!launches || !step->kernel || step->kernel->library_product) return;
    GpuSchedule schedule = schedule_for_gpu(counting->kernels, step->kernel, false);
    if (value_of(counting, schedule.parts) <= 1) return;
    counting->traffic.launches += times;
    if (schedule.run)
        counting->traffic.bytes +=
            times * value_of(counting, kernel_bytes(sizes, step->kernel, false));
}

static bool is_one_kernel(const Counting *counting, const Step *loop) {
    if (loop->op->kind == OP_WHILE || op_can_fail(loop->op)) return false;
    const Size *costs[2];
    compare_loop_costs(counting->kernels->module, loop, costs);
    return value_of(counting, costs[0]) < value_of(counting, costs[1]);
}

static void count_steps(Counting *counting, Steps steps, double times, bool launches) {
    EACH (i, steps) {
        const Step *step = steps.items[i];
        if (step->kind == STEP_LOOP) {
            bool is_kernel = launches && is_one_kernel(counting, step);
            counting->traffic.launches += is_kernel * times;
            count_steps(counting, step->bodies[0], times * value_of(counting, step->trips),
                        launches && !is_kernel);
        } else if (step->kind == STEP_IF) {
            count_steps(counting, step->bodies[1], times, launches);
        } else if (step->kind != STEP_BIND) {
            count_step(counting, step, times, launches);
        }
    }
}

Traffic count_traffic(const KernelFunction *kernels, Bindings bindings) {
    Counting counting = {kernels, .bindings = bindings};
    count_steps(&counting, kernels->steps, 1, true);
    return counting.traffic;
}
