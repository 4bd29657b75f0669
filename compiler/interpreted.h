/* The engine that runs a module on the float64 interpreter. A stream's state stays in float64. */
#ifndef SLUICE_COMPILER_INTERPRETED_H
#define SLUICE_COMPILER_INTERPRETED_H

#include "compiler/describe.h"
#include "ir/interpret/interpret.h"
#include "runtime/run/runner.h"

/* Set the first four fields and zero the rest. */
typedef struct Interpreted {
    const Module *module;
    Parameters table; /* what `load_weights` is given */
    InterpretOptions options;
    /* Prepares the weights in float32, as compiled code does. In float64, a weight that lies half
     * way between two of its quantised levels could go to the other one. */
    bool rounds_weights;

    Array *parameters; /* by position in the module's table, the prepared ones included */
    const ModelEntry *entry;
    Array *state;
    int state_count;
    int64_t position, capacity;
} Interpreted;

Engine interpreted_engine(Interpreted *interpreted);
void interpreted_release(Interpreted *interpreted);

#endif
