/* Numbers of about twice a float's precision, each the unevaluated sum of two floats. */
#ifndef SLUICE_PASSES_MATH_WIDE_H
#define SLUICE_PASSES_MATH_WIDE_H

#include "passes/math/formula.h"

typedef struct Wide {
    LoopOp *high, *low;
} Wide;

/* Adds without a rounding error. `large` must be zero, or at least as large as `small` in
 * magnitude. */
Wide exact_sum(LoopBuilder *builder, LoopOp *large, LoopOp *small);
/* Multiplies without a rounding error, unless something overflows or underflows. */
Wide exact_product(LoopBuilder *builder, LoopOp *left, LoopOp *right);
Wide wide_product(LoopBuilder *builder, Wide left, Wide right);
/* x - left * right, which is exact if the two nearly cancel. */
LoopOp *residual(LoopBuilder *builder, LoopOp *x, LoopOp *left, LoopOp *right);

#endif
