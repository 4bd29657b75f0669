/* Sound and CSV are tables, time by channels. They are read and written a piece at a time, so that
 * a stream needs constant memory. A whole file is just one piece. */
#ifndef SLUICE_RUNTIME_FILES_TABLE_H
#define SLUICE_RUNTIME_FILES_TABLE_H

#include "runtime/files/tensor_file.h"

/* Reading */

typedef struct TableReader {
    /* Its shape is [UNKNOWN_EXTENT, channels], and it has no data. */
    HostTensor table;
    bool is_piped, has_ended;

    /* The rest is for the formats. */
    struct Reading *reading;
    int64_t row_count; /* so far */
    /* Makes a piece of the rows that are in the reading's bytes, and drops those. */
    bool (*decode)(struct TableReader *reader, TensorStore *store, HostTensor *piece);
    void *decoder;
} TableReader;

/* Like tensor_file_read, but of a table it reads just the header. The file's one tensor then has no
 * data, and `reader`, which is otherwise NULL, gives the rows. It may add to the file's notes. */
bool tensor_file_open(TensorStore *store, const char *argument, TensorFile *file,
                      TableReader **reader, Error *error);
/* The rows that have arrived. If there are none, it waits a moment, and may then still give none.
 * The piece lasts until the next call, or until the store is released. */
bool table_read(TableReader *reader, TensorStore *store, HostTensor *piece);

/* Writing */

typedef struct TableWriter TableWriter;

/* Whether a tensor that has an UNKNOWN_EXTENT can be written in the order in which it grows. */
bool table_can_grow(const HostTensor *tensor, FileFormat format);
/* Stages a table in `outputs`, and writes its header. The file's one tensor needs no data, and may
 * be one that can grow. The file gets notes. Release the store before the outputs end. */
TableWriter *table_create(TensorStore *store, Outputs *outputs, const char *argument,
                          TensorFile *file, Error *error);
/* Takes the tensor's next elements, which are whole rows. */
bool table_write(TableWriter *writer, const void *elements, size_t count);
/* Sends on what has been written, and finds out if that failed. */
bool table_flush(TableWriter *writer);
/* Writes the tail, and the true length if the file can seek. */
bool table_finish(TableWriter *writer);
/* Whether table_flush failed only because a pipe has no reader any more. That isn't recorded as an
 * error, and the writer then ignores what it is given. */
bool table_is_cut_off(const TableWriter *writer);

#endif
