/* IDX, the format of MNIST and its relatives, plain or gzipped: two zero bytes, a type, a rank, the
 * sizes in 32 bits and the elements, all big-endian. */
#include "runtime/files/format/format.h"

#define ZLIB_CONST
#include <zlib.h>

enum { MAGIC_SIZE = 4, EXTENT_SIZE = 4, GZIP_WINDOW = 16 + MAX_WBITS };
enum { LARGEST_TRANSFER = 1 << 30, BEST_DEFLATE_RATIO = 1032 };

static const struct {
    unsigned char code;
    Element type;
} TYPES[] = {{0x08, ELEMENT_U8},  {0x09, ELEMENT_I8},  {0x0b, ELEMENT_I16},
             {0x0c, ELEMENT_I32}, {0x0d, ELEMENT_F32}, {0x0e, ELEMENT_F64}};

/* The file's bytes in order, inflated if need be. */
typedef struct Input {
    const unsigned char *next, *end;
    bool is_gzipped, has_ended;
    z_stream stream;
} Input;

static Input input_of(const Reading *reading) {
    return (Input){.next = reading->bytes,
                   .end = reading->bytes + reading->size,
                   .is_gzipped = reading_has(reading, 0, "\x1f\x8b\x08")};
}

static uInt transfer_size(size_t size) {
    return size < LARGEST_TRANSFER ? (uInt)size : LARGEST_TRANSFER;
}

/* A gzip file may be several members, one after another, with zeros as padding after each. */
static bool start_next_member(Input *input) {
    z_stream *stream = &input->stream;
    while (stream->next_in < input->end && !*stream->next_in)
        stream->next_in++;
    return stream->next_in < input->end && inflateReset(stream) == Z_OK;
}

static bool take_inflated(Input *input, unsigned char *bytes, size_t size) {
    z_stream *stream = &input->stream;
    if (!stream->state && inflateInit2(stream, GZIP_WINDOW) != Z_OK) return false;
    stream->next_in = input->next;
    stream->next_out = bytes;
    int status = Z_OK;
    while (status == Z_OK && stream->next_out < bytes + size) {
        stream->avail_in = transfer_size((size_t)(input->end - stream->next_in));
        stream->avail_out = transfer_size((size_t)(bytes + size - stream->next_out));
        status = inflate(stream, Z_NO_FLUSH);
        if (status == Z_STREAM_END && start_next_member(input)) status = Z_OK;
    }
    input->next = stream->next_in;
    input->has_ended |= status == Z_STREAM_END;
    return stream->next_out == bytes + size;
}

static bool take(Input *input, unsigned char *bytes, size_t size) {
    if (input->is_gzipped) return take_inflated(input, bytes, size);
    if (size > (size_t)(input->end - input->next)) return false;
    memcpy(bytes, input->next, size);
    input->next += size;
    return true;
}

/* A gzip stream ends only once its checksum has matched. */
static bool is_at_end(Input *input) {
    unsigned char extra = 0;
    return !take(input, &extra, 1) && input->next == input->end &&
           (input->has_ended || !input->is_gzipped);
}

static bool take_magic(Input *input, HostTensor *tensor) {
    unsigned char magic[MAGIC_SIZE];
    if (!take(input, magic, MAGIC_SIZE) || magic[0] || magic[1] || !magic[3] ||
        magic[3] > HOST_MAX_RANK)
        return false;
    tensor->rank = magic[3];
    for (int i = 0; i < COUNT_OF(TYPES); i++) {
        tensor->type = TYPES[i].type;
        if (TYPES[i].code == magic[2]) return true;
    }
    return false;
}

static bool take_shape(Input *input, HostTensor *tensor) {
    for (int axis = 0; axis < tensor->rank; axis++) {
        unsigned char extent[EXTENT_SIZE];
        if (!take(input, extent, EXTENT_SIZE)) return false;
        for (int i = 0; i < EXTENT_SIZE; i++)
            tensor->shape[axis] = tensor->shape[axis] << 8 | extent[i];
    }
    return true;
}

static void reverse_elements(unsigned char *bytes, size_t size, size_t width) {
    for (unsigned char *element = bytes; width > 1 && element < bytes + size; element += width)
        for (size_t i = 0; i < width / 2; i++) {
            unsigned char byte = element[i];
            element[i] = element[width - 1 - i];
            element[width - 1 - i] = byte;
        }
}

static bool read_tensor(Reading *reading, Input *input) {
    HostTensor tensor = {0};
    size_t size = 0;
    if (!take_magic(input, &tensor))
        return reading_fail(reading, "this is not an IDX file, or it is truncated");
    bool fits = take_shape(input, &tensor) && tensor_byte_size(&tensor, &size) &&
                size / (input->is_gzipped ? BEST_DEFLATE_RATIO : 1) <= reading->size;
    unsigned char *bytes = fits ? tensor_allocate(reading->store, &tensor, reading->error) : NULL;
    if (!bytes || !take(input, bytes, size) || !is_at_end(input))
        return reading_fail(reading, "the file is truncated or damaged");
    reverse_elements(bytes, size, element_bytes(tensor.type));
    return reading_add(reading, tensor);
}

bool idx_recognise(const Reading *reading) {
    Input input = input_of(reading);
    bool is_idx = take_magic(&input, &(HostTensor){0});
    inflateEnd(&input.stream);
    return is_idx;
}

bool idx_read(Reading *reading) {
    Input input = input_of(reading);
    bool ok = read_tensor(reading, &input);
    inflateEnd(&input.stream);
    return ok;
}

bool idx_write(const Writing *writing) {
    return writing_fail(writing, "IDX files are only read; use .npy");
}
