/* A hash of a model's weights, which ties a stream's state to them. It is worked out once, when the
 * weights are packed, so a push only reads it. */
#ifndef SLUICE_PASSES_LOWER_FINGERPRINT_H
#define SLUICE_PASSES_LOWER_FINGERPRINT_H

#include "passes/lower/lowering.h"

/* Hashes one tensor for each row of the interface's parameter table. Embedded weights are hashed
 * this way. */
int64_t weights_fingerprint(const Interface *interface, const void *const *tensors);
/* Emits code that computes the same hash, for the function that packs the weights. */
LoopOp *emit_weights_fingerprint(Lowering *lowering, LoopBuilder *builder, LoopOp *tensors);

#endif
