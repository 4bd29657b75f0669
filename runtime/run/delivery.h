/* Takes a stream's results as they come. A table is written as it grows. A result for any other
 * file, or for printing, is kept until the end, and one that nobody asked for is dropped. */
#ifndef SLUICE_RUNTIME_RUN_DELIVERY_H
#define SLUICE_RUNTIME_RUN_DELIVERY_H

#include "runtime/run/stream.h"

typedef struct Delivery Delivery;

/* `job` has the stream's whole length, or UNKNOWN_SIZE. The store then owns the staged files, and
 * removes them unless delivery_finish succeeds. NULL after an error. */
Delivery *delivery_create(const Job *job, const Stream *stream, Strings outputs, Error *error);
/* Takes the pieces of `count` positions that the stream has just written, from `first` on. */
bool delivery_take(Delivery *delivery, int64_t first, int64_t count);
/* Sends on all that it can, as before a wait. */
bool delivery_send(Delivery *delivery);
/* False once all its outputs are pipes that have lost their readers. */
bool delivery_is_wanted(const Delivery *delivery);
/* Queries the stream for its other results, and writes or prints all that is left. */
bool delivery_finish(Delivery *delivery);

#endif
