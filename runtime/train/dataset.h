/* Examples from files. A file's first axis counts positions. An example starts at some position,
 * and each argument takes `length` positions from `offset` after it. So the rows of a table are
 * windows of length 1. */
#ifndef SLUICE_RUNTIME_TRAIN_DATASET_H
#define SLUICE_RUNTIME_TRAIN_DATASET_H

#include "runtime/run/sample_rate.h"
#include "runtime/train/batch.h"

typedef struct DataFile {
    const char *argument; /* the one that it was given for, or NULL */
    TensorFile file;
    bool is_used; /* by some dataset */
} DataFile;

typedef VECTOR(DataFile) DataFiles;

/* `inputs` are FILE or NAME=FILE. All sound must agree with `rate`. */
bool data_files_read(DataFiles *files, TensorStore *store, Strings inputs,
                     const WeightSources *sources, SampleRate *rate, Error *error);
/* Once the datasets are made: refuses a file that gave nothing, and prints the others' notes. */
bool data_files_report(const DataFiles *files, Error *error);

/* Where one column's values come from. */
typedef struct Window {
    HostTensor tensor; /* of the column's type, or bytes that are widened as they are taken */
    int64_t offset, length;
} Window;

typedef struct Dataset {
    const Window *windows; /* in the order of the columns */
    int64_t begin, end;    /* the positions that examples may cover */
    int64_t span;          /* how many one example covers */
    int64_t stride;        /* between examples that don't overlap */
} Dataset;

/* Matches the files to the batch's columns, and allocates those. `offsets` are NAME=N. */
bool dataset_create(Dataset *dataset, Batch *batch, TensorStore *store, const DataFiles *files,
                    Strings offsets, Error *error);
/* How many examples fit, when they start `stride` positions apart. */
int64_t dataset_count(const Dataset *dataset, int64_t stride);
/* Copies the example that starts at `position` into a row of the batch. */
void dataset_take(const Dataset *dataset, int64_t position, const Batch *batch, int64_t row);

#endif
