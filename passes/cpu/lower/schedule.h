/* How a kernel runs on a target.
 *
 * The domain is seen as a matrix. Its columns, one axis or a run of them, go along the vector
 * lanes. All other axes are flattened into rows, with time last, so that a register tile can take
 * its rows from the batch, from time, or from both. */
#ifndef SLUICE_PASSES_CPU_LOWER_SCHEDULE_H
#define SLUICE_PASSES_CPU_LOWER_SCHEDULE_H

#include "ir/kernel/kernel.h"
#include "ir/target/cost.h"

/* A library packs the other matrix anew for each block, so the blocks are tall. */
enum { LIBRARY_BLOCK_ROWS = 192 };

typedef struct Schedule {
    const Kernel *kernel;
    const Target *target;
    Axes row_axes, column_axes;
    const Size *rows, *columns;
    /* The rows may come in runs, which are a loop of their own. That spares a division for each
     * row, lets a narrow carry stay in a register, and keeps a tile to rows that share an operand.
     */
    const Size *run; /* their length, or NULL */
    int outer_axes;  /* of the row axes, how many number the runs */

    int lanes; /* 1 if the points are evaluated one by one */

    VECTOR(Sum) products; /* computed a register tile at a time */
    int tile_rows, tile_vectors;
    int tile_projections; /* of one product, that are summed at once */
    int block_rows;       /* that pass by one tile's weights before the next are read */
    bool sums_whole_row;  /* all its tiles, before any of the elementwise work */
    bool prefetches;      /* what a tile's elementwise work reads and writes, while its sums run */
    bool looks_ahead;     /* to the next tile's columns, while its sums run */
    bool
        weights_exceed_cache; /* too many to stay in the cache, so that each pass over them costs */
    bool transposes;          /* a copy that moves squares of lanes by lanes */
} Schedule;

Schedule schedule_kernel(const Kernel *kernel, const Target *target, Sizes *sizes);
/* transpose.c: false unless the kernel only copies, across the order of its source. */
bool schedule_transposition(const Kernel *kernel, const Target *target, Schedule *schedule);
/* The rows that a tile can choose from. */
const Size *schedule_height(const Schedule *schedule);
/* The same schedule for calls in which that is exactly one, whose tiles are wide instead of tall.
 */
Schedule schedule_single_row(const Schedule *general);

/* The point of the domain at a row and a column. */
Index schedule_point(const Schedule *schedule, const Size *row, const Size *column);
/* The same, with the row given as a step of one of the runs, unless `run` is NULL. */
Index schedule_point_in_run(const Schedule *schedule, const Size *run, const Size *step,
                            const Size *column);
const Size *schedule_vectors(const Schedule *schedule);
/* The columns are worked through, and shared among threads, in this many tiles. */
const Size *schedule_tiles(const Schedule *schedule);

#endif
