/* Finds the sums over pairs of positions, and which of them can share one pass over the pairs. */
#ifndef SLUICE_PASSES_ATTENTION_STAGES_H
#define SLUICE_PASSES_ATTENTION_STAGES_H

#include "ir/target/target.h"
#include "passes/analysis/softmax.h"
#include "passes/analysis/tiling.h"
#include "passes/analysis/weights.h"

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

/* Why a pairwise value has to be stored whole. */
typedef struct Obstacle {
    enum { OBSTACLE_READER, OBSTACLE_RESULT, OBSTACLE_COST } kind;
    const Op *reader; /* for OBSTACLE_READER, the operation that can't be tiled */
} Obstacle;

typedef struct Stages {
    int64_t shortest;
    WeightValues weights;
    Map by_sum;
    Map obstacles;                 /* by pairwise value that is stored whole */
    VECTOR(const Op *) too_costly; /* sums left untiled, since tiles would repeat too much work */
} Stages;

/* The scores that a tile has room for, and the length from which pairs outgrow that. */
int64_t scores_in_tile(const Target *target);
int64_t shortest_tiled(const Target *target);

/* Finds the Stage of each such sum, in the block and its regions. A sum counts only if its rows and
 * its columns can both number `shortest` or more. */
Stages stages_find(Arena *arena, const Block *block, int64_t shortest);
/* The last axis of a product's result that comes from this operand alone, and can be `shortest` or
 * longer; or AXIS_ABSENT. */
int last_own_axis(const Op *product, int side, int64_t shortest);

#endif
