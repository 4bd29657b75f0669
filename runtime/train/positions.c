#include "runtime/train/positions.h"

#include "support/scalar.h"

#include <string.h>

int64_t position_size(const HostTensor *tensor) {
    int64_t size = 1;
    for (int axis = 1; axis < tensor->rank; axis++)
        size *= tensor->shape[axis];
    return size;
}

bool holds_position(const HostTensor *wanted, int first, const HostTensor *tensor) {
    if (wanted->rank == first + 1) return wanted->shape[first] == position_size(tensor);
    for (int left = first, right = 1;; left++, right++) {
        while (left < wanted->rank && wanted->shape[left] == 1)
            left++;
        while (right < tensor->rank && tensor->shape[right] == 1)
            right++;
        if (left >= wanted->rank || right >= tensor->rank)
            return left >= wanted->rank && right >= tensor->rank;
        if (wanted->shape[left] != tensor->shape[right]) return false;
    }
}

bool positions_convert(TensorStore *store, const HostTensor *tensor, Element type,
                       HostTensor *converted, Error *error) {
    *converted = *tensor;
    return (tensor->type == ELEMENT_U8 && element_bytes(type) > 1) ||
           tensor_convert(store, tensor, type, converted, error);
}

static void widen(const uint8_t *bytes, size_t count, Element type, void *values) {
    for (size_t i = 0; i < count; i++) {
        if (type == ELEMENT_F32)
            ((float *)values)[i] = bytes[i];
        else
            scalar_store(type, values, (int64_t)i, scalar_from_double(type, bytes[i]));
    }
}

void positions_copy(const HostTensor *tensor, int64_t first, int64_t count, Element type,
                    void *to) {
    size_t size = (size_t)position_size(tensor), bytes = element_bytes(tensor->type);
    const uint8_t *from = (const uint8_t *)tensor->data + (size_t)first * size * bytes;
    if (tensor->type == type)
        memcpy(to, from, (size_t)count * size * bytes);
    else
        widen(from, (size_t)count * size, type, to);
}
