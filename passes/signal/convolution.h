/* A product with a sliding window, and ways to compute it from spectra. */
#ifndef SLUICE_PASSES_SIGNAL_CONVOLUTION_H
#define SLUICE_PASSES_SIGNAL_CONVOLUTION_H

#include "ir/target/target.h"
#include "passes/signal/signal.h"

/* A tensor with a contraction's label on each axis. */
typedef struct Labelled {
    Value *value;
    Axes labels;
} Labelled;

/* The product of `other` with signal[position + tap]. In a convolution `other` is a filter, and the
 * taps are summed. In a correlation, as a filter's gradient is, the positions are summed instead.
 */
typedef struct Convolution {
    Labelled signal, other; /* the signal's time axis has the label of the positions */
    Axes result;
    int position, tap;
    const Size *positions;
    int64_t taps;
    int64_t zeros; /* how many come before the signal; fewer than the taps */
} Convolution;

static inline bool is_correlation(const Convolution *convolution) {
    return axes_find(&convolution->result, convolution->tap) >= 0;
}

/* The lengths of the blocks that are transformed, from the longest down. */
enum { MOST_LEVELS = 4 };
typedef struct Partition {
    int64_t blocks[MOST_LEVELS];
    int count; /* 0 if the product is best computed as it is written */
    double cost;
} Partition;

/* partition.c */
Partition choose_partition(const Convolution *convolution, const Target *target);

/* spectral.c */
Value *build_direct_convolution(Builder *builder, const Convolution *convolution);
Value *build_spectral_convolution(Builder *builder, const Convolution *convolution,
                                  const Partition *partition);

#endif
