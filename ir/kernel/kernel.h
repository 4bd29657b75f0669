/* The kernel IR: a function of the tensor IR, cut into fused kernels that read and write buffers.
 *
 * A kernel evaluates tensor values at each point of its domain. A value with a placement is read
 * from memory, and any other is computed where it is needed. Nothing here chooses vector lanes,
 * register tiles or threads, so one function serves every target of a platform. */
#ifndef SLUICE_IR_KERNEL_KERNEL_H
#define SLUICE_IR_KERNEL_KERNEL_H

#include "ir/kernel/storage.h"
#include "ir/tensor/uses.h"

enum { NO_AXIS = -1 };

/* An element of a value that the kernel writes at each point of its domain. */
typedef struct Output {
    const Value *value;
    Index index;
    Storage storage;
    const Op *update; /* the update that merges it with the old element, or NULL */
    /* If this is set, the value is an operand of that sum, and is written at each of its terms. */
    const Op *sum;
} Output;

/* A sum that is the only reader of a recurrence's states, as q @ S is. */
typedef struct Readout {
    const Op *sum;
    Index index, summed; /* the element that is summed, and the counters of its terms */
} Readout;

/* A recur or a scan whose elements don't mix. It runs inside a kernel, with time as one more axis
 * of the domain. */
typedef struct Sweep {
    const Op *loop;
    Index index; /* the element of its outputs at each point */
    Storage *carries;
    /* If this is set, the sweep steps inside that sum, one element for each term, and its states at
     * each step are never stored. */
    const Readout *readout;
} Sweep;

/* One read or write of memory in a kernel. */
typedef struct Reference {
    Buffer *buffer;
    const Size *address;
    const Size *summed; /* the innermost counter of the sums around it, if any */
    double frequency;   /* how often it happens at each point of the domain */
    bool is_streamed;   /* each point has a new element, whose address doesn't depend on data */
    bool is_write;
} Reference;

/* A long sum that is evaluated once at each point of the domain. */
typedef struct Sum {
    const Op *op;
    Index index;
} Sum;

/* Memory that a kernel fetches into the cache for later ones: the elements of a tensor from `first`
 * up to `end`, in row-major order. The tensor's first extent may make it end earlier. */
typedef struct Fetch {
    Buffer *buffer;
    Shape shape;
    Index point;
    const Size *address; /* of the element at `point` */
    int64_t first, end;
} Fetch;

typedef struct Kernel {
    int number; /* kernels are planned backwards, so a higher number runs earlier */
    Shape domain;
    Index point; /* a counter for each axis of the domain */
    VECTOR(Output) outputs;
    VECTOR(Sweep) sweeps;   /* in reverse order of execution */
    VECTOR(const Op *) ops; /* the operations fused into it, except views */
    int time_axis;          /* the axis along which the sweeps run, or NO_AXIS */
    bool runs_backwards;
    /* The axis along which its products' operands, or the rows that it sums, are contiguous; or
     * NO_AXIS. */
    int inner_axis;
    int product_count;         /* how many of its sums are long contractions */
    bool has_row_sums;         /* it has sums that are the same all along the inner axis */
    bool is_closed;            /* no further work may join it */
    bool is_often_empty;       /* its domain may well have no points */
    bool rereads_cache;        /* it is in a recurrence whose weights mostly stay in the cache */
    const Size *step;          /* the counter of the enclosing recurrence, if any */
    const Op *library_product; /* the product, if the kernel only calls a BLAS */

    /* These follow from the fields above, and are filled in once fusion is done. */
    VECTOR(Reference) references;
    SizeList positions; /* the indices that it uses as numbers, as a mask does */
    VECTOR(Sum) sums;
    VECTOR(Fetch) fetches;
    const Size *cost; /* in instructions, at each point */
    bool has_doubles;
    double summed_cost; /* roughly, the part of that which is in long sums */
} Kernel;

typedef enum StepKind {
    STEP_KERNEL,
    STEP_TABLE,   /* writes the constant or the size `op` to `storage` */
    STEP_CHECK,   /* runs the check_index or ensure `op` */
    STEP_SCATTER, /* applies the scatter `op` to `storage`, which holds its base */
    STEP_SORT,    /* does the sort `op` into `storage`, by way of `scratch` */
    STEP_FOURIER, /* does the transform `op` likewise */
    /* Runs the loop `op`, whose `counter` counts the `trips`. A while has its condition in
       `storage`. */
    STEP_LOOP,
    STEP_BIND, /* gives the variable of the bind `op` its value */
    STEP_IF    /* runs one branch of the if `op` */
} StepKind;

typedef struct Step Step;
typedef VECTOR(Step *) Steps;

struct Step {
    StepKind kind;
    const Op *op;
    Kernel *kernel;
    Storage storage, scratch;
    const Size *counter, *trips;
    const Size *taken; /* the trips actually run; for a while, a variable set when it ends */
    /* The outermost of a nest of parallel loops cuts their steps into this many tasks. Each has a
     * row of `scratch` for the buffers inside. */
    const Size *tasks;
    Steps bodies[2];
};

/* Says where to read a value that its readers don't compute for themselves. */
typedef struct Placement {
    Storage storage;
    const Kernel *producer; /* the kernel that computes the value, and so doesn't load it */
    /* A loop body's argument for a sequence has no storage, and is read from `sequence` at
     * `step`. */
    const Value *sequence;
    const Size *step;
} Placement;

typedef struct KernelFunction {
    Module *module;
    const Function *function;
    bool is_on_device;
    Uses uses;
    Map placements; /* by value */
    Steps steps;
    VECTOR(Buffer *) buffers;
    const Size *workspace_size; /* in bytes, from an aligned start */
} KernelFunction;

typedef struct KernelModule {
    Module *module;
    VECTOR(KernelFunction *) functions; /* one for each of the module's */
} KernelModule;

const KernelFunction *kernels_of(const KernelModule *kernels, const Function *function);
/* Returns NULL if the reader computes the value itself. `kernel` is the reader, or NULL if the
 * reader isn't a kernel. */
const Placement *placement_of(const KernelFunction *kernels, const Kernel *kernel,
                              const Value *value);
/* The buffer beneath the views of a value that is in memory, or NULL. */
Buffer *buffer_beneath(const KernelFunction *kernels, const Value *value);
/* The parallel loop that is the whole body of this one, or NULL. */
const Step *parallel_loop_within(const Step *loop);
/* How many steps a parallel loop has, together with those within it. */
const Size *parallel_steps(const Step *loop);
/* Whether the operation is a packed contraction, or adds up the blocks of one. */
bool is_integer_product(const Op *op);
/* Whether the operation sums too many terms to be unrolled. */
bool is_long_sum(const Op *op);
bool is_readout(const Kernel *kernel, const Op *sum);

static inline bool output_merges(const Output *output) {
    return output->update && output->update->attributes.scalar != SCALAR_REPLACE;
}

static inline bool is_written_as_term(const Output *output, const Op *sum, int operand) {
    return output->sum == sum && output->value == op_operand(sum, operand);
}

/* Without `with_names`, functions that differ only in the model's names print alike. */
void kernel_module_print(Text *out, const KernelModule *kernels, bool with_names);
bool kernel_module_verify(const KernelModule *kernels, Error *error);

#endif
