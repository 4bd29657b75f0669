/* Counts the active weights: those that one row of an entry's input uses, on average. */
#ifndef SLUICE_PASSES_WEIGHTS_ACTIVE_WEIGHTS_H
#define SLUICE_PASSES_WEIGHTS_ACTIVE_WEIGHTS_H

#include "ir/tensor/tensor.h"

/* Call this before the pack pass, which pads the weights. A gate counts as fully open if its share
 * isn't known, or depends on a dimension that has no binding. */
double active_weights(Module *module, const Function *function, const Bindings *bindings);

#endif
