/* The score tiler builds the IR for one tile of a sum over pairs of positions, from tiles of its
 * leaves (see analysis/tiling.h). */
#ifndef SLUICE_PASSES_ATTENTION_SCORE_TILER_H
#define SLUICE_PASSES_ATTENTION_SCORE_TILER_H

#include "ir/tensor/rewrite.h"
#include "passes/analysis/tiling.h"

/* The tile's range along each axis of a Tiling, and the pieces of values that are built so far. */
typedef struct ScoreTiler {
    Builder *builder;
    const Size *starts[TILING_AXES], *lengths[TILING_AXES];
    Map pieces;
} ScoreTiler;

/* Supplies a leaf's piece. Every leaf needs one before any other piece is built. */
void tiler_set_leaf(ScoreTiler *tiler, const Leaf *leaf, Value *piece);
void tiler_set(ScoreTiler *tiler, const Value *value, Tiling tiling, Value *piece);
Value *tiler_slice(const ScoreTiler *tiler, Value *whole, Tiling tiling);
Value *tiler_value(ScoreTiler *tiler, const Value *value, Tiling tiling);
Value *tiler_op(ScoreTiler *tiler, const Op *op, Tiling domain);
/* The type of a value's piece. */
Type tiler_type(const ScoreTiler *tiler, const Value *value, Tiling tiling);

/* The order of a leaf's axes in which a product reads it fastest. */
Axes leaf_layout(const Leaf *leaf);
/* The padded extent in which to store this many columns as a tensor's last axis. */
const Size *room_for_columns(const Size *count);

#endif
