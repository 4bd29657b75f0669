#include "runtime/files/format/format.h"

#include "runtime/files/complex.h"
#include "support/integer.h"

#include <inttypes.h>
#include <unistd.h>

static void close_source(void *source) {
    file_reader_close(source);
}

bool reading_open(Reading *reading, const char *path) {
    TensorStore *store = reading->store;
    FileReader *source = NEW(store->arena, FileReader);
    store_own(store, source, close_source);
    if (!file_reader_open(source, path, reading->error)) return false;
    PUSH(store->arena, store->paths, path);
    reading->source = source;
    reading->path = source->name;
    reading->is_piped = source->length < 0;
    reading->bytes = NULL;
    reading->size = 0;
    return true;
}

bool reading_load_rest(Reading *reading) {
    FileContents contents;
    if (!file_reader_load(reading->source, &contents, reading->error)) return false;
    PUSH(reading->store->arena, reading->store->files, contents);
    file_reader_close(reading->source);
    reading->source = NULL;
    reading->bytes = contents.bytes;
    reading->size = contents.size;
    return true;
}

bool reading_load(Reading *reading, const char *path) {
    return reading_open(reading, path) && reading_load_rest(reading);
}

bool reading_is_complete(const Reading *reading) {
    return !reading->source || reading->source->has_ended;
}

int64_t reading_length(const Reading *reading) {
    return reading_is_complete(reading) ? (int64_t)reading->size : reading->source->length;
}

int64_t reading_copy(const Reading *reading, int64_t offset, void *bytes, int64_t size) {
    size = smaller(size, reading_length(reading) - offset);
    if (size <= 0) return 0;
    if (!reading_is_complete(reading))
        return larger(pread(reading->source->descriptor, bytes, (size_t)size, offset), 0);
    memcpy(bytes, reading->bytes + offset, (size_t)size);
    return size;
}

bool reading_fetch(Reading *reading, int milliseconds) {
    if (reading_is_complete(reading)) return true;
    ByteQueue *window = &reading->source->window;
    byte_queue_drop(window, window->size - reading->size);
    bool ok = file_reader_read(reading->source, milliseconds, reading->error);
    reading->bytes = window->bytes;
    reading->size = window->size;
    return ok;
}

bool reading_wait(Reading *reading, uint64_t size) {
    while (reading->size < size && !reading_is_complete(reading))
        if (!reading_fetch(reading, WAIT_FOREVER)) return false;
    return true;
}

void reading_drop(Reading *reading, size_t size) {
    reading->bytes += size;
    reading->size -= size;
}

bool reading_may_have(const Reading *reading, size_t offset, const char *text) {
    for (; *text && offset < reading->size; text++, offset++)
        if (reading->bytes[offset] != (unsigned char)*text) return false;
    return true;
}

bool reading_has(const Reading *reading, size_t offset, const char *text) {
    return offset + strlen(text) <= reading->size && reading_may_have(reading, offset, text);
}

static uint64_t end_of(uint64_t offset, uint64_t size) {
    return size > UINT64_MAX - offset ? UINT64_MAX : offset + size;
}

bool reading_check_length(Reading *reading, uint64_t offset, uint64_t size, const char *part) {
    int64_t length = reading_length(reading);
    return length < 0 || end_of(offset, size) <= (uint64_t)length ||
           reading_fail(reading,
                        "the file is truncated: it has %" PRId64 " bytes, but needs %" PRIu64
                        " to hold %s",
                        length, end_of(offset, size), part);
}

bool reading_require(Reading *reading, uint64_t offset, uint64_t size, const char *part) {
    return reading_wait(reading, end_of(offset, size)) &&
           reading_check_length(reading, offset, size, part);
}

bool reading_add(Reading *reading, HostTensor tensor) {
    tensor.origin = reading->path;
    return tensor_file_add(reading->store->arena, reading->file, &tensor) ||
           reading_fail(reading, "there are two tensors named '%s'", tensor.name);
}

static void note_in(Arena *arena, TensorFile *file, const char *path, const char *format,
                    va_list arguments) {
    Text note = {.arena = arena};
    text_format(&note, "%s: ", path);
    text_format_list(&note, format, arguments);
    if (!strings_contain(file->notes, text_string(&note)))
        PUSH(arena, file->notes, text_string(&note));
}

void reading_note(Reading *reading, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    note_in(reading->store->arena, reading->file, reading->path, format, arguments);
    va_end(arguments);
}

void writing_note(const Writing *writing, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    note_in(writing->error->arena, writing->file, writing->path, format, arguments);
    va_end(arguments);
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
