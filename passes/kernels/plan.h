/* The plan of a function: which values are fused into which kernels, where the others are stored,
 * and the steps that run the kernels. It holds for every target. */
#ifndef SLUICE_PASSES_KERNELS_PLAN_H
#define SLUICE_PASSES_KERNELS_PLAN_H

#include "ir/interface/interface.h"
#include "ir/kernel/storage.h"
#include "ir/tensor/uses.h"

enum { NO_AXIS = -1 };

/* An element of a value, for each point of a kernel's domain. */
typedef struct Output {
    const Value *value;
    Index index;
    Storage storage;
    const Op *update; /* that merges it with what is there, or NULL */
} Output;

/* A sum in a kernel, with the counters of its terms. */
typedef struct Fold {
    const Op *sum;
    Index index, summed;
} Fold;

/* A recur whose lanes don't mix, run inside a kernel: time is one more axis of the domain. */
typedef struct Sweep {
    const Op *loop;
    Index index; /* of its outputs */
    Storage *carries;
    const Fold *fold; /* if it steps inside this sum, a lane for each term, and stores no output */
} Sweep;

/* What a kernel reads or writes, found by survey.c. */
typedef struct Reference {
    Buffer *buffer;
    const Size *address;
    const Size *summed; /* the innermost counter of the sums around it, if any */
    double frequency;   /* for each point of the domain */
    bool is_streamed;   /* a new element for each point, at an address that no data decides */
} Reference;

/* A long sum that is evaluated once for each point of the domain. */
typedef struct Sum {
    const Op *op;
    Index index;
} Sum;

/* A fusion group: every output is evaluated at every point of the domain, from memory upwards. */
typedef struct Kernel {
    int number;
    Shape domain;
    Index point; /* a counter for each axis */
    VECTOR(Output) outputs;
    VECTOR(Sweep) sweeps; /* later ones first */
    VECTOR(const Op *) ops;
    int time_axis; /* along which the sweeps run */
    bool runs_backwards;
    int column_axis;   /* if a product or a row's sum has a stake in which axis the lanes take */
    int product_count; /* of long sums that want a register tile */
    bool has_row_sums; /* sums that each row computes once, for all its columns */
    bool is_closed;    /* to further work */
    const Size *step;  /* the counter of the recurrence that it is a step of, if any */
    const Op *library_product; /* if calling BLAS for it is all that the kernel does */

    VECTOR(Reference) references;
    SizeList positions; /* that it computes with, as a mask does */
    VECTOR(Sum) sums;
    const Size *cost;   /* in instructions, for each point */
    double summed_cost; /* roughly, the part of that in sums whose terms could fill the lanes */
} Kernel;

typedef enum StepKind {
    STEP_KERNEL,
    STEP_TABLE,   /* writes the constant `op` to `storage` */
    STEP_CHECK,   /* the check_index or ensure `op` */
    STEP_SCATTER, /* the scatter `op`, into `storage`, which holds its base */
    STEP_SORT,    /* the sort `op`, into `storage`, by way of `scratch` */
    STEP_LOOP,    /* the loop `op`: `counter` counts the `trips`; a while has its condition in
                     `storage` */
    STEP_BIND,    /* gives the variable of the bind `op` its value */
    STEP_IF       /* the if `op` */
} StepKind;

typedef struct Step Step;
typedef VECTOR(Step *) Steps;

struct Step {
    StepKind kind;
    const Op *op;
    Kernel *kernel;
    Storage storage, scratch;
    const Size *counter, *trips;
    const Size *taken; /* the trips, or for a while a variable that is known afterwards */
    Steps bodies[2];
};

/* How a value that isn't evaluated in place is read. */
typedef struct Home {
    Storage storage;
    const Kernel *producer; /* which has the value at hand, and doesn't read it back */
    /* A loop's view of a sequence has no storage of its own. */
    const Value *sequence;
    const Size *step;
} Home;

typedef struct Plan {
    Module *module;
    const Function *function;
    bool has_blas;
    Uses uses;
    Map homes;
    Steps steps;
    VECTOR(Buffer *) buffers;
    const Size *workspace_size; /* in bytes, from an aligned start */
} Plan;

Plan *plan_function(Module *module, const Function *function, bool has_blas);
/* NULL if the value is evaluated in place, in this kernel. */
const Home *home_for(const Plan *plan, const Kernel *kernel, const Value *value);
/* Whether the operation sums over so many elements that it is worth a register tile. */
bool is_long_sum(const Op *op);
bool is_folding(const Kernel *kernel, const Op *sum);

/* The later stages of plan_function. */
void survey_kernel(const Plan *plan, Kernel *kernel);
/* The buffer beneath the views of a value that is in memory, or NULL. */
Buffer *buffer_beneath(const Plan *plan, const Value *value);
void plan_workspace(Plan *plan);

#endif
