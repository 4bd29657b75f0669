/* What plan.c, which walks the blocks, shares with fuse.c, which forms the kernels.
 *
 * Planning goes backwards, from the results. By the time an operation is reached, every demand on
 * its results is known: which kernels read which elements, and where they must be written. */
#ifndef SLUICE_PASSES_KERNELS_PLANNER_H
#define SLUICE_PASSES_KERNELS_PLANNER_H

#include "ir/interface/history.h"
#include "ir/target/cost.h"
#include "passes/analysis/tiling.h"
#include "passes/kernels/kernels.h"

typedef struct Access {
    Kernel *kernel;
    Index index;
    bool is_repeated; /* the kernel reads some element more than once */
    bool is_in_sum;
    const Readout *readout; /* the enclosing sum, if it is an outermost readout */
} Access;

typedef struct Demand {
    VECTOR(Access) accesses;
    VECTOR(Storage) destinations;
    bool needs_memory; /* a reader can't evaluate it, so the tensor beneath its views is stored */
    int deadline;      /* the kernels up to this number may run too late to produce it */
    /* Its producer overwrites a state, which these values read. Each then gets a number like a
     * deadline: the kernels up to it run too late to evaluate that value. */
    Values read_before;
    int overwritten_by;
} Demand;

/* One part of a stream's state. */
typedef struct StateSlot {
    Sliding sliding;
    Storage buffer, value; /* all of its memory, and the tensor that it holds */
    const Size *cursor;
    /* The rest are set if this function slides it. */
    const Op *window;
    const Size *is_long; /* 1 if the window lies in the workspace, and otherwise 0 */
    Storage joined;      /* the window */
} StateSlot;

typedef struct Planner {
    KernelFunction *kernels;
    const Platform *platform;
    const Target *target; /* the platform's lead target */
    Arena *arena;
    Map demands;
    Map readouts;    /* the sums that are the only reader of some sweep, and the state reads */
    Map state_reads; /* the products that read a loop's next state, and may write it too */
    Map nested;      /* the packed products that belong inside another sum's terms */
    int kernel_count;
    StateSlot *slots;
    Storage cursors;
    /* These describe the block that is being planned. */
    Steps *steps; /* last first */
    Map own_ops;
    int depth;
    const Size *step;   /* the enclosing recurrence's counter, if any */
    bool rereads_cache; /* see Kernel */
    bool is_parallel;   /* it is inside a parallel loop */
    const Buffer *area; /* that loop's scratch, if it has tasks */
} Planner;

Demand *demand_of(Planner *planner, const Value *value);
void demand_memory(Planner *planner, const Value *value);
/* Arranges for the value to be written to `destination`, by its producer if possible, and otherwise
 * by a copy at this point. */
void demand_at(Planner *planner, const Value *value, Storage destination);

bool goes_to_library(const Planner *planner, const Op *op);
Step *add_step(Planner *planner, StepKind kind, const Op *op);
Storage new_buffer(Planner *planner, Buffer pattern, const Type *type);
Storage new_scratch(Planner *planner, const Type *type, const char *name);
void set_placement(Planner *planner, const Value *value, Placement placement);
typedef enum Layout {
    LAYOUT_ANY,
    LAYOUT_DENSE, /* row-major, and nothing else will do */
    LAYOUT_CARRY, /* new scratch comes from new_carry_scratch */
    /* A sweep writes the value, whose first or last axis is time. New scratch is laid out to
     * suit. */
    LAYOUT_TIME_FIRST,
    LAYOUT_TIME_LAST
} Layout;
/* Takes a destination that suits the layout and all the value's readers off the
 * value's list, and returns it. If there is none, it allocates scratch. */
Storage claim_storage(Planner *planner, const Value *value, Layout layout);
/* Gives the value this placement, and copies it to its destinations. */
void settle(Planner *planner, const Value *value, Storage storage);

Storage settle_anywhere(Planner *planner, const Value *value);

/* Steps are added last first. plan_block plans the operations and then puts the steps in order. */
void enter_block(Planner *planner, const Block *block, Steps *steps);
void plan_ops(Planner *planner, const Block *block);
void plan_block(Planner *planner, const Block *block);

/* state.c. Call these before and after planning the function's operations. */
void plan_state(Planner *planner);
void read_cursors(Planner *planner);
/* Returns false unless the concatenation is the window of a history that slides. */
bool plan_window(Planner *planner, const Op *concat);

/* layout.c */
Storage new_scratch_for(Planner *planner, const Value *value, Layout layout);
Storage new_carry_scratch(Planner *planner, Type type, const char *name);

/* control.c */
void plan_loop(Planner *planner, const Op *op);
void plan_if(Planner *planner, const Op *op);
void plan_bind(Planner *planner, const Op *op);

/* in_place.c. Arranges for the base to be written to the storage that `op` then updates. */
void demand_base(Planner *planner, const Op *op, const Value *base, Storage storage);
/* Whether a branch of the `if` yields the value once, and all its other readers come before. */
bool is_last_yielded_by(const KernelFunction *kernels, const Value *value, const Op *branch);
void plan_update(Planner *planner, const Op *op);
/* Follows a chain of in-place updates back from the value, and returns the value that starts it. */
const Value *origin_in_place(const KernelFunction *kernels, const Value *value,
                             bool only_appending);
bool is_carried_in_place(const KernelFunction *kernels, const Block *body, int carry);

/* overwrite.c. Whether the block can compute its result in the memory of the source, which is
 * another tensor's. If so, the source's other readers are made to run before. */
bool plan_overwrite(Planner *planner, const Block *block, const Value *result, const Value *source);
/* Call these before and after planning each operation. */
void finish_before_overwrite(Planner *planner, const Op *op);
void note_overwrite(Planner *planner, const Op *op);

/* repeat.c. Whether the operation is cheap elementwise work on tensors that will be in memory
 * anyway. A gradient then saves an activation's input, and none of its intermediate values. */
bool is_cheaper_to_repeat(Planner *planner, const Op *op);
/* Whether the operation is a step or two on one tensor, such as a shift, and is read by one kernel
 * that makes several passes over each row. Storing it would evict the row between the passes. */
bool is_repeated_by_rows(Planner *planner, const Op *op);
/* Whether the operation only widens a narrow tensor that is in memory, as any load of that does. */
bool is_part_of_load(Planner *planner, const Op *op);
/* Whether the operation is a step or two on one tensor, and its result needn't be stored. */
bool is_one_step_from_memory(Planner *planner, const Op *op);

/* fuse.c */
enum { MOST_OPS = 300 }; /* limits the code size of a kernel */
void add_access(Planner *planner, const Value *value, Access access);
Kernel *add_kernel(Planner *planner, const Shape *domain);
/* Returns the axis of the domain whose counter is `position`, or NO_AXIS. */
int axis_counted_by(const Kernel *kernel, const Size *position);
/* Whether each of the value's elements belongs to exactly one point of the domain, leaving out the
 * axis `except`. */
bool is_point_for_point(const Access *access, const Shape *shape, int except);
/* Finds the earliest kernel that reads the values, and returns whether it can produce them too. It
 * must read them all at one index, point for point, and run before their other readers. */
bool find_reader_to_join(Planner *planner, Values values, Access *found);
/* Makes the kernel write the value to its destinations, and store it for any readers elsewhere. */
void add_outputs(Planner *planner, const Value *value, const Access *access);
Kernel *add_copy(Planner *planner, const Value *value, Storage destination);
void fuse_view(Planner *planner, const Op *op);
void fuse_computation(Planner *planner, const Op *op);
void add_library_kernel(Planner *planner, const Op *op);

/* sweeps.c */
bool can_sweep(const Op *loop);
void fuse_sweep(Planner *planner, const Op *loop);

/* state_reads.c */
void find_state_reads(Planner *planner, const Block *block);
bool is_in_state_read(const Planner *planner, const Access *access);
/* Finds the earliest kernel that reads the state, if it does so only in a state read's terms. */
bool find_state_read_to_join(Planner *planner, const Value *state, Access *found);
/* Whether the operation is cheap work on a state, which each pass over that state should repeat. */
bool is_repeated_in_passes(Planner *planner, const Op *op);

/* ordered.c */
void plan_scatter(Planner *planner, const Op *op);
void plan_fourier(Planner *planner, const Op *op);
void plan_sort(Planner *planner, const Op *op);

/* accesses.c, lookahead.c and workspace.c, for a function whose steps are all planned. */
void collect_accesses(const Planner *planner, Kernel *kernel);
void plan_lookahead(const Planner *planner, const Step *loop);
void plan_workspace(KernelFunction *kernels);

#endif
