/* Lets the passes look at the weights that the compiler was given. */
#ifndef SLUICE_COMPILER_KNOWN_WEIGHTS_H
#define SLUICE_COMPILER_KNOWN_WEIGHTS_H

#include "passes/pipeline.h"
#include "runtime/run/request.h"

/* Does nothing unless the weights are in memory, or in files that can be read twice. `sources` must
 * outlive the passes. */
void offer_weights(const WeightSources *sources, PassOptions *passes, Arena *arena);

#endif
