/* Allocation and conversion of the interpreter's tensors. */
#include "ir/interpret/array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* This is more than any machine holds, but few enough that arithmetic on positions can't
 * overflow. */
#define MAX_ELEMENTS ((int64_t)1 << 36)

Array array_of_type(const Type *type, const Bindings *bindings) {
    Array array = {.element = type->element, .rank = type->shape.rank};
    for (int i = 0; i < array.rank; i++)
        array.shape[i] = size_evaluate(type->shape.extents[i], bindings);
    return array;
}

int64_t array_count(const Array *array) {
    int64_t count = 1;
    for (int i = 0; i < array->rank; i++)
        if (__builtin_mul_overflow(count, array->shape[i], &count)) count = INT64_MAX;
    return count;
}

bool array_allocate(Array *array, Error *error) {
    array->data = NULL;
    bool is_negative = false;
    for (int i = 0; i < array->rank; i++)
        is_negative = is_negative || array->shape[i] < 0;
    int64_t count = array_count(array);
    if (!is_negative && count <= MAX_ELEMENTS && (uint64_t)count <= SIZE_MAX)
        array->data = calloc(count ? (size_t)count : 1, sizeof(Scalar));
    if (array->data) return true;
    fail(error, (Span){0},
         is_negative ? "%s has a negative extent" : "there is not enough memory for %s",
         array_type_string(error->arena, array));
    return false;
}

bool array_copy(Array *copy, const Array *array, Error *error) {
    *copy = *array;
    if (!array_allocate(copy, error)) return false;
    memcpy(copy->data, array->data, (size_t)array_count(array) * sizeof(Scalar));
    return true;
}

void array_free(Array *array) {
    free(array->data);
    array->data = NULL;
}

void arrays_free(Array *arrays, int count) {
    for (int i = 0; i < count; i++)
        array_free(&arrays[i]);
}

const char *array_type_string(Arena *arena, const Array *array) {
    Text text = {.arena = arena};
    text_format(&text, "%s[", element_name(array->element));
    for (int i = 0; i < array->rank; i++)
        text_format(&text, "%s%" PRId64, i ? ", " : "", array->shape[i]);
    text_append(&text, "]");
    return text_string(&text);
}

void array_read_native(Array *array, const void *memory) {
    for (int64_t i = 0, count = array_count(array); i < count; i++)
        array->data[i] = scalar_load(array->element, memory, i);
}

void array_write_native(const Array *array, void *memory) {
    for (int64_t i = 0, count = array_count(array); i < count; i++)
        scalar_store(array->element, memory, i, array->data[i]);
}
