/* The arguments of an entry that hold examples, and the sizes that they are given. */
#ifndef SLUICE_RUNTIME_TRAIN_BATCH_H
#define SLUICE_RUNTIME_TRAIN_BATCH_H

#include "runtime/run/request.h"

/* One argument. Its first axis runs over the examples. */
typedef struct Column {
    const ModelTensor *argument;
    size_t row_size, row_capacity; /* in bytes */
    void *data;
} Column;

static inline void *column_row(const Column *column, int64_t row) {
    return (char *)column->data + (size_t)row * column->row_size;
}

typedef struct Batch {
    const ModelEntry *entry;
    int64_t *dimensions; /* the entry's; UNKNOWN_SIZE until they are found */
    VECTOR(Column) columns;
    Column numbers; /* the argument `example`, if there is one */
    int64_t size;   /* the most examples that it holds */
} Batch;

/* Whether the argument comes from the data, rather than from the trainer. */
bool is_data_argument(const ModelTensor *argument);
/* The entry's dimension that counts the examples, or -1 if their number is fixed. */
int batch_dimension(const ModelEntry *entry);

/* Finds the columns, and the dimensions that `assignments` give. */
bool batch_describe(Batch *batch, const ModelEntry *entry, Strings assignments, Error *error);
/* Settles the dimensions. */
bool batch_allocate(Batch *batch, TensorStore *store, Error *error);
/* Sets the dimensions for a call on the first `count` examples, if the entry takes so many. */
bool batch_resize(Batch *batch, int64_t count);
/* Follows a change of the dimensions. A column moves if it has outgrown its memory. */
bool batch_reshape(Batch *batch, TensorStore *store, Error *error);
/* NULL if there is no such argument. */
Column *batch_find(Batch *batch, const char *name);

void batch_set_number(const Batch *batch, int64_t row, int64_t number);

#endif
