/* A contraction seen as a product of two matrices, or of two stacks of them. */
#ifndef SLUICE_PASSES_ANALYSIS_MATRIX_PRODUCT_H
#define SLUICE_PASSES_ANALYSIS_MATRIX_PRODUCT_H

#include "ir/tensor/rewrite.h"

/* [m, k] times [k, n]. */
typedef struct MatrixProduct {
    const Op *op;
    const Size *m, *k, *n;
    Axes batch[2];          /* the axes that both operands share with the result */
    Axes own[2], summed[2]; /* each operand's other kept axes, and its summed axes */
} MatrixProduct;

/* Returns false unless the operation is a contraction of floats that skips no zeros. */
bool as_matrix_product(Module *module, const Op *op, MatrixProduct *product);
/* Returns a rewritten operand viewed as its batch axes and then a matrix, whose summed axis is the
 * first or else the second. */
Value *build_matrix(Rewriter *rewriter, const MatrixProduct *product, int side, bool sum_first);
/* The batch axes, followed by these two. */
Shape matrix_shape(const MatrixProduct *product, const Size *rows, const Size *columns);
/* Returns the [batch axes, m, n] result viewed in the contraction's own shape. */
Value *build_from_matrix(Builder *builder, const MatrixProduct *product, Value *matrix);

#endif
