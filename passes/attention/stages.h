/* Finds the sums over pairs of positions, and which of them can share one pass over the pairs. */
#ifndef SLUICE_PASSES_ATTENTION_STAGES_H
#define SLUICE_PASSES_ATTENTION_STAGES_H

#include "passes/analysis/softmax.h"
#include "passes/analysis/tiling.h"

/* A reduction, contraction or threshold over a pairwise value that sums away its rows, its columns
 * or both. */
typedef struct PairSum {
    const Op *op;
    Tiling domain;
    int online_side; /* the operand that is an online softmax's weights, or -1 */
    Softmax softmax;
} PairSum;

/* Sums over the same rows and columns that can share one pass, because none needs another's final
 * result. */
typedef struct Stage {
    const Size *extents[TILING_AXES];
    int level; /* the length of the longest chain of stages that it depends on */
    VECTOR(PairSum) sums;
} Stage;

typedef struct Stages {
    Map by_sum;
    VECTOR(const Op *) too_costly; /* sums left untiled, since tiles would repeat too much work */
} Stages;

/* Finds the Stage of each such sum, in the block and its regions. A sum counts only if its rows and
 * its columns can both number `shortest` or more. */
Stages stages_find(Arena *arena, const Block *block, int64_t shortest);

#endif
