/* Bounds on a value's elements, from the operations that produce it. */
#ifndef SLUICE_PASSES_ANALYSIS_INTERVAL_H
#define SLUICE_PASSES_ANALYSIS_INTERVAL_H

#include "ir/tensor/tensor.h"

typedef struct Interval {
    double least, most;
} Interval;

/* The interval contains every element that isn't NaN, up to rounding. */
Interval interval_of(const Value *value);
bool may_be_zero(const Value *value);

#endif
