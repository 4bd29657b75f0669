/* How many weights one row of an entry's input meets, on average. */
#ifndef SLUICE_PASSES_WEIGHTS_ACTIVE_WEIGHTS_H
#define SLUICE_PASSES_WEIGHTS_ACTIVE_WEIGHTS_H

#include "ir/tensor/tensor.h"

/* Before `pack`, which pads them. A gate counts as open if its share isn't known, or depends on a
 * dimension that has no binding. */
double active_weights(Module *module, const Function *function, const Bindings *bindings);

#endif
