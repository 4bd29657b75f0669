/* Masks, by what they compute: which diagonals of a value can be anything but a given filler. */
#ifndef SLUICE_PASSES_ANALYSIS_BAND_H
#define SLUICE_PASSES_ANALYSIS_BAND_H

#include "ir/tensor/index.h"
#include "passes/analysis/tiling.h"

/* lower <= column - row <= upper, where NULL is no bound. */
typedef struct Band {
    const Size *lower, *upper;
    bool is_empty;
} Band;

/* An element of an i64 value that is a sum of positions, sizes and small constants; else NULL. */
const Size *position_of(const Value *value, const Index *index);

/* Outside it, the value is the filler, or is further from zero than a float filler beyond 1. What a
 * mask hides is taken to be small next to such a filler. */
Band band_of_value(const Value *value, Tiling tiling, double filler);
/* Outside it, the terms of a reduction, contraction or threshold change nothing. */
Band band_of_sum(const Op *sum, Tiling domain);
Band band_around(Band first, Band second);

#endif
