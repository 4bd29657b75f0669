/* The rows of an input that have arrived and aren't used yet, at the model's rate and in its type.
 */
#ifndef SLUICE_RUNTIME_RUN_ROW_QUEUE_H
#define SLUICE_RUNTIME_RUN_ROW_QUEUE_H

#include "runtime/files/resampler.h"
#include "runtime/files/table.h"

typedef struct RowQueue {
    HostTensor rows; /* time by channels; its data moves when rows come or go */
    bool has_ended;  /* no more will come */

    TableReader *reader;
    const TensorFile *file;
    int note_count;       /* of the file's notes that have been printed */
    Resampler *resampler; /* or NULL */
    bool promotes;
    ByteQueue *buffer;
} RowQueue;

/* For sound of another rate than `sample_rate`, unless that is 0, it prints a note and resamples.
 * The file's notes so far are the caller's to print. NULL after an error. */
RowQueue *row_queue_create(TensorStore *store, TableReader *reader, const TensorFile *file,
                           Element type, int64_t sample_rate, Error *error);
/* Reads until it has this many rows, the input ends, or an interrupt is pending. */
bool row_queue_fill(RowQueue *queue, int64_t count, Error *error);
/* Puts an imaginary part of zero after each number, of the rows that it has and of those to come.
 */
bool row_queue_promote(RowQueue *queue, Error *error);
/* Ends the input where it is. */
bool row_queue_stop(RowQueue *queue, Error *error);
void row_queue_drop(RowQueue *queue, int64_t count);

#endif
