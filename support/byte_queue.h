/* Bytes that grow at the end and are used up from the front. Their amount is the user's to decide,
 * so they aren't in an arena, and running out of memory is an error like any other. */
#ifndef SLUICE_SUPPORT_BYTE_QUEUE_H
#define SLUICE_SUPPORT_BYTE_QUEUE_H

#include "support/diagnostic.h"

/* A zeroed one is empty. */
typedef struct ByteQueue {
    unsigned char *bytes;
    size_t size, capacity;
} ByteQueue;

/* Room for this many bytes after the end, or NULL. Add to `size` what is put there. */
void *byte_queue_room(ByteQueue *queue, size_t size, Error *error);
bool byte_queue_append(ByteQueue *queue, const void *bytes, size_t size, Error *error);
/* Removes bytes from the front. */
void byte_queue_drop(ByteQueue *queue, size_t size);
void byte_queue_release(ByteQueue *queue);

#endif
