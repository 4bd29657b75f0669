/* Reproducible random tensors. */
#ifndef SLUICE_RUNTIME_RUN_RANDOM_H
#define SLUICE_RUNTIME_RUN_RANDOM_H

#include "runtime/run/model.h"

/* The next number of SplitMix64. */
uint64_t random_bits(uint64_t *state);

/* Gives a tensor of a type that models compute with its data. The values depend on the seed and the
 * tensor's name, and not on what else is drawn. Integers are rounded down; a bool is whether that
 * isn't zero. `shape` holds the value, the two ends, or the mean and the deviation. */
bool tensor_draw(TensorStore *store, HostTensor *tensor, Distribution distribution,
                 const double shape[2], int64_t seed, Error *error);
/* Gives a parameter's tensor its initial values, which depend on the seed in the same way. */
bool tensor_initialise(TensorStore *store, HostTensor *tensor, const ModelParameter *parameter,
                       int64_t seed, Error *error);

#endif
