/* A contraction seen as a product of two matrices. */
#ifndef SLUICE_PASSES_CPU_MATRIX_H
#define SLUICE_PASSES_CPU_MATRIX_H

#include "ir/tensor/rewrite.h"

/* [m, k] times [k, n]. */
typedef struct MatrixProduct {
    const Op *op;
    const Size *m, *k, *n;
    Axes own[2], summed[2]; /* each operand's kept axes, and its summed axes */
} MatrixProduct;

/* Returns false unless the operation is a contraction of floats that skips no zeros and has no
 * batch axis, which both operands and the result would share. */
bool as_matrix_product(Module *module, const Op *op, MatrixProduct *product);
/* Returns a rewritten operand viewed as a matrix, whose summed axis is the first or else the
 * second. */
Value *build_matrix(Rewriter *rewriter, const MatrixProduct *product, int side, bool sum_first);
/* Returns the [m, n] result viewed in the contraction's own shape. */
Value *build_from_matrix(Builder *builder, const MatrixProduct *product, Value *matrix);

#endif
