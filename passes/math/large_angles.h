/* The reduction of angles that are too large for floats to reduce. */
#ifndef SLUICE_PASSES_MATH_LARGE_ANGLES_H
#define SLUICE_PASSES_MATH_LARGE_ANGLES_H

#include "passes/math/formula.h"

/* x = n pi/2 + r. */
typedef struct Reduction {
    LoopOp *quadrant; /* an integer as wide as x, whose low two bits are n's */
    LoopOp *r;
} Reduction;

/* An angle of up to 2 to this power is small. */
static inline int small_angle_bits(const LoopOp *x) {
    return is_double(x) ? 26 : 22;
}

/* Takes any scalar, but the result means something only if it is finite and not small. */
Reduction reduce_large_angle(LoopBuilder *builder, LoopOp *x);

#endif
