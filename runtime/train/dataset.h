/* Examples from files. A file's first axis counts positions. An example starts at some position,
 * and each argument takes `length` positions from `offset` after it. So the rows of a table are
 * windows of length 1. With sequences, a position is the number of one. */
#ifndef SLUICE_RUNTIME_TRAIN_DATASET_H
#define SLUICE_RUNTIME_TRAIN_DATASET_H

#include "runtime/train/sequences.h"

/* Where one column's values come from. */
typedef struct Window {
    HostTensor tensor;      /* of the column's type, or bytes that are widened as they are taken */
    int64_t offset, length; /* the length is 0 for a column that the sequences fill */
} Window;

typedef struct Dataset {
    const Window *windows; /* in the order of the columns */
    int64_t begin, end;    /* the positions that examples may cover */
    int64_t span;          /* how many one example covers */
    int64_t stride;        /* between examples that don't overlap */
    Sequences *sequences;  /* or NULL */
} Dataset;

/* Matches the files to the batch's columns, and allocates those. `offsets` are NAME=N. */
bool dataset_create(Dataset *dataset, Batch *batch, TensorStore *store, DataFiles *files,
                    Strings offsets, Error *error);
/* How many examples fit, when they start `stride` positions apart. */
int64_t dataset_count(const Dataset *dataset, int64_t stride);
/* Copies the example that starts at `position` into a row of the batch, but for its sequences. */
void dataset_take(const Dataset *dataset, int64_t position, const Batch *batch, int64_t row);

#endif
