/* Lowers the kernel IR for a GPU: to kernels that each of its threads runs, and to the host's code
 * that launches them.
 *
 *     kernel b, t, c:                          sweep(thread, group, z, x, y):
 *       y = h = scan (1 - z, z * x)     ->       for each tile of time:
 *                                                  combine this thread's 8 steps; barrier
 *                                                  combine the earlier threads' totals; barrier
 *                                                  y = the 8 steps from there
 *
 * No thread adds to another's memory, so every sum has one order, and every run the same result.
 *
 *     host.c       the host's steps: launches, library products and loops
 *     launch.c     a kernel's function, and the call that launches it
 *     schedule.c   which threads take which points of a kernel
 *     threads.c    what those threads do together
 *     points.c     a kernel whose threads work alone, through time if it has sweeps
 *     teams.c      a kernel whose threads share its long sums
 *     scans.c      a kernel whose threads share the steps of a scan
 *     ordered.c    scatters, sorts and checks
 *     groups.c     a loop as one kernel, in which each group runs all of a body's steps
 *     traffic.c    the launches and the bytes of a call */
#ifndef SLUICE_PASSES_GPU_LOWER_THREADS_H
#define SLUICE_PASSES_GPU_LOWER_THREADS_H

#include "passes/lower/lowering.h"
#include "runtime/device/sluice_device.h"

enum {
    GROUP_SIZE = SLUICE_GROUP_SIZE,
    WARP_SIZE = 32,    /* the threads whose accesses are served together */
    BUSY_GROUPS = 128, /* about one for each multiprocessor of a large GPU */
    EXCHANGE_FLOATS = 1 << 17
};

/* A kernel that is being written. */
typedef struct Threads {
    Lowering *lowering;
    Emitter emitter;
    Arena scratch;
    const Size *thread, *group;
    bool is_alone; /* each group runs whole steps by itself, and not a share of the launch's one */
    LoopOp *shared[MACHINE_COUNT];
} Threads;

static inline const Size *number(const Emitter *emitter, int64_t value) {
    return size_constant(emitter->sizes, value);
}

/* launch.c. `kernel` is NULL for a step of another kind. */
void begin_kernel(Threads *threads, const Body *host, const Kernel *kernel);
/* Ends the kernel, and launches it or an equal one. A new one is named after `stem`. */
void launch_kernel(Threads *threads, const Body *host, const Size *groups, const char *stem);
/* The groups that have a thread for each item. */
const Size *groups_for(const Size *items);
/* Begins one of the host's private functions, which takes the device first. */
LoopBuilder begin_device_function(Lowering *lowering, const char *name);
/* Ends it with a call of the device's function, on these arguments and then on an array of the
 * words. */
const LoopFunction *end_with_words(LoopBuilder *builder, int field, LoopOps arguments,
                                   LoopOps words);

/* schedule.c */
typedef struct GpuSchedule {
    const Kernel *kernel;
    /* A thread or a team takes one item, which is a point of these axes, and goes along the
     * domain's other axis if there is one. The last of them is the one that neighbouring items
     * differ in. */
    Axes axes;
    int along;           /* time, the columns of a row with sums, or NO_AXIS */
    const Size *items;   /* none if the domain is empty */
    int team;            /* the threads for each item: a power of two */
    bool is_team_packed; /* neighbouring threads are in one team, and not in neighbouring ones */
    int run;             /* for a scan that a team shares, the steps that a thread holds; else 0 */
    /* Among how many groups an item's sums or steps are cut. With more than one, a first launch
     * leaves each part's totals in the exchange. */
    const Size *parts;
} GpuSchedule;

/* A group that is alone has enough items for its threads, and so never has teams. */
GpuSchedule schedule_for_gpu(const KernelFunction *kernels, const Kernel *kernel, bool is_alone);
/* The point of an item at this position along the other axis. */
Index point_of_item(const GpuSchedule *schedule, const Size *item, const Size *position);
/* The same after so many steps of the kernel's sweeps, which may run backwards. */
Index point_at_step(const GpuSchedule *schedule, const Size *item, const Size *step);
/* The groups of one part. */
const Size *team_groups(const GpuSchedule *schedule);
/* Whether the kernel reads a buffer that one of its outputs goes to. */
bool overwrites_input(const Kernel *kernel);

/* threads.c */
/* Opens a loop, and returns its counter, which stays below `limit`. */
const Size *count_by(Emitter *emitter, const char *name, LoopOp *first, LoopOp *end, int64_t step,
                     const Size *limit);
/* Opens a block that some thread runs once for each item, and returns the item. */
const Size *share_items(Threads *threads, const Size *items);
void emit_barrier(Threads *threads);
/* These use the group's own memory, which has a slot for each thread in each row. */
void put_shared(Threads *threads, int row, LoopOp *value);
LoopOp *get_shared(Threads *threads, int row, const Size *thread, Machine machine);
/* The storage of one float of the exchange. */
Storage exchange_at(const Threads *threads, const Size *position);

/* The threads that share an item. */
typedef struct Team {
    Threads *threads;
    int size, stride; /* its members are this many threads apart */
    const Size *member, *first_thread;
    const Size *item; /* the last one, for a team that has none of its own */
    LoopOp *has_item;
    const Size *part, *parts;
} Team;
Team find_team(Threads *threads, const GpuSchedule *schedule, const Size *parts);
const Size *member_thread(const Team *team, const Size *member);
/* Gives every member the combination of all their values. */
LoopOp *combine_in_team(const Team *team, ScalarOp combiner, Element element, LoopOp *value);

/* points.c */
void emit_outputs(Emitter *emitter, const Index *point);
void emit_points(Threads *threads, const GpuSchedule *schedule);

/* A kernel of several parts takes two launches. */
typedef enum Stage { STAGE_WHOLE, STAGE_PARTS, STAGE_FINISH } Stage;
/* teams.c and scans.c. Each returns the groups to launch. */
const Size *emit_teams(Threads *threads, const GpuSchedule *schedule, Stage stage);
const Size *emit_scan(Threads *threads, const GpuSchedule *schedule, Stage stage);

/* ordered.c: emits a scatter, a sort or a table, and returns its items. */
const Size *emit_ordered(Threads *threads, const Step *step);
void launch_check(const Body *host, const Op *check);

/* groups.c. The loop is best run as one kernel if the first size is less than the second. */
void compare_loop_costs(Module *module, const Step *loop, const Size *costs[2]);
void launch_loop(const Body *host, const Step *loop);

#endif
