#include "runtime/files/format/format.h"

#include "runtime/files/complex.h"

#include <inttypes.h>

bool reading_load(Reading *reading, const char *path) {
    FileContents contents;
    if (!file_load(path, &contents, reading->error)) return false;
    PUSH(reading->store->arena, reading->store->files, contents);
    PUSH(reading->store->arena, reading->store->paths, path);
    reading->path = string_equal(path, "-") ? "standard input" : path;
    reading->bytes = contents.bytes;
    reading->size = contents.size;
    return true;
}

bool reading_may_have(const Reading *reading, size_t offset, const char *text) {
    for (; *text && offset < reading->size; text++, offset++)
        if (reading->bytes[offset] != (unsigned char)*text) return false;
    return true;
}

bool reading_has(const Reading *reading, size_t offset, const char *text) {
    return offset + strlen(text) <= reading->size && reading_may_have(reading, offset, text);
}

bool reading_require(Reading *reading, uint64_t offset, uint64_t size, const char *part) {
    if (offset <= reading->size && size <= reading->size - offset) return true;
    uint64_t end = size > UINT64_MAX - offset ? UINT64_MAX : offset + size;
    return reading_fail(reading,
                        "the file is truncated: it has %zu bytes, but needs %" PRIu64 " to hold %s",
                        reading->size, end, part);
}

bool reading_add(Reading *reading, HostTensor tensor) {
    tensor.origin = reading->path;
    return tensor_file_add(reading->store->arena, reading->file, &tensor) ||
           reading_fail(reading, "there are two tensors named '%s'", tensor.name);
}

void reading_note(Reading *reading, const char *format, ...) {
    Text note = {.arena = reading->store->arena};
    text_format(&note, "%s: ", reading->path);
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&note, format, arguments);
    va_end(arguments);
    PUSH(note.arena, reading->file->notes, text_string(&note));
}

static void fail_in(Error *error, const char *path, const char *format, va_list arguments) {
    Text message = {.arena = error->arena};
    text_format_list(&message, format, arguments);
    fail_as(error, FAULT_INPUT, "%s: %s", path, text_string(&message));
}

bool reading_fail(Reading *reading, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_in(reading->error, reading->path, format, arguments);
    va_end(arguments);
    return false;
}

bool writing_fail(const Writing *writing, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_in(writing->error, writing->path, format, arguments);
    va_end(arguments);
    return false;
}

bool set_type_by_name(HostTensor *tensor, const TypeNames *names, const char *name) {
    for (Element type = 0; type < ELEMENT_COUNT; type++) {
        bool is_complex = string_equal(name, names->complex[type]);
        if (!is_complex && !string_equal(name, names->real[type])) continue;
        tensor->type = type;
        if (is_complex) tensor_declare_complex(tensor);
        return true;
    }
    return false;
}

const char *name_of_type(const HostTensor *tensor, const TypeNames *names) {
    return (tensor->is_complex ? names->complex : names->real)[tensor->type];
}

size_t tensor_data_size(const HostTensor *tensor) {
    return (size_t)tensor_element_count(tensor) * element_bytes(tensor->type);
}

void write_tensor_data(FILE *stream, const HostTensor *tensor) {
    size_t size = tensor_data_size(tensor);
    if (size) fwrite(tensor->data, 1, size, stream);
}

bool writing_table_shape(const Writing *writing, size_t *rows, size_t *columns) {
    const HostTensor *tensor = writing->file->tensors.items[0];
    const int64_t *shape = tensor->shape;
    int rank = tensor->rank;
    for (; rank > 2 && shape[0] == 1; rank--)
        shape++;
    *rows = rank > 0 ? (size_t)shape[0] : 1;
    *columns = rank > 1 ? (size_t)shape[1] : 1;
    Arena *arena = writing->error->arena;
    return rank <= 2 || writing_fail(writing,
                                     "this format holds time by channels, but %s has the shape %s; "
                                     "use .npy or .safetensors",
                                     tensor_label(arena, tensor), tensor_shape_text(arena, tensor));
}
