/* Loops whose state is far larger than what a step takes and gives, as a matrix is beside the
 * vectors that write and read it. Such a state must never be kept for every step. */
#ifndef SLUICE_PASSES_ANALYSIS_WIDE_STATE_H
#define SLUICE_PASSES_ANALYSIS_WIDE_STATE_H

#include "ir/tensor/uses.h"

double estimate_elements(const Value *value);
/* Of a recur's state, or 0 if that isn't wide. */
double wide_state_elements(const Op *loop);
/* The one sum that reads a loop's outputs, if nothing else does but by way of it; or NULL. */
const Op *only_reading_sum(const Uses *uses, const Op *loop);

#endif
