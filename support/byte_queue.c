#include "support/byte_queue.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void *byte_queue_room(ByteQueue *queue, size_t size, Error *error) {
    if (queue->bytes && size <= queue->capacity - queue->size) return queue->bytes + queue->size;
    size_t capacity = queue->size + (size > queue->size ? size : queue->size + 1);
    bool is_possible = size <= PTRDIFF_MAX - queue->size && capacity <= PTRDIFF_MAX;
    unsigned char *grown = is_possible ? realloc(queue->bytes, capacity) : NULL;
    if (!grown) {
        fail_as(error, FAULT_INPUT, "out of memory: can't allocate %zu bytes", capacity);
        return NULL;
    }
    *queue = (ByteQueue){grown, queue->size, capacity};
    return grown + queue->size;
}

bool byte_queue_append(ByteQueue *queue, const void *bytes, size_t size, Error *error) {
    void *room = byte_queue_room(queue, size, error);
    if (!room) return false;
    if (size) memcpy(room, bytes, size);
    queue->size += size;
    return true;
}

void byte_queue_drop(ByteQueue *queue, size_t size) {
    queue->size -= size;
    if (size && queue->size) memmove(queue->bytes, queue->bytes + size, queue->size);
}

void byte_queue_release(ByteQueue *queue) {
    free(queue->bytes);
    *queue = (ByteQueue){0};
}
