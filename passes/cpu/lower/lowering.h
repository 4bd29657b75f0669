/* Kernels as functions, and the calls that run them. */
#ifndef SLUICE_PASSES_CPU_LOWER_LOWERING_H
#define SLUICE_PASSES_CPU_LOWER_LOWERING_H

#include "ir/interface/interface.h"
#include "passes/cpu/lower/emitter.h"
#include "passes/cpu/lower/schedule.h"

typedef struct Lowering {
    Module *module;
    const KernelModule *kernels;
    LoopModule *loops;
    Interface *interface;
    Map by_code; /* the kernels' functions, so that equal ones are one function */
    int kernel_count;
    /* Stocks of variables. A function's must differ from those of its callers. */
    Map body_locals, kernel_locals, product_locals;
} Lowering;

/* The target that every processor of the platform has. */
const Target *baseline_target(const Lowering *lowering);
/* A name for a private function, with a final underscore, which no exported name has. */
const char *private_name(const Lowering *lowering, const char *symbol, const char *suffix);

/* A kernel does a range of rows and of column tiles. Its imports follow these arguments. */
enum { KERNEL_FIRST_ROW, KERNEL_END_ROW, KERNEL_FIRST_TILE, KERNEL_END_TILE, KERNEL_RANGE_COUNT };

typedef struct LoweredKernel {
    const LoopFunction *function;
    Imports imports;
} LoweredKernel;

/* A function that may turn out equal to an earlier one, and so is built in an arena of its own. */
Emitter shared_function_begin(Lowering *lowering, Arena *scratch, const KernelFunction *kernels,
                              const Schedule *schedule, Map *locals);
/* `kind` goes into the name, if it is new. */
LoweredKernel shared_function_end(Lowering *lowering, Emitter *emitter, const char *kind);

/* A kernel that is too small to share takes no range, and does all its work. */
LoweredKernel lower_kernel(Lowering *lowering, const KernelFunction *kernels,
                           const Schedule *schedule, bool takes_range);

/* A rectangle of the domain's rows and vectors. */
typedef struct Tile {
    const Size *row, *rows; /* at most the schedule's tile_rows */
    const Size *vector;
    const Size *lane;
    const Size *run; /* that the rows are counted in, or NULL */
} Tile;

/* products.c: fills emitter->tile with the tile's sums. */
void emit_products(Lowering *lowering, Emitter *emitter, const Schedule *schedule,
                   const Tile *tile);
/* Where in emitter->tile a product's row and vector, counted from the tile's corner, begin. If the
 * schedule sums a whole row, vectors count from the row's start. */
const Size *tile_place(const Schedule *schedule, int product, const Size *row, const Size *vector);

/* transpose.c: the loop nest of a schedule that `transposes`. */
void emit_transposition(Emitter *emitter, const Schedule *schedule,
                        const Size *const range[KERNEL_RANGE_COUNT]);

/* library.c: the kernel's library product, on a range of rows. */
void emit_library_product(Emitter *emitter, const Size *first_row, const Size *end_row);
/* The pool, or a null one if the library has threads of its own. */
LoopOp *pool_beside_library(LoopBuilder *builder, LoopOp *pool);

/* launch.c: runs the kernel, on the threads of `pool` if there is enough work. In a loop or a push,
 * where a single row is common and latency counts, that gets a function of its own. */
void emit_launch(Lowering *lowering, Emitter *caller, const Kernel *kernel, LoopOp *pool,
                 bool is_stepwise);

/* In vector multiply-adds: about what a launch and the moving of its data cost. */
enum { LEAST_SHARED_WORK = 16000 };

/* threads.c: a function that runs the kernel, on the pool if that pays. It takes the pool, the
 * work, the rows, how many must stay together, the tiles, the most parts to cut those into, and
 * then the kernel's imports. */
const LoopFunction *launcher_of(Lowering *lowering, const LoopFunction *kernel,
                                const Schedule *schedule, bool is_dispatcher);
/* The pool's `self` goes in front of the arguments. */
LoopOp *call_pool(const Lowering *lowering, LoopBuilder *builder, LoopOp *pool, int field,
                  Machine result, LoopOps arguments);
/* Calls a function with denormals flushed, and leaves the floating-point environment as it was. */
LoopOp *call_flushing(LoopBuilder *builder, const LoopFunction *function, LoopOps arguments);

/* body.c: the function that runs a function of the kernel IR on a target. It returns a status. */
enum {
    BODY_WEIGHTS,
    BODY_DIMS,
    BODY_ARGS,
    BODY_WORKSPACE,
    BODY_CONTEXT,
    BODY_STATE,
    BODY_POSITION,
    BODY_CAPACITY
};
const LoopFunction *lower_body(Lowering *lowering, const KernelFunction *kernels,
                               const Entry *entry, const Target *target);
/* Whether it is run too seldom, or does too little, to repay the code for threads and wide vectors.
 */
bool is_light(const KernelFunction *kernels);
/* Binds each of the entry's dimensions to its field. */
void bind_dimensions(Emitter *emitter, const Entry *entry, LoopOp *dims);
LoopOp *emit_status(Emitter *emitter, Status status);

/* profile.c */
void emit_profile_mark(Lowering *lowering, Emitter *emitter, const Step *step, LoopOp *pool);

/* checks.c: returns from the body if the check fails. */
void emit_check(Emitter *emitter, const Op *check, LoopOp *context);

/* exports.c: the functions of the header. */
void export_shared(Lowering *lowering);
void export_entry(Lowering *lowering, Entry *entry);

/* outline.c. For a body that is complete, but has not ended. */
void outline_loops(Lowering *lowering, const LoopBuilder *body);

#endif
