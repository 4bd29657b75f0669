/* The gradient of a convolution's signal, as another convolution. */
#ifndef SLUICE_PASSES_AUTODIFF_CONVOLUTIONS_H
#define SLUICE_PASSES_AUTODIFF_CONVOLUTIONS_H

#include "passes/normal/overlap_add.h"

/* Returns the overlap-add of the frames, if they are a product that is cheaper as a convolution.
 * Otherwise it returns NULL. The overlap must start at zero, and have room for every frame. */
Value *convolve_backwards(Builder *builder, Value *frames, Overlap overlap);

#endif
