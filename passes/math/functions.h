/* The formulas behind passes/math/elementary.h. Each builds its body in place. */
#ifndef SLUICE_PASSES_MATH_FUNCTIONS_H
#define SLUICE_PASSES_MATH_FUNCTIONS_H

#include "passes/math/formula.h"

/* ln 2, rounded to f32, and what that leaves out. */
#define LN2 0x1.62e43p-1
#define LN2_ERROR (-0x1.05c61p-29)
/* ln 2, cut to 16 bits so that its product with an exponent is exact, and what that leaves out. */
#define LN2_SHORT 0x1.62e4p-1
#define LN2_SHORT_ERROR 0x1.7f7d1cp-20

/* exponential.c */
LoopOp *elementary_exp(LoopBuilder *builder, LoopOp *x);
/* exp(x + tiny), where `tiny` is what rounding took from x. */
LoopOp *elementary_exp_of_sum(LoopBuilder *builder, LoopOp *x, LoopOp *tiny);
LoopOp *elementary_expm1(LoopBuilder *builder, LoopOp *x);
LoopOp *elementary_sigmoid(LoopBuilder *builder, LoopOp *x);
LoopOp *elementary_tanh(LoopBuilder *builder, LoopOp *x);
LoopOp *elementary_erf(LoopBuilder *builder, LoopOp *x);

/* logarithm.c */
LoopOp *elementary_log(LoopBuilder *builder, LoopOp *x);
LoopOp *elementary_log1p(LoopBuilder *builder, LoopOp *x);
LoopOp *elementary_power(LoopBuilder *builder, LoopOp *x, LoopOp *y);

/* trigonometric.c */
LoopOp *elementary_sin(LoopBuilder *builder, LoopOp *x);
LoopOp *elementary_cos(LoopBuilder *builder, LoopOp *x);

/* modulo.c */
LoopOp *elementary_modulo(LoopBuilder *builder, LoopOp *x, LoopOp *y);

#endif
