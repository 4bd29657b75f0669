/* A schedule says how a kernel runs on a target.
 *
 * The domain is seen as a matrix. Its columns, one axis or a run of them, go along the vector
 * lanes. All other axes are flattened into rows, with time last, so that a register tile can take
 * its rows from the batch, from time, or from both. */
#ifndef SLUICE_PASSES_CPU_LOWER_SCHEDULE_H
#define SLUICE_PASSES_CPU_LOWER_SCHEDULE_H

#include "ir/kernel/kernel.h"
#include "ir/target/cost.h"

/* This is a tuned break-even point: BLAS packs the other matrix again for each block, so the blocks
 * are tall. */
enum { LIBRARY_BLOCK_ROWS = 192 };

typedef struct Schedule {
    const Kernel *kernel;
    const Target *target;
    Axes row_axes, column_axes;
    const Size *rows, *columns;
    /* The rows may come in runs, which are a loop of their own. That spares a division for each
     * row, lets a narrow carry stay in a register, and keeps a tile to rows that share an operand.
     */
    const Size *run;     /* the length of a run, or NULL */
    bool has_whole_runs; /* a task never begins inside a run */
    int outer_axes;      /* how many leading row axes select the run */

    int lanes; /* 1 if the points are evaluated one by one */

    VECTOR(Sum) products; /* the sums that are computed in register tiles */
    int tile_rows, tile_vectors;
    int last_rows; /* of a tile that isn't of full height: 0 if all are, and -1 if it isn't known */
    int tile_projections;      /* how many projections of a product are summed at once */
    int block_rows;            /* the rows that use one tile's weights before the next tile's */
    bool sums_whole_row;       /* all of a row's tiles are summed before any elementwise work */
    bool is_unrolled;          /* a tile's elementwise work takes the sums from their registers */
    bool prefetches;           /* a tile's sums prefetch the data of its elementwise work */
    bool looks_ahead;          /* a tile's sums prefetch the next tile's columns */
    bool weights_exceed_cache; /* each pass reads the weights from beyond the L2 cache */
    bool transposes;           /* the kernel is a copy that transposes blocks of lanes by lanes */
} Schedule;

/* The type of the sums that the kernel computes in register tiles. */
static inline Element tile_element(const Kernel *kernel) {
    return kernel->has_doubles ? ELEMENT_F64 : ELEMENT_F32;
}

Schedule schedule_kernel(const Kernel *kernel, const Target *target, Sizes *sizes);
/* transpose.c: returns false unless the kernel is a plain copy that transposes its source. */
bool schedule_transposition(const Kernel *kernel, const Target *target, Schedule *schedule);
/* If the sum is a convolution whose channels don't mix, with its taps innermost, returns its
 * result's axis of positions; else NO_AXIS. A tile's rows then share no operand at one tap, but
 * most of them from one tap to the next. */
int sliding_axis(const Op *sum);
/* Which of such a sum's operands is the window. */
int window_operand(const Op *contract);
/* words.c: how many words a tile of this packed product sums in 16 bits at a time; 0 if none. */
int short_run(const Target *target, const Op *product);
/* words.c: whether each column of this product is summed by itself, with the lanes along its words.
 */
bool sums_across(const Target *target, const Op *product);
/* Whether a tile's sum is long enough to be a function of its own. */
bool is_called_sum(const Op *sum, int accumulators);
/* Returns how many rows a register tile can be taken from: those of one run, or else all of
 * them. */
const Size *schedule_height(const Schedule *schedule);
/* Specialises a schedule for calls whose schedule_height is 1. Its tiles are wide instead of
 * tall. */
Schedule schedule_single_row(const Schedule *general);

/* The point of the domain at a row and a column. */
Index schedule_point(const Schedule *schedule, const Size *row, const Size *column);
/* Like schedule_point, but the row is step `step` of run `run`, or just `step` if `run` is NULL. */
Index schedule_point_in_run(const Schedule *schedule, const Size *run, const Size *step,
                            const Size *column);
const Size *schedule_vectors(const Schedule *schedule);
/* The columns are worked through, and shared among threads, in this many tiles. */
const Size *schedule_tiles(const Schedule *schedule);

#endif
