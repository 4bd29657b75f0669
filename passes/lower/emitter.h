/* Writes one function of the loop IR from sizes, buffers and tensor values. */
#ifndef SLUICE_PASSES_LOWER_EMITTER_H
#define SLUICE_PASSES_LOWER_EMITTER_H

#include "ir/interface/interface.h"
#include "ir/kernel/kernel.h"
#include "ir/loop/build.h"
#include "passes/math/dots.h"

/* An import is an argument that a kernel takes from its caller: a size, or a pointer into a buffer
 * at the offset `size`. The more a kernel imports, the more kernels have equal code. */
typedef struct Import {
    const Size *size;
    const Buffer *buffer;
    LoopOp *argument;
    const Size *variable; /* the variable that stands for the size inside the kernel */
    bool is_gap; /* a stride that is the difference of two lengths, and so is zero if they agree */
} Import;
typedef VECTOR(Import) Imports;

/* The elements that are evaluated together. */
typedef struct Lanes {
    const Size *lane; /* the variable that numbers the lanes, or NULL for scalar code */
    LoopOp *count;    /* how many lanes are in use, or NULL if all are */
    /* While a vector is built lane by lane, this is the lanes' variable, bound to a loop's
     * counter. */
    const Size *unrolled;
} Lanes;

/* Without prefetching, the first register tile of a block of rows would wait for its weight panel,
 * while the other tiles leave memory idle. So each tile prefetches part of the next panel. It
 * spreads the requests over the terms of its sum, since a burst of them would stall the processor.
 * The number of parts is a parameter of this scheme. */
enum { LOOKAHEAD_PARTS = 16 };
typedef struct Lookahead {
    const Size *first, *count; /* this tile's parts of the panel; NULL if it prefetches none */
    int columns;               /* the width of a tile */
    const Size *length;        /* the cache lines in a panel of the current sum */
    const Size *line; /* the one that the current term reads, if not the term's own number */
    Imports wanted;   /* the addresses that the current term prefetches */
} Lookahead;

typedef struct Emitter {
    LoopBuilder builder;
    Sizes *sizes;
    const KernelFunction *kernels;
    const Kernel *kernel; /* NULL outside kernels */
    bool is_step;         /* it runs another kind of step, and has imports as a kernel does */
    bool has_all_rows; /* threads don't share the kernel, so its tiles are the same in every call */
    Map variables;     /* from the variables of sizes to their values */
    Map pointers;      /* from buffers to their pointers, outside kernels */
    Imports imports;
    bool imports_constants; /* every constant offset gets a pointer of its own from the caller */
    Map *locals;            /* see local_variable */
    int local_count;

    Lanes lanes;
    Index point; /* the current point of the kernel's domain */
    Map known;   /* elements that are already evaluated */
    Map tiled;   /* from elements of products to their places in `tile` */
    LoopOp *tile;
    bool is_in_support; /* inside the loop that count_support begins */
    /* In a sum that is limited by memory, these are the counter of its terms and, if it prefetches,
     * the term whose operands it prefetches. */
    const Size *term, *later_term;
    Lookahead lookahead;
    LoopScope *row_scope; /* where values that are the same for a whole row go, or NULL */

    /* These fields are for a GPU. */
    LoopOp *device;          /* in the host's code, where each load is a copy from this device */
    const struct Team *team; /* the threads that share the long sums of row_scope, or NULL */
    const Buffer *exchange;  /* what the kernel writes besides its outputs, or NULL */
    Map own_carries;         /* from a sweep's storage of a carry to the thread's copy of it */
} Emitter;

static inline bool has_imports(const Emitter *emitter) {
    return emitter->kernel || emitter->is_step;
}

/* sizes.c */
/* Returns a variable that this function hasn't used yet. All functions draw theirs from one pool,
 * so functions with equal code reuse the same interned sizes. */
const Size *local_variable(Emitter *emitter, Range range);
void bind_variable(Emitter *emitter, const Size *variable, LoopOp *value);
/* A new variable that stands for the value. */
const Size *name_value(Emitter *emitter, LoopOp *value, Range range);
LoopOp *emit_size(Emitter *emitter, const Size *size);
LoopOp *emit_less(Emitter *emitter, const Size *left, const Size *right);
/* The depth of the innermost loop that the size depends on, or -1 if it is the caller's. */
int size_depth(const Emitter *emitter, const Size *size);

/* Returns the terms of the size that the caller can compute, the constant term included. */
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

/* chains.c: may cut the loop that has just ended into stages. `most_trips` bounds the total trips
 * of its innermost loop. */
void cut_long_chain(LoopBuilder *builder, Counter counter, int64_t most_trips);
/* This is a tuned break-even point. */
enum { FEWEST_STAGED_TRIPS = 4 };
/* The cycles until a vector operation's result is ready. */
int latency_of(const LoopOp *op);
/* The argument, local array or variable that an access goes through. */
const LoopOp *base_of(const LoopOp *access);

/* interleave.c: reorders the end of the open block, from operation number `first` on. */
void interleave_chains(LoopBuilder *builder, int first);

/* names.c: the buffer's name as the model has it. */
const char *buffer_label(Arena *arena, const Buffer *buffer);
LoopOp *name_pointer(Arena *arena, LoopOp *pointer, const Buffer *buffer);

/* memory.c: its loads and stores work on the emitter's current lanes. */
bool kernel_writes(const Kernel *kernel, const Buffer *buffer);

/* Returns a pointer into the buffer, and makes `address` relative to that pointer. */
LoopOp *pointer_for(Emitter *emitter, const Buffer *buffer, const Size **address);
LoopOp *emit_import(Emitter *caller, const Import *import);
/* Calls the function with these arguments, followed by its imports. */
void call_with_imports(Emitter *caller, const LoopFunction *function, LoopOps arguments,
                       Imports imports);

LoopOp *emit_load(Emitter *emitter, const Storage *storage, const Index *index);
void emit_store(Emitter *emitter, const Storage *storage, const Index *index, LoopOp *value);
typedef struct Write {
    const Storage *storage;
    Index index;
    LoopOp *value;
} Write;
/* Whether their lanes take turns in memory, as a complex number's parts do. Such a pair is stored
 * as whole vectors. */
bool writes_interleave(const Emitter *emitter, const Write writes[2]);
void emit_two_writes(Emitter *emitter, const Write writes[2]);
/* Stores the value, merged with the element that is there. */
void emit_merged_store(Emitter *emitter, const Storage *storage, const Index *index, ScalarOp merge,
                       LoopOp *value);
/* Loads from an array on the function's stack, where whole vectors can always be read. */
LoopOp *emit_local_load(Emitter *emitter, LoopOp *array, const Size *address);
/* Returns the current lane of the vector, inside a loop over the lanes. */
LoopOp *emit_lane_of(Emitter *emitter, LoopOp *vector);

/* The code between lane_loop_begin and lane_loop_end is scalar, and runs once for each lane. */
typedef struct LaneLoop {
    Lanes outer;
    LoopOp *results;
} LaneLoop;
LaneLoop lane_loop_begin(Emitter *emitter, Machine result);
/* Returns the vector of the lanes' results, if there are any. */
LoopOp *lane_loop_end(Emitter *emitter, LaneLoop loop, LoopOp *result);

/* shuffles.c. These two are each other's inverse. The second sees its vectors end to end. */
void interleave_lanes(LoopBuilder *builder, LoopOp *pair[2], bool backwards);
LoopOp *every_other_lane(LoopBuilder *builder, LoopOp *first, LoopOp *second, int start);
LoopOp *reverse_lanes(LoopBuilder *builder, LoopOp *vector);
/* Exchanges the vectors' numbers with their lanes' numbers. */
void transpose_square(LoopBuilder *builder, LoopOp **vectors, int lanes);

/* prefetch.c */
void emit_prefetch(Emitter *emitter, const Buffer *buffer, const Size *address);
/* Prefetches one of `parts` equal parts of the kernel's fetches. */
void emit_fetches(Emitter *emitter, const Size *part, int64_t parts);
/* Call the first of these for each vector that a term of a register tile loads, and the second
 * after that term. */
void look_ahead_of_load(Emitter *emitter, const Buffer *buffer, const Size *address);
void prefetch_next_panels(Emitter *emitter);

/* evaluate.c */
/* Evaluates an element. The result is a vector if it depends on the lane, and otherwise may be a
 * scalar. */
LoopOp *emit_element(Emitter *emitter, const Value *value, const Index *index);
/* The multiplication that gives the value, if it may be fused with an addition; else NULL. */
const Op *fusible_product(const Emitter *emitter, const Value *value);
void remember(Emitter *emitter, const Value *value, const Index *index, LoopOp *element);

/* sweeps.c */
/* Takes one step of each of the kernel's sweeps, at this point of its domain. */
void step_sweeps(Emitter *emitter, const Index *point);
/* Evaluates the output at this point, and writes it. */
void emit_output(Emitter *emitter, const Output *output, const Index *point);
/* Advances the sweeps that step inside this sum. Call it before each term. */
void step_readout_sweeps(Emitter *emitter, const Op *sum, const Index *summed);

/* sums.c */
/* A sum of floats adds its terms in blocks of this many, and then adds up the blocks. That keeps
 * the error of a long sum near that of a short one. */
enum { TERMS_PER_BLOCK = 256 };
ScalarOp combiner_of(const Op *op);
bool sum_rounds(const Op *op);
LoopOp *combine_totals(Emitter *emitter, const Op *op, LoopOp *left, LoopOp *right);
/* A readout of at most this many terms is written out on a GPU, so that registers hold its carries.
 */
enum { MOST_OWN_CARRIES = 32 };
LoopOp *sum_identity(Emitter *emitter, const Op *op, bool is_vector);
/* Returns `total` combined with the term at `summed`. */
LoopOp *sum_step(Emitter *emitter, const Op *op, const Index *index, const Index *summed,
                 LoopOp *total);
LoopOp *evaluate_sum(Emitter *emitter, const Op *op, const Index *index);
LoopOp *combine_lanes(Emitter *emitter, ScalarOp combiner, Element element, LoopOp *totals);

/* words.c: the operands of a packed contraction's term. */
Words emit_words(Emitter *emitter, const Op *op, const Index *index, const Index *summed);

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

/* gpu/lower/teams.c */
LoopOp *evaluate_team_sum(Emitter *emitter, const Op *op, const Index *index);
/* gpu/lower/host.c: returns a pointer to the host's copy of the element. */
LoopOp *copy_from_device(Emitter *emitter, LoopOp *pointer, LoopOp *index);

/* scatter.c and sort.c */
/* The part of a scatter that one of a GPU's threads does. Zeroed, it is the whole. */
typedef struct ScatterPart {
    Index at;                   /* among the updates, with NULL for the axes that it goes along */
    const Size *owner, *owners; /* it takes the positions that leave this remainder */
} ScatterPart;
void emit_scatter(Emitter *emitter, const Step *step, const ScatterPart *part);
/* The updates' first axis behind those of the indices. */
int scatter_first_trailing(const Op *scatter);
void emit_sort(Emitter *emitter, const Step *step);

#endif
