/* Does many instances of a computation at once, along a new first axis. */
#ifndef SLUICE_PASSES_RECURRENCE_BATCH_H
#define SLUICE_PASSES_RECURRENCE_BATCH_H

#include "ir/tensor/rewrite.h"

typedef struct Batcher {
    Rewriter *rewriter; /* gives the values that are the same for every instance */
    const Size *length;
    Map batches;
} Batcher;

bool can_batch(const Op *op);
void batch_set(Batcher *batcher, const Value *old, Value *batch);
/* Returns an old value's batch: all its instances, stacked. A value that has none is repeated. */
Value *batch_of(Batcher *batcher, Value *old);
/* Batches the operation if any of its operands has a batch, and otherwise rewrites it as usual. */
void batch_op(Batcher *batcher, const Op *op);
/* Batches the operation even if no operand differs from step to step. */
void batch_for_each_step(Batcher *batcher, const Op *op);
/* The batches of a block's results, given those of its arguments. */
Values batch_block(Batcher *batcher, const Block *block, Values arguments);

#endif
