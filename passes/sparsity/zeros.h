/* Which slices of each value are zero, or unused, given that some slices of the gates are zero.
 * Unlike masks.h, this knows the positions themselves, and so follows them through any reshape. */
#ifndef SLUICE_PASSES_SPARSITY_ZEROS_H
#define SLUICE_PASSES_SPARSITY_ZEROS_H

#include "passes/analysis/axes.h"
#include "passes/analysis/weights.h"

/* Some slices of a tensor, or of an operation's domain: a flag for each position of an axis, or
 * NULL for none of them. A zeroed set is empty. */
typedef struct Slices {
    const bool *along[MOST_ITERATORS];
    bool is_everything;
} Slices;

typedef struct Zeros {
    Arena *arena;
    const WeightValues *weights;
    Map zero, unused; /* Slices by value; the caller puts the gates' into `zero` */
    Map skipped;      /* Slices of each operation's domain */
} Zeros;

void zeros_find(Zeros *zeros, const Block *block);
/* The slices of its domain in which the operation need not be computed. Nothing is skipped in work
 * on the weights alone. */
Slices skipped_in(const Zeros *zeros, const Op *op);
/* The slices of an operand that the rest of the operation doesn't read. */
Slices unread_by(const Zeros *zeros, const Op *op, int operand);
bool slices_are_empty(const Slices *slices);
int64_t count_flags(const bool *flags, int64_t length);

#endif
