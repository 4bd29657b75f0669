/* What the files that lower kernels, bodies and exported functions share. */
#ifndef SLUICE_PASSES_LOWER_LOWERING_H
#define SLUICE_PASSES_LOWER_LOWERING_H

#include "ir/interface/interface.h"
#include "passes/cpu/lower/schedule.h"
#include "passes/lower/emitter.h"

typedef struct Lowering {
    Module *module;
    const KernelModule *kernels;
    LoopModule *loops;
    Interface *interface;
    Map by_code;       /* the kernels' functions by their code; see sharing.c */
    Map by_dense_code; /* the kernels with gaps, by the code that they have without them */
    Map launchers; /* the launchers, by the signature of their kernels; for a GPU, by their code */
    Map stems;     /* the names that kernels and launchers have taken */
    /* The pools that local_variable draws from. A function's variables must differ from its
     * callers', so each level of calls has its own pool. */
    Map body_locals, task_locals, kernel_locals, product_locals;
    /* A GPU's launches leave floats for one another in the first, and a check leaves the second for
     * the host. */
    Buffer *exchange, *report;
} Lowering;

/* The target that every processor of the platform has. */
const Target *baseline_target(const Lowering *lowering);
/* A name for a private function, with a final underscore, which no exported name has. */
const char *private_name(const Lowering *lowering, const char *symbol, const char *suffix);

/* The type of a pointer through which the record is only read. */
LoopType record_pointer_type(const Lowering *lowering, const Record *record);

/* A kernel that threads can share works on a range of rows and of column tiles. Its imports follow
 * these arguments. */
enum { KERNEL_FIRST_ROW, KERNEL_END_ROW, KERNEL_FIRST_TILE, KERNEL_END_TILE, KERNEL_RANGE_COUNT };

typedef struct LoweredKernel {
    const LoopFunction *function;
    Imports imports;
} LoweredKernel;

/* A kernel that takes a range has its imports in this order, so that more kernels share a launcher.
 */
typedef enum ArgumentClass {
    ARGUMENT_SIZE,
    ARGUMENT_INPUT,
    ARGUMENT_OUTPUT,
    ARGUMENT_CLASS_COUNT
} ArgumentClass;

/* sharing.c */
ArgumentClass argument_class(const LoopOp *argument);
void order_imports(Emitter *emitter);
/* Makes const the pointers that a copy kernel only reads, so that a copy within one buffer has the
 * same code as a copy between two. */
void mark_copy_sources(LoopFunction *copy);
/* Begins a function that may turn out equal to an earlier one, and so has an arena of its own.
 * `kernel` is NULL for a step of another kind. */
Emitter shared_function_begin(Lowering *lowering, Arena *scratch, const KernelFunction *kernels,
                              const Target *target, const Kernel *kernel, Map *locals);
/* Returns the earlier function if there is one. A new one is named after `stem`, which is any text.
 */
LoweredKernel shared_function_end(Lowering *lowering, Emitter *emitter, const char *stem);

/* names.c */
/* What the kernel mainly does: "sweep", "product", "reduction", "elementwise", "copy" or "fill". */
const char *kernel_kind(const Kernel *kernel);
/* The model's name for what the kernel computes, or NULL. */
const char *kernel_subject(Arena *arena, const Kernel *kernel);
/* Adds the model's lines that the kernel comes from to the function's comments. */
void quote_source_lines(Arena *arena, LoopFunction *function, const Kernel *kernel);

/* A kernel that is too small to share among threads takes no range, and does all its work. */
LoweredKernel lower_kernel(Lowering *lowering, const KernelFunction *kernels,
                           const Schedule *schedule, bool takes_range);

/* A rectangle of the domain's rows and vectors. */
typedef struct Tile {
    const Size *row, *rows; /* the first row, and at most the schedule's tile_rows */
    const Size *vector;
    const Size *lane;
    const Size *run; /* the run that the rows are counted in, or NULL */
} Tile;

/* products.c: fills emitter->tile with the tile's sums. */
void emit_products(Lowering *lowering, Emitter *emitter, const Schedule *schedule,
                   const Tile *tile);
/* Tells the emitter that this element of a sum is at that place in emitter->tile. */
void map_element_to_tile(Emitter *emitter, const Value *sum, const Index *index, const Size *place);
/* Where in emitter->tile a product's row and vector, counted from the tile's corner, begin. If the
 * schedule sums a whole row, vectors count from the row's start. */
const Size *tile_place(const Schedule *schedule, int product, const Size *row, const Size *vector);

/* transpose.c: the loop nest of a schedule that `transposes`. */
void emit_transposition(Emitter *emitter, const Schedule *schedule,
                        const Size *const range[KERNEL_RANGE_COUNT]);

/* fourier/transform.c */
void emit_fourier(Lowering *lowering, Emitter *caller, const Step *step);

/* library.c: the kernel's library product, on a range of rows. */
void emit_library_product(Emitter *emitter, const Size *first_row, const Size *end_row);
/* Returns the pool, or a null pool if the library has threads of its own. */
LoopOp *pool_beside_library(LoopBuilder *builder, LoopOp *pool);

/* threads.c: a function that runs kernels like this one, on the pool if that pays. It takes the
 * pool, the kernel, the work, the rows, how many rows must stay together, the tiles, the most parts
 * to cut the tiles into, the fewest_task_rows, and then the kernel's imports. */
const LoopFunction *launcher_of(Lowering *lowering, const LoopFunction *kernel);
/* With fewer rows than this for each task, the tiles are cut instead of the rows. */
int fewest_task_rows(const Schedule *schedule);
/* Calls one of the pool's functions, with the pool's `self` in front of the arguments. */
LoopOp *call_pool(const Lowering *lowering, LoopBuilder *builder, LoopOp *pool, int field,
                  Machine result, LoopOps arguments);
/* Calls between these two run with denormals flushed. The first returns the floating-point
 * environment that the second restores, or NULL if the target can't flush. */
LoopOp *begin_flushing(LoopBuilder *builder);
void end_flushing(LoopBuilder *builder, LoopOp *environment);

typedef struct Body Body;

/* How one kind of processor runs steps. */
typedef struct Executor {
    /* Runs any step but a bind, an if or a while. A stepwise one is in a recurrence or a push. */
    void (*run)(const Body *body, const Step *step, bool is_stepwise);
    /* Gives the scalar that decides one of those three. */
    LoopOp *(*read_control)(const Body *body, const Step *step);
} Executor;
extern const Executor cpu_executor, device_executor;

/* A function that steps are emitted into. */
struct Body {
    Lowering *lowering;
    const Executor *executor;
    Emitter *emitter;
    LoopOp *pool;            /* NULL if its kernels run on the calling thread */
    LoopOp *context;         /* where a check reports its failure */
    struct Threads *threads; /* the group of a GPU that runs the steps by itself, or NULL */
};

/* steps.c */
/* Binds the loop's counter, and where its part starts if it is a tile loop. */
void bind_trip(Emitter *emitter, const Step *loop, LoopOp *trip);
void emit_steps(const Body *body, Steps steps, bool is_stepwise);
/* Runs the loop's trips in order. */
void emit_loop(const Body *body, const Step *step, bool is_stepwise);
void emit_table(Emitter *emitter, const Step *step);
LoopOp *load_control(const Body *body, const Step *step);
/* tasks.c. The first gives the buffers that are private to the task their pointers. The second runs
 * these tasks in order, in the scratch of the first of them. */
void locate_private(Emitter *emitter, const Step *step, const Size *task);
void emit_tasks(const Body *body, const Step *loop, const Size *first, const Size *end,
                bool is_stepwise);
/* parallel.c: runs a loop that has tasks. */
void emit_parallel(Lowering *lowering, Emitter *caller, const Step *loop, LoopOp *pool,
                   bool is_stepwise);

/* What a body may take. It has arguments only for those of these that it uses. */
enum {
    BODY_WEIGHTS,
    BODY_DIMS,
    BODY_ARGS,
    BODY_WORKSPACE,
    BODY_CONTEXT,
    BODY_STATE,
    BODY_POSITION,
    BODY_CAPACITY,
    BODY_ARGUMENT_COUNT
};

typedef struct LoweredBody {
    const LoopFunction *function; /* NULL if there is nothing to do */
    bool takes[BODY_ARGUMENT_COUNT];
} LoweredBody;

/* body.c: the function that runs a function of the kernel IR on a target. It returns a status if it
 * can fail, and otherwise nothing. */
LoweredBody lower_body(Lowering *lowering, const KernelFunction *kernels, const Entry *entry,
                       const Target *target);
/* Whether the function runs too seldom, or does too little, to repay the code for threads and wide
 * vectors. */
bool is_light(const KernelFunction *kernels);
/* Binds each of the entry's dimensions to its field. */
void bind_dimensions(Emitter *emitter, const Entry *entry, LoopOp *dims);
LoopOp *emit_status(Emitter *emitter, Status status);

/* overflow.c: a condition that holds if the size is too large for any memory. It is safe to
 * evaluate for dimensions at which the size itself would overflow. NULL if it never holds. */
LoopOp *emit_exceeds_memory(Lowering *lowering, Emitter *emitter, const Size *bytes);

/* overlap.c: the memory that an exported function was given. */
typedef struct Memory {
    const KernelFunction *kernels;
    const Record *record;             /* of `args` */
    LoopOp *args, *state, *workspace; /* the state may be NULL */
    const Size *state_bytes, *workspace_bytes;
} Memory;
/* Each of these conditions is NULL if it never holds. */
typedef struct Overlaps {
    LoopOp *wrong, *in_place;
} Overlaps;
Overlaps find_overlaps(Lowering *lowering, Emitter *emitter, const Memory *memory);
/* Returns the `args` to go on with. The copies take room_for_copies at the end of the workspace. */
LoopOp *copy_arguments_if(Emitter *emitter, const Memory *memory, LoopOp *condition);
const Size *room_for_copies(const KernelFunction *kernels);
LoopOp *address_of(LoopBuilder *builder, LoopOp *pointer);

/* profile.c: in profiled code, reports that the step has ended. Without a step, it reports the
 * start of a body. */
void emit_profile_mark(Lowering *lowering, Emitter *emitter, const Step *step, LoopOp *pool);

/* traffic.c: the bytes that a kernel or a scatter reads and writes; none for another step. */
const Size *step_bytes(Sizes *sizes, const Step *step);
const Size *kernel_bytes(Sizes *sizes, const Kernel *kernel, bool with_writes);

/* checks.c */
typedef struct Failure {
    Status status;
    LoopOp *where;
    LoopOp *index, *limit; /* or NULL */
} Failure;
/* Fills in the context's fault and returns the status, if the condition holds. */
void fail_if(Emitter *emitter, LoopOp *condition, LoopOp *context, Failure failure);
/* The elements that a check must look at. */
Shape checked_shape(const Op *check);
LoopOp *emit_fails_check(Emitter *emitter, const Op *check, const Index *at);
/* These return from the body if the check fails: at this element, or at any. */
void emit_check_at(Emitter *emitter, const Op *check, const Index *at, LoopOp *context);
void emit_check(Emitter *emitter, const Op *check, LoopOp *context);

/* gpu/lower/host.c */
void open_device_module(Lowering *lowering);
/* These enclose the call of a body. The second returns from the function if the device has failed.
 */
void begin_device_call(Lowering *lowering, LoopBuilder *builder, LoopOp *context);
void end_device_call(Emitter *emitter, LoopOp *context, LoopOp *has_succeeded);
/* Returns the address that the memory has on the device, with a pointer's own type. */
LoopOp *use_on_device(Emitter *host, LoopOp *memory, const Size *bytes, bool reads, bool writes);
/* Returns the workspace, which the device provides. */
LoopOp *use_device_workspace(Lowering *lowering, Emitter *host);

/* exports.c: the functions of the header. */
void export_shared(Lowering *lowering);
void export_entry(Lowering *lowering, Entry *entry);

/* outline.c: moves a long body's loops into functions. The body must be complete, but not yet
 * ended. */
void outline_loops(Lowering *lowering, const LoopBuilder *body);

#endif
