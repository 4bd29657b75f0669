/* Splits a loop in three: what its matrices need, the matrices, and the rest. */
#ifndef SLUICE_PASSES_RECURRENCE_MATRIX_FISSION_H
#define SLUICE_PASSES_RECURRENCE_MATRIX_FISSION_H

#include "ir/tensor/rewrite.h"
#include "passes/recurrence/matrix/form.h"

/* Whether the matrices need another carry that depends on them. The loop can't be split then. */
bool feeds_back_through(Arena *arena, const Op *loop, const MatrixStep *step);
/* Rewrites the loop as three. The middle one is marked as chunked, and its carries have the axis of
 * their values last. */
void split_off_matrices(Rewriter *rewriter, const Op *loop, const MatrixStep *step);

#endif
