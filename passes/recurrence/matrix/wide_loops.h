/* The part of the heads pass that the grad pass calls. */
#ifndef SLUICE_PASSES_RECURRENCE_MATRIX_WIDE_LOOPS_H
#define SLUICE_PASSES_RECURRENCE_MATRIX_WIDE_LOOPS_H

#include "ir/target/target.h"
#include "ir/tensor/rewrite.h"

/* Rewrites the loop to run one instance at a time, and returns that instance's loop. If that
 * wouldn't gain, it changes nothing and returns NULL. */
const Op *split_wide_loop(Rewriter *rewriter, const Op *loop, const Target *target);

#endif
