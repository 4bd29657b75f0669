/* Computes a piece of a sum over pairs of positions, from pieces of its leaves (analysis/axes.h).
 */
#ifndef SLUICE_PASSES_ATTENTION_CUTTER_H
#define SLUICE_PASSES_ATTENTION_CUTTER_H

#include "ir/tensor/rewrite.h"
#include "passes/analysis/axes.h"

typedef struct Cutter {
    Builder *builder;
    const Size *starts[CUT_COUNT], *lengths[CUT_COUNT];
    Map pieces;
} Cutter;

/* Every leaf needs this first. */
void cutter_set_leaf(Cutter *cutter, const Leaf *leaf, Value *piece);
void cutter_set(Cutter *cutter, const Value *value, Cut cut, Value *piece);
Value *cutter_slice(const Cutter *cutter, Value *whole, Cut cut);
Value *cutter_value(Cutter *cutter, const Value *value, Cut cut);
Value *cutter_op(Cutter *cutter, const Op *op, Cut domain);
/* Of the piece of a value. */
Type cutter_type(const Cutter *cutter, const Value *value, Cut cut);

/* The order of a leaf's axes in which a product reads it fastest. */
Axes leaf_layout(const Leaf *leaf);
/* Room for so many columns as the last axis. */
const Size *room_for_columns(const Size *count);

#endif
