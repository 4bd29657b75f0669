/* The gradients of a step: summed over its batches and ranks, in one block of memory. */
#ifndef SLUICE_RUNTIME_TRAIN_GRADIENTS_H
#define SLUICE_RUNTIME_TRAIN_GRADIENTS_H

#include "runtime/train/state.h"

/* Each variable's `next` is in `latest`, and its `now` in `total`. */
typedef struct Gradients {
    VECTOR(Variable *) variables;
    Map by_name;           /* "grad.NAME" */
    float *latest, *total; /* one block, unless batches are accumulated */
    size_t count;
} Gradients;

/* For the results of `entry` that are gradients. */
bool gradients_create(Gradients *gradients, TensorStore *store, const ModelEntry *entry,
                      bool accumulates, Error *error);
/* Takes the latest batch's into the total. */
void gradients_add(Gradients *gradients, bool is_first);
/* Turns the total of each rank's `batches` into the mean of them all. */
void gradients_average(Gradients *gradients, const Team *team, int64_t batches);
/* The first whose total has a NaN or an infinity, or NULL. */
const Variable *gradients_find_broken(const Gradients *gradients);

#endif
