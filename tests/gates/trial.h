/* Runs a model's entry `forward` in the interpreter, as written and after the graph passes. */
#ifndef SLUICE_TESTS_GATES_TRIAL_H
#define SLUICE_TESTS_GATES_TRIAL_H

#include "ir/interpret/interpret.h"

/* Weights and float inputs are drawn from their names and the seed. A parameter whose name starts
 * with `closed` is zero at about half of its positions. */
typedef struct Trial {
    const char *text;
    int64_t sizes[2]; /* of its dimensions, in order */
    uint64_t seed;
    bool differentiates;
    const double *given; /* the elements of the last argument, in place of random ones */
} Trial;

typedef struct Outcome {
    const Module *module;
    const Array *results;
    int result_count;
    WorkCounts counts;
} Outcome;

Outcome run_dense(Arena *arena, Trial trial);
/* Fails the test unless the results are those of the dense form, where that has no NaN. */
Outcome run_sparse(Arena *arena, Trial trial);
/* The same without the comparison. */
Outcome run_passes(Arena *arena, Trial trial);

#endif
