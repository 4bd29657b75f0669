/* Follows one axis through a cone, and builds the cone's work for a range of that axis. */
#ifndef SLUICE_PASSES_CPU_SLABS_CUT_H
#define SLUICE_PASSES_CPU_SLABS_CUT_H

#include "ir/tensor/rewrite.h"
#include "passes/cpu/slabs/wide.h"

typedef struct Cut {
    Map members;   /* a set of operations */
    Map iterators; /* for each member, the iterator of its domain that is cut */
} Cut;

/* Starts from an axis of the cone's anchor. It fails unless every member works on the axis's
 * positions separately, and only the exits sum over them. */
bool cut_find(Arena *arena, const Cone *cone, int axis, Cut *cut);
/* The cut axis of a member's result, or AXIS_ABSENT if it has summed that away. */
int cut_axis(const Cut *cut, const Value *value);
/* Builds the cone for these positions. `outer` has the values that the members read. */
Cone build_cut(Rewriter *outer, const Cone *cone, const Cut *cut, const Size *start,
               const Size *length);

#endif
