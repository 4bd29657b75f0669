/* The formulas behind passes/math/elementary.h. Each builds its body in place. */
#ifndef SLUICE_PASSES_MATH_FUNCTIONS_H
#define SLUICE_PASSES_MATH_FUNCTIONS_H

#include "passes/math/formula.h"

/* ln 2 in one format. Each error is what the number before it leaves out. */
typedef struct Ln2 {
    double rounded, error;
    double cut, cut_error; /* so short that its product with an exponent is exact */
} Ln2;

/* exponential.c */
const Ln2 *ln2_like(const LoopOp *x);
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
