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
    HostTensor stored = {.type = parameter_storage(parameter), .data = memory};
    if (!element_is_narrow(stored.type))
        return array_from_native(array, &parameter->type, &(Bindings){0}, memory, error);
    *array = array_of_type(&parameter->type, &(Bindings){0});
    if (!array_allocate(array, error)) return false;
    for (size_t i = 0, count = (size_t)array_count(array); i < count; i++)
        array->data[i].real = host_element_real(host_element(&stored, i));
    return true;
}

void array_write_stored(const Array *array, const Parameter *parameter, void *memory) {
    int64_t count = array_count(array);
    switch (parameter->precision) {
    case ELEMENT_I8:
        for (int64_t i = 0; i < count; i++)
            ((int8_t *)memory)[i] = (int8_t)array->data[i].real;
        break;
    case ELEMENT_F16:
    case ELEMENT_BF16:
        for (int64_t i = 0; i < count; i++)
            ((uint16_t *)memory)[i] =
                narrowed_bits((float)array->data[i].real, parameter_storage(parameter));
        break;
    default: array_write_native(array, memory);
    }
}
