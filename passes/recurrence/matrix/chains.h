/* Regroups a chain of transitions, which `@` multiplies with each other before the state:
 *
 *     (I - outer(k, k)) @ diag(a) @ S      ->      (I - outer(k, k)) @ (diag(a) @ S)
 *
 * Their product is a full matrix, though each of them is only scales and outer products. */
#ifndef SLUICE_PASSES_RECURRENCE_MATRIX_CHAINS_H
#define SLUICE_PASSES_RECURRENCE_MATRIX_CHAINS_H

#include "ir/tensor/rewrite.h"
#include "passes/recurrence/matrix/form.h"

/* Rewrites the loop if such a chain is what its step's analysis stopped at, and returns whether it
 * did. */
bool regroup_transitions(Rewriter *rewriter, const Op *loop, const MatrixStep *step);

#endif
