/* Finds loops with a wide state: one far larger than a step's inputs and outputs, such as the
 * matrix of linear attention. A wide state must never be stored for every step. */
#ifndef SLUICE_PASSES_ANALYSIS_WIDE_STATE_H
#define SLUICE_PASSES_ANALYSIS_WIDE_STATE_H

#include "ir/target/cost.h"
#include "ir/tensor/uses.h"

/* Whether so many elements count as wide beside those others. */
bool is_far_wider(double elements, double others);
/* The estimated number of elements in a loop's state, or 0 if the state isn't wide. */
double wide_state_elements(const Op *loop);
/* The one sum through which all of a loop's outputs are read, or NULL if there is no such sum. */
const Op *only_reading_sum(const Uses *uses, const Op *loop);

#endif
