/* Sums of exponentials that are shifted by their greatest exponent. The shift is a common factor,
 * so such a sum can go along with a running maximum, and be rescaled whenever that grows. */
#ifndef SLUICE_PASSES_ANALYSIS_SOFTMAX_H
#define SLUICE_PASSES_ANALYSIS_SOFTMAX_H

#include "ir/tensor/build.h"

/* weights = exp(scores - the greatest of them along `axis`) */
typedef struct Softmax {
    Value *weights, *scores;
    const Op *maximum;
    int axis;
    bool is_stopped; /* the maximum is a constant under differentiation */
} Softmax;

/* The reduction along one axis whose result the value repeats along that axis again, or NULL. */
const Op *spread_reduction(const Value *value, bool *is_stopped);
bool as_softmax(Value *weights, Softmax *softmax);
/* Which operand of a sum along that axis is such weights, or -1. */
int softmax_side(const Op *sum, Softmax *softmax);

/* One number for each of the sums over `side`'s one summed axis, repeated to the result's shape. */
Value *spread_over_sum(Builder *builder, const Op *sum, int side, Value *rows, Shape shape);
/* exp(x - maximum), but 0 while both are minus infinity. */
Value *build_shifted_exponential(Builder *builder, Value *x, Value *maximum);
Value *build_weights(Builder *builder, const Softmax *softmax, Value *scores, Value *maximum);
/* The total so far, once the maximum has gone from `before` to `after`. */
Value *build_rescaled(Builder *builder, const Op *sum, Value *total, Value *before, Value *after);

#endif
