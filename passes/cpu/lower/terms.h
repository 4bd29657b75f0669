/* The loops over the terms of a register tile's sums. */
#ifndef SLUICE_PASSES_CPU_LOWER_TERMS_H
#define SLUICE_PASSES_CPU_LOWER_TERMS_H

#include "passes/lower/emitter.h"

/* One sum of a register tile. */
typedef struct Accumulator {
    Index index;
    const Size *count; /* the lanes in use, or NULL if all are */
    const Size *place; /* its offset from the patch's corner */
    int row;
} Accumulator;
typedef VECTOR(Accumulator) Accumulators;

/* A block of a sum, inside a loop for each axis that is cut. */
typedef struct Terms {
    Index first, end;
    VECTOR(Counter) loops;
} Terms;

/* Opens a loop over blocks for each summed axis that may be very long. */
Terms begin_terms(Emitter *emitter, const Shape *extents, bool may_cut);
/* These add one term, or all those of a block, to each of the variables `totals`. A sum that
 * `waits` for memory prefetches. */
void add_terms(Emitter *emitter, const Op *op, Accumulators sums, LoopOps totals,
               const Index *summed);
void add_all_terms(Emitter *emitter, const Op *op, Accumulators sums, LoopOps totals,
                   const Terms *block, bool waits);

/* words.c: the place of an index in row-major order, after `outer` whole shapes. */
const Size *flattened(const Size *outer, const Index *index, const Shape *shape);
/* words.c: sums an integer product over `extents`, and stores the totals from `corner` on. The
 * array holds floats, so totals that are integers are stored as their bits. */
void emit_integer_sums(Emitter *emitter, const Op *op, Accumulators sums, const Shape *extents,
                       LoopOp *corner);

#endif
