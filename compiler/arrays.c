#include "compiler/arrays.h"

#include "runtime/files/element.h"

#include <string.h>

HostTensor tensor_like(const Array *array) {
    HostTensor tensor = {.type = array->element, .rank = array->rank};
    memcpy(tensor.shape, array->shape, sizeof array->shape);
    return tensor;
}

bool array_from_tensor(Array *array, const HostTensor *tensor, Error *error) {
    *array = (Array){.element = tensor->type, .rank = tensor->rank};
    memcpy(array->shape, tensor->shape, sizeof array->shape);
    if (!array_allocate(array, error)) return false;
    array_read_native(array, tensor->data);
    return true;
}

bool array_from_native(Array *array, const Type *type, const Bindings *bindings, const void *memory,
                       Error *error) {
    *array = array_of_type(type, bindings);
    if (!array_allocate(array, error)) return false;
    array_read_native(array, memory);
    return true;
}

bool array_from_stored(Array *array, const Parameter *parameter, const void *memory, Error *error) {
    Element stored = parameter_storage(parameter);
    *array = array_of_type(&parameter->type, &(Bindings){0});
    if (!array_allocate(array, error)) return false;
    for (int64_t i = 0, count = array_count(array); i < count; i++)
        array->data[i] = scalar_convert(stored, array->element, scalar_load(stored, memory, i));
    return true;
}

void array_write_stored(const Array *array, const Parameter *parameter, void *memory) {
    Element stored = parameter_storage(parameter);
    for (int64_t i = 0, count = array_count(array); i < count; i++)
        scalar_store(stored, memory, i, scalar_convert(array->element, stored, array->data[i]));
}
