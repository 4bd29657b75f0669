/* Finds the sums over pairs of positions, and which of them can share one pass over the pairs. */
#ifndef SLUICE_PASSES_ATTENTION_STAGES_H
#define SLUICE_PASSES_ATTENTION_STAGES_H

#include "passes/analysis/softmax.h"
#include "passes/analysis/tiling.h"

/* A reduction, contraction or threshold that leaves no more than one of the two axes. */
typedef struct PairSum {
    const Op *op;
    Tiling domain;
    int online_side; /* of a softmax's weights, whose maximum is in the same stage; or -1 */
    Softmax softmax;
} PairSum;

/* Sums over the same rows and columns, of which none needs another to be finished. */
typedef struct Stage {
    const Size *extents[TILING_AXES];
    int level; /* how many stages come before it, along the longest path */
    VECTOR(PairSum) sums;
} Stage;

/* A Stage for each such operation, in the block and its regions, whose two axes can both be
 * `shortest` or longer. */
Map stages_find(Arena *arena, const Block *block, int64_t shortest);

#endif
