/* The part of the chunks pass that the grad pass calls. */
#ifndef SLUICE_PASSES_RECURRENCE_MATRIX_CHUNKS_H
#define SLUICE_PASSES_RECURRENCE_MATRIX_CHUNKS_H

#include "ir/target/target.h"
#include "ir/tensor/build.h"

/* Chunks the marked loops of a block that is about to be differentiated once. The result has
 * attempts, custom gradients and inner gradients. */
Block *chunk_for_gradient(Builder *builder, const Function *function, Block *block,
                          const Target *target);

#endif
