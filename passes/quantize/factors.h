/* A product's two factors, arranged so that their integers can be packed into words.
 *
 * Words run along one summed axis, the channels. A convolution also sums over taps, which are
 * windows on its input. That input is packed once, beneath its windows and its padding, and the
 * same windows are then taken of the words. */
#ifndef SLUICE_PASSES_QUANTIZE_FACTORS_H
#define SLUICE_PASSES_QUANTIZE_FACTORS_H

#include "passes/quantize/views.h"

typedef struct Factors {
    Value *input;  /* the left factor beneath its windows, with the channels last */
    Value *matrix; /* the right factor, with the channels and then the columns last */
    /* Their labels, in that order. The left's are those that it has through its windows, and the
     * result's end with the columns. */
    Axes left, right, result;
    Axes wanted;              /* the result's labels as the product has them */
    VECTOR(const Op *) views; /* from the left factor down to the input */
    int input_axis;           /* where those expect the channels */
} Factors;

/* `operands` stand for the product's own, of which `side` becomes the right. Returns why they can't
 * be arranged, or NULL. */
const char *arrange_factors(Builder *builder, const Op *product, Values operands, int side,
                            Factors *factors);

static inline int64_t channel_count(const Factors *factors) {
    return size_value(value_extent(factors->input, value_rank(factors->input) - 1));
}

/* Appends channels of zeros to both factors, up to this many. */
void pad_channels(Builder *builder, Factors *factors, int64_t count);
/* Takes the windows of a value that is shaped like the input but for its last extent. Its padding
 * is the scalar `fill`, or zero if that is NULL. */
Value *through_windows(Builder *builder, const Factors *factors, Value *value, Value *fill);
/* Puts the axes of a value that has the labels `result` in the product's order. */
Value *in_wanted_order(Builder *builder, const Factors *factors, Value *value);

#endif
