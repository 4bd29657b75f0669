/* Takes a loop apart into independent instances, such as one for each sequence and head.
 *
 *     recur k_t[B, H, K] in k from S[B, H, K, V] {         parallel over B, H {
 *       ...                                         ->       recur k_t[K] from S[K, V] { ... }
 *     }                                                    }
 *
 * An instance's state then stays in the cache through all its steps, whatever the batch. */
#ifndef SLUICE_PASSES_RECURRENCE_MATRIX_HEADS_H
#define SLUICE_PASSES_RECURRENCE_MATRIX_HEADS_H

#include "ir/tensor/rewrite.h"

/* A loop's instances. The step uses nothing from outside: its arguments are the carries, the
 * sequences and then the invariants. Each input starts with the axes that number the instances. */
typedef struct Heads {
    const Block *step;
    int carry_count, sequence_count;
    Values inputs;
    Shape instances;
    Axes *places; /* for each of the loop's results, where it has each of those axes */
} Heads;

/* The loop as a single instance. */
Heads heads_of_loop(Rewriter *rewriter, const Op *loop);
/* Splits along an axis of the step's first carry. It returns false, and changes nothing, if the
 * step mixes the positions of that axis. */
bool heads_split(Builder *builder, Heads *heads, int axis);

/* Builds one instance as a loop over its steps, with these attributes. */
Values heads_build_steps(Builder *builder, const Heads *heads, Attributes loop, Values inputs);
/* Builds one instance from its inputs, and returns the results that its loop would have. */
typedef Values HeadBuilder(Builder *builder, Values inputs, const void *context);
/* Builds the parallel loops, and returns what stands for the old loop's results. */
Values heads_build(Builder *builder, const Heads *heads, HeadBuilder *build, const void *context);

#endif
