/* NumPy's .npy: a magic string, a version, a Python dictionary that describes the array, and its
 * bytes. */
#include "runtime/files/format/format.h"

#include <inttypes.h>

enum { VERSION_OFFSET = 6, LENGTH_OFFSET = 8, HEADER_ALIGNMENT = 64 };

static const char MAGIC[] = "\x93NUMPY";
/* NumPy has no bf16. */
static const TypeNames TYPE_CODES = {
    .real = {[ELEMENT_F32] = "f4",
             [ELEMENT_I32] = "i4",
             [ELEMENT_I64] = "i8",
             [ELEMENT_BOOL] = "b1",
             [ELEMENT_F16] = "f2",
             [ELEMENT_F64] = "f8",
             [ELEMENT_I8] = "i1",
             [ELEMENT_I16] = "i2",
             [ELEMENT_U8] = "u1",
             [ELEMENT_U16] = "u2",
             [ELEMENT_U32] = "u4",
             [ELEMENT_U64] = "u8"},
    .complex = {[ELEMENT_F32] = "c8", [ELEMENT_F64] = "c16"},
};

/* The header */

typedef struct Header {
    Arena *arena;
    const char *next;
    HostTensor *tensor;
    const char *type; /* as it is written */
    bool has_type, has_order, has_shape;
    bool is_big_endian, is_column_major;
} Header;

static bool accept(Header *header, const char *token) {
    header->next += strspn(header->next, " \t\r\n");
    if (strncmp(header->next, token, strlen(token)) != 0) return false;
    header->next += strlen(token);
    return true;
}

static const char *parse_string(Header *header) {
    if (!accept(header, "'") && !accept(header, "\"")) return NULL;
    const char *start = header->next, *end = strchr(start, start[-1]);
    if (!end) return NULL;
    header->next = end + 1;
    return string_copy(header->arena, start, (size_t)(end - start));
}

static bool parse_type(Header *header) {
    HostTensor *tensor = header->tensor;
    if (accept(header, "[")) {
        tensor->refusal = "is a structured array; save its fields as plain arrays";
        return true;
    }
    header->type = parse_string(header);
    return header->type != NULL;
}

/* The type is set after the shape, to which a complex one adds an axis. */
static void set_type(Header *header) {
    HostTensor *tensor = header->tensor;
    const char *descr = header->type, *code = descr + strspn(descr, "<>|=");
    header->is_big_endian = descr[0] == '>';
    if (set_type_by_name(tensor, &TYPE_CODES, code)) return;
    tensor->refusal =
        code[0] == 'O'
            ? "is an object array, which is a pickle; save an array of numbers"
            : string_format(header->arena, "has the type '%s', which Sluice can't read", descr);
}

static bool parse_order(Header *header) {
    header->is_column_major = accept(header, "True");
    return header->is_column_major || accept(header, "False");
}

static bool parse_size(Header *header, int64_t *size) {
    const char *start = header->next;
    for (*size = 0; *header->next >= '0' && *header->next <= '9'; header->next++) {
        if (*size > (INT64_MAX - 9) / 10) return false;
        *size = *size * 10 + (*header->next - '0');
    }
    if (header->next == start) return false;
    accept(header, "L"); /* from Python 2 */
    return true;
}

static bool parse_shape(Header *header) {
    HostTensor *tensor = header->tensor;
    if (!accept(header, "(")) return false;
    while (!accept(header, ")")) {
        if (tensor->rank == HOST_MAX_RANK) {
            tensor->refusal =
                string_format(header->arena, "has more than %d dimensions", HOST_MAX_RANK);
            return true;
        }
        if (!parse_size(header, &tensor->shape[tensor->rank++])) return false;
        if (!accept(header, ",")) return accept(header, ")");
    }
    return true;
}

static bool parse_item(Header *header) {
    const char *key = parse_string(header);
    if (!key || !accept(header, ":")) return false;
    if (string_equal(key, "descr") && !header->has_type)
        return header->has_type = parse_type(header);
    if (string_equal(key, "fortran_order") && !header->has_order)
        return header->has_order = parse_order(header);
    if (string_equal(key, "shape") && !header->has_shape)
        return header->has_shape = parse_shape(header);
    return false;
}

/* Stops early at an array that is refused. */
static bool parse_dictionary(Header *header) {
    if (!accept(header, "{")) return false;
    while (!accept(header, "}")) {
        if (!parse_item(header)) return false;
        if (header->tensor->refusal) return true;
        accept(header, ",");
    }
    return header->has_type && header->has_order && header->has_shape;
}

/* The data */

/* Copies the elements into row-major order and this machine's byte order. */
static bool rearrange(Reading *reading, const Header *header) {
    HostTensor *tensor = header->tensor;
    const unsigned char *source = tensor->data;
    unsigned char *target = tensor_allocate(reading->store, tensor, reading->error);
    if (!target) return false;
    size_t width = element_bytes(tensor->type), stride = width, strides[HOST_MAX_RANK] = {0};
    for (int i = 0; i < tensor->rank; i++) {
        /* In either order, the parts of a complex number lie side by side. */
        int outer = i - tensor->is_complex;
        int axis = header->is_column_major && outer >= 0 ? outer : tensor->rank - 1 - i;
        strides[axis] = stride;
        stride *= (size_t)tensor->shape[axis];
    }
    int64_t position[HOST_MAX_RANK] = {0};
    size_t offset = 0;
    for (int64_t left = tensor_element_count(tensor); left > 0; left--) {
        for (size_t byte = 0; byte < width; byte++)
            *target++ = source[offset + (header->is_big_endian ? width - 1 - byte : byte)];
        for (int axis = tensor->rank - 1; axis >= 0; axis--) {
            offset += strides[axis];
            if (++position[axis] < tensor->shape[axis]) break;
            offset -= strides[axis] * (size_t)position[axis];
            position[axis] = 0;
        }
    }
    return true;
}

static bool read_data(Reading *reading, const Header *header, size_t start) {
    HostTensor *tensor = header->tensor;
    size_t size;
    if (!tensor_byte_size(tensor, &size))
        return reading_fail(reading, "the shape %s is impossibly large",
                            tensor_shape_text(header->arena, tensor));
    if (!reading_require(reading, start, size, "its array")) return false;
    if (start + size < reading->size)
        return reading_fail(reading, "%zu bytes follow the array; save several arrays as .npz",
                            reading->size - start - size);
    tensor->data = reading->bytes + start;
    return (!header->is_big_endian && !header->is_column_major) || rearrange(reading, header);
}

bool npy_parse(Reading *reading, HostTensor *tensor) {
    if (!reading_may_have(reading, 0, MAGIC))
        return reading_fail(reading, "this is not a .npy file");
    if (!reading_require(reading, 0, LENGTH_OFFSET, "its version")) return false;
    int version = reading->bytes[VERSION_OFFSET];
    if (version < 1 || version > 3)
        return reading_fail(reading, "version %d of .npy is not one that Sluice reads", version);
    size_t length_size = version == 1 ? 2 : 4, start = LENGTH_OFFSET + length_size;
    if (!reading_require(reading, LENGTH_OFFSET, length_size, "its header's length")) return false;
    size_t length = load_little_endian(reading->bytes + LENGTH_OFFSET, length_size);
    if (!reading_require(reading, start, length, "its header")) return false;

    Header header = {.arena = reading->store->arena, .tensor = tensor};
    header.next = string_copy(header.arena, (const char *)reading->bytes + start, length);
    if (!parse_dictionary(&header)) return reading_fail(reading, "the .npy header is damaged");
    if (!tensor->refusal) set_type(&header);
    return tensor->refusal || read_data(reading, &header, start + length);
}

bool npy_read(Reading *reading) {
    HostTensor tensor = {0};
    if (!npy_parse(reading, &tensor)) return false;
    if (tensor.refusal) return reading_fail(reading, "the array %s", tensor.refusal);
    return reading_add(reading, tensor);
}

/* Writing */

bool npy_header(const Writing *writing, const HostTensor *tensor, Text *header) {
    const char *code = name_of_type(tensor, &TYPE_CODES);
    int rank = tensor_outer_rank(tensor);
    if (!code)
        return writing_fail(writing, "NumPy has no type for %s; use .safetensors",
                            element_name(tensor->type));
    Text dictionary = {.arena = header->arena};
    text_format(&dictionary, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                element_bytes(tensor->type) == 1 ? '|' : '<', code);
    for (int axis = 0; axis < rank; axis++)
        text_format(&dictionary, "%s%" PRId64, axis ? ", " : "", tensor->shape[axis]);
    text_append(&dictionary, rank == 1 ? ",), }" : "), }");
    while ((LENGTH_OFFSET + 2 + dictionary.length + 1) % HEADER_ALIGNMENT)
        text_append(&dictionary, " ");
    text_append(&dictionary, "\n");

    text_append(header, MAGIC);
    append_little_endian(header, 1, 2); /* version 1.0 */
    append_little_endian(header, dictionary.length, 2);
    text_append(header, text_string(&dictionary));
    return true;
}

bool npy_write(const Writing *writing) {
    const HostTensor *tensor = writing->file->tensors.items[0];
    Text header = {.arena = writing->error->arena};
    if (!npy_header(writing, tensor, &header)) return false;
    fwrite(header.data, 1, header.length, writing->stream);
    write_tensor_data(writing->stream, tensor);
    return true;
}
