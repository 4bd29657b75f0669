/* What plan.c, which walks the blocks, shares with fuse.c, which forms the kernels.
 *
 * Planning goes backwards, from the results. By the time an operation is reached, all that is asked
 * of its results is known: which kernels read which elements, and where they must be written. */
#ifndef SLUICE_PASSES_KERNELS_PLANNER_H
#define SLUICE_PASSES_KERNELS_PLANNER_H

#include "ir/target/cost.h"
#include "passes/analysis/tiling.h"
#include "passes/kernels/kernels.h"

typedef struct Access {
    Kernel *kernel;
    Index index;
    bool is_repeated; /* the kernel reads some element more than once */
    bool is_in_sum;
    const Readout *readout; /* that sum, unless it is inside another */
} Access;

typedef struct Demand {
    VECTOR(Access) accesses;
    VECTOR(Storage) destinations;
    bool needs_memory; /* beneath its views, for a reader that can't evaluate it */
    int deadline;      /* the kernels up to this number may run too late to produce it */
} Demand;

typedef struct Planner {
    KernelFunction *kernels;
    const Platform *platform;
    const Target *target; /* the platform's lead */
    Arena *arena;
    Map demands;
    Map readouts; /* the sums that are all that reads some sweep */
    int kernel_count;
    /* Of the block being planned. */
    Steps *steps; /* last first */
    Map own_ops;
    int depth;
    const Size *step; /* see Kernel */
} Planner;

Demand *demand_of(Planner *planner, const Value *value);
void demand_memory(Planner *planner, const Value *value);
/* Has the value written there, by its producer if possible, and else by a copy at this point. */
void demand_at(Planner *planner, const Value *value, Storage destination);

Step *add_step(Planner *planner, StepKind kind, const Op *op);
Storage new_scratch(Planner *planner, const Type *type, const char *name);
void set_placement(Planner *planner, const Value *value, Placement placement);
/* One of the value's destinations that can serve all its readers, which is then no longer listed as
 * one; or new scratch. */
typedef enum Layout {
    LAYOUT_ANY,
    LAYOUT_DENSE, /* row-major, and nothing else will do */
    LAYOUT_CARRY, /* new scratch is that of new_carry_scratch */
    /* A sweep writes it, with time as its first axis or its last. New scratch suits that. */
    LAYOUT_TIME_FIRST,
    LAYOUT_TIME_LAST
} Layout;
Storage claim_storage(Planner *planner, const Value *value, Layout layout);
/* Gives the value this placement, and copies it to its destinations. */
void settle(Planner *planner, const Value *value, Storage storage);

Storage settle_anywhere(Planner *planner, const Value *value);

/* The steps of an entered block are put in order once all its operations are planned. */
void enter_block(Planner *planner, const Block *block, Steps *steps);
void plan_ops(Planner *planner, const Block *block);
void plan_block(Planner *planner, const Block *block);

/* layout.c */
Storage new_scratch_for(Planner *planner, const Value *value, Layout layout);
Storage new_carry_scratch(Planner *planner, Type type, const char *name);

/* control.c */
void plan_loop(Planner *planner, const Op *op);
void plan_if(Planner *planner, const Op *op);
void plan_bind(Planner *planner, const Op *op);

/* in_place.c. Has the base written to the storage that `op` then changes. */
void demand_base(Planner *planner, const Op *op, const Value *base, Storage storage);
void plan_update(Planner *planner, const Op *op);
/* The first of the values that can take over one another's memory, up to this one. */
const Value *origin_in_place(const KernelFunction *kernels, const Value *value,
                             bool only_appending);
bool is_carried_in_place(const KernelFunction *kernels, const Block *body, int carry);

/* repeat.c. Elementwise work on sources that will be in memory anyway. A gradient then keeps an
 * activation's input, and none of the steps inside it. */
bool is_cheaper_to_repeat(Planner *planner, const Op *op);
/* A step or two on one source, such as a shift, for a kernel that makes several passes over each
 * row. Storing it would take each row out of the cache between them. */
bool is_repeated_by_rows(Planner *planner, const Op *op);

/* fuse.c */
enum { MOST_OPS = 300 }; /* in a kernel */
void add_access(Planner *planner, const Value *value, Access access);
Kernel *add_kernel(Planner *planner, const Shape *domain);
/* The axis of the domain whose counter this is, or NO_AXIS. */
int axis_counted_by(const Kernel *kernel, const Size *position);
/* Whether each of the value's elements belongs to exactly one point of the domain, leaving out the
 * axis `except`. */
bool is_point_for_point(const Access *access, const Shape *shape, int except);
/* The first of the kernels that read the values, if it can produce them as well: it must read all
 * at one index, point for point, and run before everything else that needs them. */
bool find_reader_to_join(Planner *planner, Values values, Access *found);
/* Has the kernel write the value to its destinations, and to a placement if anything else reads it.
 */
void add_outputs(Planner *planner, const Value *value, const Access *access);
Kernel *add_copy(Planner *planner, const Value *value, Storage destination);
void fuse_view(Planner *planner, const Op *op);
void fuse_computation(Planner *planner, const Op *op);
void add_library_kernel(Planner *planner, const Op *op);

/* sweeps.c */
bool can_sweep(const Op *loop);
void fuse_sweep(Planner *planner, const Op *loop);

/* ordered.c */
void plan_scatter(Planner *planner, const Op *op);
void plan_sort(Planner *planner, const Op *op);

/* accesses.c and workspace.c, for a function whose steps are all planned. */
void collect_accesses(const Planner *planner, Kernel *kernel);
void plan_workspace(KernelFunction *kernels);

#endif
