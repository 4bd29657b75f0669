/* The one form of an overlap-add, which is the transpose of a window. */
#ifndef SLUICE_PASSES_NORMAL_OVERLAP_ADD_H
#define SLUICE_PASSES_NORMAL_OVERLAP_ADD_H

#include "passes/normal/lattice.h"

/* Frames lie along `axis`, and their taps, which are static, along the next axis. The two become
 * one of `length` positions, and tap k of frame i is added at first + i * hop + k * dilation. */
typedef struct Overlap {
    int axis;
    int64_t hop, dilation;
    const Size *first, *length;
} Overlap;

/* Follows each position with `factor` - 1 zeros. */
Value *build_stuffed(Builder *builder, Value *value, int axis, int64_t factor);
/* Returns NULL where a scatter does better. */
Value *build_overlap_add(Builder *builder, Value *frames, Overlap overlap);
/* The result of a scatter with these operands, if that is an overlap-add; otherwise NULL. */
Value *scatter_as_overlap_add(Builder *builder, const Attributes *scatter, Values operands);

#endif
