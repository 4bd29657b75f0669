/* Finds the gates that are known at compile time, and where they are zero. */
#ifndef SLUICE_PASSES_SPARSITY_CLOSED_GATES_H
#define SLUICE_PASSES_SPARSITY_CLOSED_GATES_H

#include "passes/pipeline.h"
#include "passes/sparsity/zeros.h"

typedef struct ClosedGates {
    Map *by_function; /* for each of the module's: the zero Slices of its gates, by value */
    Block *check;     /* fails on weights that open any of them; NULL if no weights can */
} ClosedGates;

ClosedGates closed_gates_find(Module *module, const PassOptions *options);

#endif
