/* How far results are from what they should be. */
#ifndef SLUICE_DRIVER_COMPARE_H
#define SLUICE_DRIVER_COMPARE_H

#include "runtime/files/tensor.h"

typedef struct Difference {
    /* The largest |got - wanted| / (|wanted| + the tensor's mean magnitude), so that an element
     * that is near zero by cancellation isn't held to more than its neighbours. Infinite for
     * unequal integers, and for a NaN or an infinity on one side only. */
    double relative;
    double absolute; /* the largest |got - wanted| */

    /* Where `relative` was found; `tensor` is NULL if nothing differs. */
    const HostTensor *tensor;
    int64_t index;
    double got, wanted;
} Difference;

/* Compares `count` pairs of tensors, of the types that models compute with and of equal shapes. */
Difference compare_tensors(const HostTensor *got, const HostTensor *wanted, int count);
/* Compares gradients likewise, with no tensor's mean magnitude taken as less than a tenth of their
 * average: a whole gradient may be zero by cancellation, as that of a bias under a softmax is. */
Difference compare_gradients(const HostTensor *got, const HostTensor *wanted, int count);
/* Names the element that differs most, as in "y[0, 3]". */
const char *difference_place(Arena *arena, const Difference *difference);

#endif
