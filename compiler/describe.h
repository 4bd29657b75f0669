/* The plain description (runtime/run/model.h) of a module. It is made in two steps, since passes
 * may drop the whole-sequence form that gives an entry's signature. */
#ifndef SLUICE_COMPILER_DESCRIBE_H
#define SLUICE_COMPILER_DESCRIBE_H

#include "ir/tensor/tensor.h"
#include "runtime/run/model.h"

typedef VECTOR(const Parameter *) Parameters;

/* Is called before the passes, and describes signatures, dimensions, requirements and settings. */
Model *describe_entries(const Module *module);
/* Is called after the passes, and adds each entry's calls, the weights and their config. */
void describe_calls(Model *model, const Module *module, Parameters parameters);

/* The parameters that come from checkpoints and that some function reads, in the order of their
 * declaration. */
Parameters parameters_read(const Module *module);

Role call_role(CallKind kind);

#endif
