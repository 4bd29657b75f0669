/* Writes one function of the loop IR from sizes, buffers and tensor values. */
#ifndef SLUICE_PASSES_CPU_LOWER_EMITTER_H
#define SLUICE_PASSES_CPU_LOWER_EMITTER_H

#include "ir/interface/interface.h"
#include "ir/kernel/kernel.h"
#include "ir/loop/build.h"

/* Something that a kernel takes from its caller: a size, or a buffer from that offset on. The more
 * that is left to the caller, the more kernels turn out equal. */
typedef struct Import {
    const Size *size;
    const Buffer *buffer;
    LoopOp *argument;
    const Size *variable; /* that stands for a size here */
    bool is_gap; /* a stride that is the difference of two lengths, and so is zero if they agree */
} Import;
typedef VECTOR(Import) Imports;

/* The elements that are evaluated together. */
typedef struct Lanes {
    const Size *lane; /* the variable that numbers them; NULL for one element at a time */
    LoopOp *count;    /* how many are in use, if not all */
    /* While a vector is put together lane by lane, its variable, which is then a loop's counter. */
    const Size *unrolled;
} Lanes;

/* The first tile of a block of rows would wait for its columns' weights, and the others leave
 * memory idle. So each asks for a share of the next columns, a little with each term: in one burst,
 * the requests would hold the processor up. */
enum { LOOKAHEAD_PARTS = 16 };
typedef struct Lookahead {
    const Size *first, *count; /* of those parts; NULL if nothing is asked for */
    int columns;               /* of a tile */
    const Size *length;        /* of the sum at hand */
    Imports wanted;            /* by the term at hand */
} Lookahead;

typedef struct Emitter {
    LoopBuilder builder;
    Sizes *sizes;
    const KernelFunction *kernels;
    const Kernel *kernel; /* NULL outside kernels, where nothing can be imported */
    Map variables;        /* of sizes, to their values */
    Map pointers;         /* of buffers, outside kernels */
    Imports imports;
    bool imports_constants; /* also leaves the constant parts of addresses to the caller */
    Map *locals;            /* see local_variable */
    int local_count;

    Lanes lanes;
    Index point; /* of the kernel's domain */
    Map known;   /* elements that are already evaluated */
    Map tiled;   /* elements of products, to their places in `tile` */
    LoopOp *tile;
    bool is_in_support; /* see count_support */
    /* In a sum that waits for memory: the counter of its terms, and perhaps a term that comes a
     * little later. */
    const Size *term, *later_term;
    Lookahead lookahead;
    LoopScope *row_scope; /* where to evaluate what is the same for a whole row, if anywhere */
} Emitter;

/* sizes.c */
/* A variable that is new to this function. Functions take theirs from one stock, so that equal code
 * is made of sizes that exist already. */
const Size *local_variable(Emitter *emitter, Range range);
void bind_variable(Emitter *emitter, const Size *variable, LoopOp *value);
/* A new variable that stands for the value. */
const Size *name_value(Emitter *emitter, LoopOp *value, Range range);
LoopOp *emit_size(Emitter *emitter, const Size *size);
LoopOp *emit_less(Emitter *emitter, const Size *left, const Size *right);
/* The depth of the innermost loop that the size depends on, or -1 if it is the caller's. */
int size_depth(const Emitter *emitter, const Size *size);

/* The terms that are the caller's, the constant one included. */
const Size *outer_part(const Emitter *emitter, const Size *size);

typedef struct Counter {
    const Size *value;
    LoopOp *loop; /* NULL if there is exactly one trip */
} Counter;

/* A loop from `first`, by `step`, while below `end`. */
Counter count_from(Emitter *emitter, const char *name, const Size *first, const Size *end,
                   int64_t step);
Counter count_to(Emitter *emitter, const char *name, const Size *end);
void count_end(Emitter *emitter, Counter counter);

/* chains.c: may replace a loop that has just ended. `most_trips` counts those of its innermost. */
void cut_long_chain(LoopBuilder *builder, Counter counter, int64_t most_trips);

/* names.c: the buffer's name as the model has it. */
const char *buffer_label(Arena *arena, const Buffer *buffer);

/* memory.c: each works on the current lanes. */
bool kernel_writes(const Kernel *kernel, const Buffer *buffer);

/* A pointer for this address, which is left relative to it. */
LoopOp *pointer_for(Emitter *emitter, const Buffer *buffer, const Size **address);
/* Calls the function with these arguments, followed by its imports. */
void call_with_imports(Emitter *caller, const LoopFunction *function, LoopOps arguments,
                       Imports imports);

LoopOp *emit_load(Emitter *emitter, const Storage *storage, const Index *index);
void emit_store(Emitter *emitter, const Storage *storage, const Index *index, LoopOp *value);
/* Stores the value, merged with the element that is there. */
void emit_merged_store(Emitter *emitter, const Storage *storage, const Index *index, ScalarOp merge,
                       LoopOp *value);
/* From the function's own stack, where whole vectors can always be read. */
LoopOp *emit_local_load(Emitter *emitter, LoopOp *array, const Size *address);
/* One lane of a vector, while they are unrolled. */
LoopOp *emit_lane_of(Emitter *emitter, LoopOp *vector);

/* Between these two, code is scalar and runs once for each lane. */
typedef struct LaneLoop {
    Lanes outer;
    LoopOp *results;
} LaneLoop;
LaneLoop lane_loop_begin(Emitter *emitter, Machine result);
/* Returns the vector of the lanes' results, if there are any. */
LoopOp *lane_loop_end(Emitter *emitter, LaneLoop loop, LoopOp *result);

/* prefetch.c */
void emit_prefetch(Emitter *emitter, const Buffer *buffer, const Size *address);
/* For each vector that a term of a register tile loads, and then after the term. */
void look_ahead_of_load(Emitter *emitter, const Buffer *buffer, const Size *address);
void prefetch_next_panels(Emitter *emitter);

/* evaluate.c */
/* A vector if the element depends on the lane, and perhaps otherwise a scalar. */
LoopOp *emit_element(Emitter *emitter, const Value *value, const Index *index);
/* The multiplication that gives the value, if it may be fused with an addition; else NULL. */
const Op *fusible_product(const Emitter *emitter, const Value *value);
void remember(Emitter *emitter, const Value *value, const Index *index, LoopOp *element);

/* nest.c: before a term of a sum. */
void step_readout_sweeps(Emitter *emitter, const Op *sum, const Index *summed);

/* sums.c */
/* If a sum rounds, a total takes this many terms before it is added to a grand total, which keeps
 * the error of a long sum near that of a short one. */
enum { TERMS_PER_BLOCK = 256 };
bool sum_rounds(const Op *op);
LoopOp *sum_identity(Emitter *emitter, const Op *op, bool is_vector);
/* `total` combined with the term at `summed`. */
LoopOp *sum_step(Emitter *emitter, const Op *op, const Index *index, const Index *summed,
                 LoopOp *total);
LoopOp *evaluate_sum(Emitter *emitter, const Op *op, const Index *index);
LoopOp *combine_lanes(Emitter *emitter, ScalarOp combiner, Element element, LoopOp *totals);

/* threshold.c */
LoopOp *evaluate_threshold_search(Emitter *emitter, const Op *op, const Index *index);

/* sparse_sums.c: a loop over the terms that a contraction with `skips_zeros` has for this element.
 */
typedef struct SupportCounter {
    const Size *value;
    Counter word;
} SupportCounter;
bool can_count_support(const Emitter *emitter, const Op *op, const Index *index);
SupportCounter count_support(Emitter *emitter, const Op *op, const Index *index);
void count_support_end(Emitter *emitter, SupportCounter counter);

/* scatter.c and sort.c */
void emit_scatter(Emitter *emitter, const Step *step);
void emit_sort(Emitter *emitter, const Step *step);

#endif
