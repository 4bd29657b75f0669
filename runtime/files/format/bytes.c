/* Text, or any file, as a vector of bytes. Nothing is decoded, added or dropped. */
#include "runtime/files/element.h"
#include "runtime/files/format/format.h"

bool bytes_read(Reading *reading) {
    HostTensor tensor = {
        .type = ELEMENT_U8, .rank = 1, .shape = {(int64_t)reading->size}, .data = reading->bytes};
    return reading_add(reading, tensor);
}

bool bytes_write(const Writing *writing) {
    const HostTensor *tensor = writing->file->tensors.items[0];
    size_t count = (size_t)tensor_element_count(tensor);
    bool is_bytes = !element_is_float(tensor->type);
    for (size_t i = 0; is_bytes && i < count; i++)
        is_bytes = host_element(tensor, i).huge <= UINT8_MAX;
    if (!is_bytes)
        return writing_fail(writing,
                            "text is written as bytes, but %s is not integers from 0 to 255; "
                            "use .csv for numbers",
                            tensor_label(writing->error->arena, tensor));
    for (size_t i = 0; i < count; i++)
        putc((int)host_element(tensor, i).integer, writing->stream);
    return true;
}
