/* Finds banded masks, such as causal and sliding-window ones, from what they compute. A value's
 * band is the range of diagonals outside which it holds a given filler, such as 0 or -inf. */
#ifndef SLUICE_PASSES_ANALYSIS_BAND_H
#define SLUICE_PASSES_ANALYSIS_BAND_H

#include "ir/tensor/index.h"
#include "passes/analysis/tiling.h"

/* The elements with lower <= column - row <= upper. A NULL bound is no bound. */
typedef struct Band {
    const Size *lower, *upper;
    bool is_empty;
} Band;

/* An element of an i64 value as a size, if it is a sum of positions, sizes and small constants.
 * Otherwise NULL. */
const Size *position_of(const Value *value, const Index *index);

/* The band outside which the value equals the filler. A float filler of magnitude above 1 also
 * stands for every number further from zero, and masked scores are assumed to be small next to
 * it. */
Band band_of_value(const Value *value, Tiling tiling, double filler);
/* The band outside which the terms of a reduction, contraction or threshold don't affect its
 * result. */
Band band_of_sum(const Op *sum, Tiling domain);
/* The narrowest band that contains both. */
Band band_around(Band first, Band second);

#endif
