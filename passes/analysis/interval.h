/* Bounds on a value's elements, from the operations that produce it. */
#ifndef SLUICE_PASSES_ANALYSIS_INTERVAL_H
#define SLUICE_PASSES_ANALYSIS_INTERVAL_H

#include "ir/tensor/tensor.h"

typedef struct Interval {
    double least, most;
} Interval;

/* Holds, up to rounding, for every element that isn't NaN. */
Interval interval_of(const Value *value);
bool may_be_zero(const Value *value);

#endif
