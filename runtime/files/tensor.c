
#include "runtime/files/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int64_t tensor_element_count(const HostTensor *tensor) {
    uint64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= (uint64_t)tensor->shape[axis];
    return (int64_t)count;
}

/* Sizes of 0 are left out of the check, so that no product of some of the sizes overflows. */
bool tensor_byte_size(const HostTensor *tensor, size_t *size) {
    int64_t bound = (int64_t)element_bytes(tensor->type);
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t extent = tensor->shape[axis];
        if (extent < 0 || extent > PTRDIFF_MAX / bound) return false;
        if (extent) bound *= extent;
    }
    *size = tensor_element_count(tensor) ? (size_t)bound : 0;
    return true;
}

const char *tensor_element_name(const HostTensor *tensor) {
    if (!tensor->is_complex) return element_name(tensor->type);
    return tensor->type == ELEMENT_F64 ? "c128" : "c64";
}

const char *tensor_shape_text(Arena *arena, const HostTensor *tensor) {
    Text text = {.arena = arena};
    text_append(&text, "[");
    for (int axis = 0; axis < tensor_outer_rank(tensor); axis++) {
        if (axis) text_append(&text, ", ");
        if (tensor->shape[axis] == UNKNOWN_EXTENT)
            text_append(&text, "?");
        else
            text_format(&text, "%" PRId64, tensor->shape[axis]);
    }
    text_append(&text, "]");
    return text_string(&text);
}

const char *tensor_label(Arena *arena, const HostTensor *tensor) {
    if (!tensor->name) return tensor->origin ? tensor->origin : "the tensor";
    if (!tensor->origin) return string_format(arena, "tensor '%s'", tensor->name);
    return string_format(arena, "tensor '%s' in %s", tensor->name, tensor->origin);
}

void *allocate_tensor_memory(size_t size, Error *error) {
    void *block = NULL;
    size_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : HOST_ALIGNMENT;
    if (size > PTRDIFF_MAX || posix_memalign(&block, alignment, size ? size : 1) != 0) {
        fail_as(error, FAULT_INPUT, "out of memory: can't allocate %zu bytes", size);
        return NULL;
    }
    ask_for_huge_pages(block, size);
    return block;
}

void *store_allocate(TensorStore *store, size_t size, Error *error) {
    void *block = allocate_tensor_memory(size, error);
    if (block) store_own(store, block, free);
    return block;
}

static void release_byte_queue(void *queue) {
    byte_queue_release(queue);
}

ByteQueue *store_byte_queue(TensorStore *store) {
    ByteQueue *queue = NEW(store->arena, ByteQueue);
    store_own(store, queue, release_byte_queue);
    return queue;
}

void store_own(TensorStore *store, void *object, void (*release)(void *object)) {
    PUSH(store->arena, store->owned, (Owned){object, release});
}

void store_release(TensorStore *store) {
    for (int i = store->owned.count - 1; i >= 0; i--)
        store->owned.items[i].release(store->owned.items[i].object);
    EACH (i, store->files)
        file_unload(&store->files.items[i]);
    *store = (TensorStore){.arena = store->arena};
}

void *tensor_allocate(TensorStore *store, HostTensor *tensor, Error *error) {
    size_t size;
    if (!tensor_byte_size(tensor, &size)) {
        fail_as(error, FAULT_INPUT, "%s has the impossible shape %s",
                tensor_label(store->arena, tensor), tensor_shape_text(store->arena, tensor));
        return NULL;
    }
    void *data = store_allocate(store, size, error);
    tensor->data = data;
    return data;
}

bool tensor_keep(TensorStore *store, HostTensor *tensor, Error *error) {
    const void *original = tensor->data;
    void *copy = tensor_allocate(store, tensor, error);
    size_t size = 0;
    if (copy && tensor_byte_size(tensor, &size) && size) memcpy(copy, original, size);
    return copy != NULL;
}
