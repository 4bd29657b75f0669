/* exp, log, tanh and their like, as inline functions of the loop IR that need no libm.
 *
 * Each is written once, for f32 and f64, for scalars and vectors, and for targets with
 * and without fused multiply-add. docs/numerics.md gives the measured errors.
 *
 * Every polynomial is a minimax fit, which minimises its largest contribution to the
 * function's relative error at 400 Chebyshev points of the stated range. The coefficients were
 * rounded one at a time, lowest first, and those that remained were fitted again. */
#ifndef SLUICE_PASSES_MATH_ELEMENTARY_H
#define SLUICE_PASSES_MATH_ELEMENTARY_H

#include "ir/loop/build.h"

/* Calls the function for `op` on float operands, and adds it to the module on first use. `op` is
 * one of exp, expm1, log, log1p, tanh, sigmoid, erf, sin, cos, power and modulo. */
LoopOp *call_elementary(LoopBuilder *builder, ScalarOp op, LoopOp *const *operands);

#endif
