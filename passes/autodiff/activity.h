/* Activity analysis: finds the values that need a cotangent. */
#ifndef SLUICE_PASSES_AUTODIFF_ACTIVITY_H
#define SLUICE_PASSES_AUTODIFF_ACTIVITY_H

#include "ir/tensor/tensor.h"

/* The set of floats, in the block and its regions, that lie on a differentiable path from one of
 * its arguments to one of `outputs`. */
Map active_values(Arena *arena, const Block *block, Values outputs);

#endif
