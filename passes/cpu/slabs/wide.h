/* Finds the work on wide values: those that are far larger than what they are made from and what is
 * made from them, as every step's state is in a state-space layer. */
#ifndef SLUICE_PASSES_CPU_SLABS_WIDE_H
#define SLUICE_PASSES_CPU_SLABS_WIDE_H

#include "ir/tensor/tensor.h"

/* The cache lines of a slab's last axis, which are as wide as a register tile. */
enum { SLAB_LINES = 4 };

typedef VECTOR(const Op *) Members;

/* The operations that lead from narrow values, through wide ones, to narrow ones again. A wide
 * value that is needed again after other work, as a gradient needs it, belongs to a second cone
 * too. */
typedef struct Cone {
    Members members;
    Values exits;
    /* The wide value whose axes are cut, or NULL: the output of a loop, or else a product over
     * pairs of positions. */
    const Value *anchor;
    int whole; /* the anchor's axis that stays whole, which is a loop's time */
    /* A loop's outputs would be stored, in a block that has a loop that runs backwards. */
    bool needs_all_time;
} Cone;

typedef struct Cones {
    Map wide;    /* a set of values */
    Map by_exit; /* each value's cone */
    VECTOR(Cone *) all;
} Cones;

/* Searches the block and its regions. No cone has a wide value that is needed whole elsewhere. */
Cones cones_find(Arena *arena, const Block *block);

/* Whether the operation is a loop that steps each element of its carries by itself. */
bool is_elementwise_loop(const Op *op);
/* The elements of a tensor in a large call. */
double many_elements(const Value *value);

#endif
