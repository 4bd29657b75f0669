#include "compiler/arrays.h"

#include "runtime/files/element.h"

#include <string.h>

static const HostType host_types[ELEMENT_COUNT] = {[ELEMENT_F32] = HOST_F32,
                                                   [ELEMENT_I32] = HOST_I32,
                                                   [ELEMENT_I64] = HOST_I64,
                                                   [ELEMENT_BOOL] = HOST_BOOL};

HostType host_type_of(Element element) {
    return host_types[element];
}

HostTensor tensor_like(const Array *array) {
    HostTensor tensor = {.type = host_type_of(array->element), .rank = array->rank};
    memcpy(tensor.shape, array->shape, sizeof array->shape);
    return tensor;
}

bool array_from_tensor(Array *array, const HostTensor *tensor, Error *error) {
    *array = (Array){.rank = tensor->rank};
    while (array->element + 1 < ELEMENT_COUNT && host_types[array->element] != tensor->type)
        array->element++;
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

HostType stored_type(const Parameter *parameter) {
    return parameter->precision == PRECISION_F16    ? HOST_F16
           : parameter->precision == PRECISION_BF16 ? HOST_BF16
                                                    : host_type_of(parameter->type.element);
}

bool array_from_stored(Array *array, const Parameter *parameter, const void *memory, Error *error) {
    HostTensor stored = {.type = stored_type(parameter), .data = memory};
    if (!host_type_is_half(stored.type))
        return array_from_native(array, &parameter->type, &(Bindings){0}, memory, error);
    *array = array_of_type(&parameter->type, &(Bindings){0});
    if (!array_allocate(array, error)) return false;
    for (size_t i = 0, count = (size_t)array_count(array); i < count; i++)
        array->data[i].real = host_element(&stored, i).real;
    return true;
}

void array_write_stored(const Array *array, const Parameter *parameter, void *memory) {
    int64_t count = array_count(array);
    switch (parameter->precision) {
    case PRECISION_I8:
        for (int64_t i = 0; i < count; i++)
            ((int8_t *)memory)[i] = (int8_t)array->data[i].real;
        break;
    case PRECISION_F16:
    case PRECISION_BF16:
        for (int64_t i = 0; i < count; i++)
            ((uint16_t *)memory)[i] =
                narrowed_bits((float)array->data[i].real, stored_type(parameter));
        break;
    default: array_write_native(array, memory);
    }
}
