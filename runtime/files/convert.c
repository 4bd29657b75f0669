/* Checked conversion from the types that files store to those that models compute with. */
#include "runtime/files/element.h"
#include "support/scalar.h"

static bool exact_integer(HostElement element, int64_t *value) {
    if (element.held_as == HELD_AS_HUGE) return false;
    if (element.held_as == HELD_AS_REAL) {
        if (!(element.real >= -0x1p63 && element.real < 0x1p63)) return false;
        *value = (int64_t)element.real;
        return (double)*value == element.real;
    }
    *value = element.integer;
    return true;
}

static bool put_float(double value, Element type, void *data, size_t index) {
    double rounded = type == ELEMENT_F32 ? (float)value : scalar_from_double(type, value).real;
    if (type == ELEMENT_F32)
        ((float *)data)[index] = (float)rounded;
    else
        scalar_store(type, data, (int64_t)index, (Scalar){.real = rounded});
    return !isinf(rounded) || isinf(value);
}

/* Returns false if `type` can't hold the element. */
static bool put_element(HostElement element, Element type, void *data, size_t index) {
    if (element_is_float(type)) return put_float(host_element_real(element), type, data, index);
    Scalar whole = {.integer = 0};
    if (!exact_integer(element, &whole.integer) ||
        scalar_convert(ELEMENT_I64, type, whole).integer != whole.integer)
        return false;
    scalar_store(type, data, (int64_t)index, whole);
    return true;
}

static bool fail_to_hold(const HostTensor *tensor, size_t index, Element type, Error *error) {
    char value[HOST_ELEMENT_TEXT_SIZE];
    host_element_print(tensor, index, value);
    HostTensor position = {.rank = tensor->rank};
    size_t rest = index;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        position.shape[axis] = (int64_t)(rest % (size_t)tensor->shape[axis]);
        rest /= (size_t)tensor->shape[axis];
    }
    position.shape[0] += tensor->first_row;
    double real = host_element_real(host_element(tensor, index));
    const char *reason = type == ELEMENT_BOOL ? "is neither 0 nor 1, so it can't be"
                         : real != floor(real) && !element_is_float(type)
                             ? "is not a whole number, so it can't be"
                             : "is out of range for";
    return fail_as(error, FAULT_INPUT, "%s has the value %s at %s, which %s %s",
                   tensor_label(error->arena, tensor), value,
                   tensor_shape_text(error->arena, &position), reason, element_name(type));
}

static bool can_share(const HostTensor *tensor, Element type, size_t count) {
    if (tensor->type != type || (uintptr_t)tensor->data % element_bytes(type) != 0) return false;
    for (size_t i = 0; type == ELEMENT_BOOL && i < count; i++)
        if (((const uint8_t *)tensor->data)[i] > 1) return false;
    return true;
}

bool tensor_check_meaning(const HostTensor *tensor, Element type, Error *error) {
    if (!tensor->is_taken_as_text || !element_is_float(type)) return true;
    return fail_as(
        error, FAULT_INPUT,
        "%s is taken as text, but floats are wanted; put `csv:` before its name for the "
        "numbers in it, or `text:` for its bytes; raw sound takes a prefix such as `raw,s16:`",
        tensor_label(error->arena, tensor));
}

bool tensor_convert(TensorStore *store, const HostTensor *tensor, Element type,
                    HostTensor *converted, Error *error) {
    if (tensor->refusal)
        return fail_as(error, FAULT_INPUT, "%s %s", tensor_label(error->arena, tensor),
                       tensor->refusal);
    if (!tensor_check_meaning(tensor, type, error)) return false;
    const HostTensor source = *tensor;
    HostTensor result = source;
    size_t count = (size_t)tensor_element_count(&source);
    if (!can_share(&source, type, count)) {
        result.type = type;
        void *data = tensor_allocate(store, &result, error);
        if (!data) return false;
        if (source.type == type && type != ELEMENT_BOOL)
            memcpy(data, source.data, count * element_bytes(type));
        else
            for (size_t i = 0; i < count; i++)
                if (!put_element(host_element(&source, i), type, data, i))
                    return fail_to_hold(&source, i, type, error);
    }
    *converted = result;
    return true;
}
