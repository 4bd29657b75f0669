/* Finds the gates that are known at compile time, and where they are zero. */
#ifndef SLUICE_PASSES_SPARSITY_CLOSED_GATES_H
#define SLUICE_PASSES_SPARSITY_CLOSED_GATES_H

#include "passes/pipeline.h"
#include "passes/sparsity/zeros.h"

typedef struct ClosedGates {
    Map *by_function; /* for each function, a map from its gates to their zero Slices */
    Block *check;     /* fails if the weights open a closed gate; NULL if none can */
} ClosedGates;

ClosedGates closed_gates_find(Module *module, const PassOptions *options);

#endif
