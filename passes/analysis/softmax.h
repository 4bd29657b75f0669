/* Recognises softmaxes, and builds the online softmax. Its sums of exponentials are shifted by
 * their greatest exponent. That shift is a common factor, so a sum can be accumulated together with
 * a running maximum, and be rescaled whenever the maximum grows. */
#ifndef SLUICE_PASSES_ANALYSIS_SOFTMAX_H
#define SLUICE_PASSES_ANALYSIS_SOFTMAX_H

#include "ir/tensor/build.h"

/* The unnormalised weights of a softmax: exp(scores - max(scores along `axis`)). */
typedef struct Softmax {
    Value *weights, *scores;
    const Op *maximum;
    int axis;
    bool is_stopped; /* the maximum is a constant under differentiation */
} Softmax;

/* If the value is a reduction along one axis, broadcast back along that axis, returns the
 * reduction, and otherwise NULL. Sets `is_stopped` if a stop_gradient lies between the two. */
const Op *spread_reduction(const Value *value, bool *is_stopped);
bool as_softmax(Value *weights, Softmax *softmax);
/* Which operand of the sum is a softmax's weights, summed along the softmax's axis; or -1. */
int softmax_side(const Op *sum, Softmax *softmax);

/* Broadcasts `rows`, which has one number for each row of the sum's operand `side`, to the shape of
 * the sum's result. */
Value *spread_over_sum(Builder *builder, const Op *sum, int side, Value *rows, Shape shape);
/* exp(x - maximum), but 0 while both are minus infinity. */
Value *build_shifted_exponential(Builder *builder, Value *x, Value *maximum);
Value *build_weights(Builder *builder, const Softmax *softmax, Value *scores, Value *maximum);
/* Rescales a running total of the sum, after the maximum has grown from `before` to `after`. */
Value *build_rescaled(Builder *builder, const Op *sum, Value *total, Value *before, Value *after);

#endif
