/* The calls of one stream, and the buffers through which its pieces pass. */
#ifndef SLUICE_RUNTIME_RUN_STREAM_H
#define SLUICE_RUNTIME_RUN_STREAM_H

#include "runtime/run/runner.h"

/* A streamed argument or result. */
typedef struct Port {
    int axis;
    size_t row_count, position_bytes; /* what lies outside the axis, and inside it */
    HostTensor piece;                 /* at its largest */
} Port;

typedef struct Stream {
    const Engine *engine;
    const Job *job;
    int64_t *dimensions;    /* the streamed one is the length of the current push */
    Port *inputs, *outputs; /* by position in the entry */
    void **push_tensors, **flush_tensors;
    Error *error;
} Stream;

/* Resets a stream, for pushes of up to `longest` positions. */
bool stream_open(Stream *stream, const Engine *engine, const Job *job, int64_t longest,
                 Error *error);
/* Takes the pieces that have been put in the inputs, and writes those of the outputs. */
bool stream_push(Stream *stream, int64_t length, int64_t *written);
bool stream_flush(Stream *stream, int64_t *written);
/* It is Sluice's fault if the stream wrote another number of positions than a whole run has. */
bool stream_check_written(const Stream *stream, int64_t written, int64_t expected);
/* Fills in those of the results that aren't streamed. */
bool stream_query(const Stream *stream, const HostTensor *results);

/* Each copies `count` positions between the piece and a whole tensor, from that one's `first` on.
 */
void port_fill(const Port *port, const HostTensor *whole, int64_t first, int64_t count);
void port_empty(const Port *port, const HostTensor *whole, int64_t first, int64_t count);

#endif
