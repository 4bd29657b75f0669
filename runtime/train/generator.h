/* Examples from the model's entry `sample`. It is called for one at a time, each with a key of its
 * own, so that an example doesn't depend on the size of the batch or on the number of ranks. */
#ifndef SLUICE_RUNTIME_TRAIN_GENERATOR_H
#define SLUICE_RUNTIME_TRAIN_GENERATOR_H

#include "runtime/train/call.h"
#include "runtime/train/order.h"

typedef struct Generator {
    BoundCall call;
    int64_t *dimensions;
    int *results;     /* the one that each column takes */
    int64_t per_call; /* 1, unless the entry can't make so few */
} Generator;

/* Matches the entry's results to the batch's columns, and allocates those. */
bool generator_create(Generator *generator, Batch *batch, Machine *machine, const ModelEntry *entry,
                      Strings assignments, Error *error);
/* Follows a change of its dimensions and of the batch's. */
bool generator_reshape(Generator *generator, const Batch *batch, TensorStore *store, Error *error);
/* Fills the batch's first rows with the `count` examples from the number `first` on. */
bool generator_fill(Generator *generator, const Batch *batch, Machine *machine, int64_t seed,
                    Purpose purpose, int64_t first, int64_t count, Error *error);

#endif
