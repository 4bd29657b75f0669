/* Checks for special values at run time, on which a pass can fall back from a fast form to an exact
 * one. See OP_ATTEMPT. */
#ifndef SLUICE_PASSES_ANALYSIS_ATTEMPT_H
#define SLUICE_PASSES_ANALYSIS_ATTEMPT_H

#include "ir/tensor/rewrite.h"

/* A bool that is true only if all the elements are finite. It is also false if their sum overflows.
 */
Value *build_are_finite(Builder *builder, Values values);

/* Rewrites an attempt as all of its first region, followed by an `if`. */
void inline_attempt(Rewriter *rewriter, const Op *op);
/* A rewrite rule that does the same, but moves what the check doesn't need into the `if`. A state
 * can then be overwritten, since the exact region will no longer need it. */
bool expand_attempt(Rewriter *rewriter, const Op *op);

#endif
