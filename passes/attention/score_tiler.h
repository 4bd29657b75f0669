/* Computes a piece of a sum over pairs of positions, from pieces of its leaves (analysis/tiling.h).
 */
#ifndef SLUICE_PASSES_ATTENTION_SCORE_TILER_H
#define SLUICE_PASSES_ATTENTION_SCORE_TILER_H

#include "ir/tensor/rewrite.h"
#include "passes/analysis/tiling.h"

typedef struct ScoreTiler {
    Builder *builder;
    const Size *starts[TILING_AXES], *lengths[TILING_AXES];
    Map pieces;
} ScoreTiler;

/* Every leaf needs this first. */
void tiler_set_leaf(ScoreTiler *tiler, const Leaf *leaf, Value *piece);
void tiler_set(ScoreTiler *tiler, const Value *value, Tiling tiling, Value *piece);
Value *tiler_slice(const ScoreTiler *tiler, Value *whole, Tiling tiling);
Value *tiler_value(ScoreTiler *tiler, const Value *value, Tiling tiling);
Value *tiler_op(ScoreTiler *tiler, const Op *op, Tiling domain);
/* Of the piece of a value. */
Type tiler_type(const ScoreTiler *tiler, const Value *value, Tiling tiling);

/* The order of a leaf's axes in which a product reads it fastest. */
Axes leaf_layout(const Leaf *leaf);
/* Room for so many columns as the last axis. */
const Size *room_for_columns(const Size *count);

#endif
