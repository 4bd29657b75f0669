/* Complex arithmetic and short Fourier transforms, as straight-line loop IR. */
#ifndef SLUICE_PASSES_CPU_LOWER_FOURIER_BUTTERFLY_H
#define SLUICE_PASSES_CPU_LOWER_FOURIER_BUTTERFLY_H

#include "ir/loop/build.h"

typedef struct Complex {
    LoopOp *re, *im;
} Complex;

Complex complex_add(LoopBuilder *builder, Complex left, Complex right);
Complex complex_subtract(LoopBuilder *builder, Complex left, Complex right);
Complex complex_multiply(LoopBuilder *builder, Complex left, Complex right);
/* Returns `value` * `factor` + `addend`. */
Complex complex_scale_and_add(LoopBuilder *builder, Complex value, double factor, Complex addend);

/* Replaces `radix` points, at most LARGEST_RADIX, by their transform. */
void emit_butterfly(LoopBuilder *builder, Complex *points, int radix);

#endif
