/* The part of the hoist pass that the grad pass calls. */
#ifndef SLUICE_PASSES_RECURRENCE_HOIST_H
#define SLUICE_PASSES_RECURRENCE_HOIST_H

#include "ir/tensor/rewrite.h"

/* Hoists what it can out of a recur that is about to be differentiated. It declines if the step
 * would be left with a choice between values, whose exact zeros the hoisted work would lose.
 * `rebuilt` gets the loop that is left, or NULL. */
bool hoist_for_gradient(Rewriter *rewriter, const Op *loop, const Op **rebuilt);

#endif
