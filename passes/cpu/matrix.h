/* A contraction seen as a product of two matrices. */
#ifndef SLUICE_PASSES_CPU_MATRIX_H
#define SLUICE_PASSES_CPU_MATRIX_H

#include "ir/tensor/rewrite.h"

/* [m, k] times [k, n]. */
typedef struct MatrixProduct {
    const Op *op;
    const Size *m, *k, *n;
    Axes own[2], summed[2]; /* each operand's axes */
} MatrixProduct;

/* False unless it is a contraction of floats, with no axis that both operands and the result share.
 */
bool as_matrix_product(Module *module, const Op *op, MatrixProduct *product);
/* A view of an operand, rewritten, with the sum as its first axis or else as its second. */
Value *build_matrix(Rewriter *rewriter, const MatrixProduct *product, int side, bool sum_first);
/* A view of the [m, n] result with the contraction's own axes. */
Value *build_from_matrix(Builder *builder, const MatrixProduct *product, Value *matrix);

#endif
