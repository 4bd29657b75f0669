/* From bytes to ONNX's messages. protobuf-c says nothing about why it fails, and recurses as deep
 * as a file nests, so the framing is walked first. */
#include "frontend/onnx/graph.h"

#include <string.h>

enum { NESTING_LIMIT = 100, LONGEST_VARINT = 10 };

typedef enum Framing { FRAMING_SOUND, FRAMING_SHORT, FRAMING_FOREIGN, FRAMING_DEEP } Framing;

typedef struct Bytes {
    const uint8_t *next, *end;
} Bytes;

void refuse(Importer *importer, const char *format, ...) {
    Text message = {.arena = importer->arena};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&message, format, arguments);
    va_end(arguments);
    bail_out(&importer->bailout, (Span){0}, "%s: %s", importer->file->path, text_string(&message));
}

const char *printable(Importer *importer, const char *name) {
    if (!name) return "";
    char *copy = arena_copy(importer->arena, name, strlen(name) + 1);
    for (char *c = copy; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 127) *c = '?';
    return copy;
}

static Framing read_varint(Bytes *bytes, uint64_t *value) {
    *value = 0;
    for (int i = 0; i < LONGEST_VARINT; i++) {
        if (bytes->next == bytes->end) return FRAMING_SHORT;
        uint8_t byte = *bytes->next++;
        *value |= (uint64_t)(byte & 127) << 7 * i;
        if (byte < 128) return FRAMING_SOUND;
    }
    return FRAMING_FOREIGN;
}

/* Reads what follows a field's key, up to a payload of `*length` bytes. */
static Framing read_length(Bytes *bytes, uint64_t key, uint64_t *length) {
    uint64_t ignored;
    *length = 0;
    switch (key & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT: return read_varint(bytes, &ignored);
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED: return read_varint(bytes, length);
    case PROTOBUF_C_WIRE_TYPE_32BIT: *length = 4; return FRAMING_SOUND;
    case PROTOBUF_C_WIRE_TYPE_64BIT: *length = 8; return FRAMING_SOUND;
    default: return FRAMING_FOREIGN;
    }
}

static Framing check_framing(const ProtobufCMessageDescriptor *message, Bytes bytes, int depth) {
    if (depth > NESTING_LIMIT) return FRAMING_DEEP;
    while (bytes.next < bytes.end) {
        uint64_t key, length = 0;
        Framing framing = read_varint(&bytes, &key);
        if (!framing)
            framing =
                key >> 3 && !(key >> 32) ? read_length(&bytes, key, &length) : FRAMING_FOREIGN;
        if (framing) return framing;
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(message, (unsigned)(key >> 3));
        if (length > (uint64_t)(bytes.end - bytes.next))
            return field && !depth ? FRAMING_SHORT : FRAMING_FOREIGN;
        Bytes payload = {bytes.next, bytes.next + length};
        if (field && field->type == PROTOBUF_C_TYPE_MESSAGE)
            framing = check_framing(field->descriptor, payload, depth + 1);
        if (framing) return framing == FRAMING_SHORT ? FRAMING_FOREIGN : framing;
        bytes.next = payload.end;
    }
    return FRAMING_SOUND;
}

static void *allocate(void *arena, size_t size) {
    return arena_allocate(arena, size ? size : 1);
}

static void keep(void *arena, void *memory) {
    (void)arena, (void)memory;
}

void *decode_message(Importer *importer, const ProtobufCMessageDescriptor *descriptor,
                     const uint8_t *bytes, size_t size, const char *what) {
    static const char pointer[] = "version https://git-lfs";
    if (size >= strlen(pointer) && !memcmp(bytes, pointer, strlen(pointer)))
        refuse(importer, "this is a Git LFS pointer, not %s; `git lfs pull` fetches the file",
               what);
    Framing framing = check_framing(descriptor, (Bytes){bytes, bytes + size}, 0);
    if (framing == FRAMING_SHORT)
        refuse(importer, "the file is truncated: it ends after %zu bytes, inside a field", size);
    if (framing == FRAMING_DEEP) refuse(importer, "its graphs or types are nested too deeply");
    ProtobufCAllocator allocator = {allocate, keep, importer->arena};
    void *message = framing ? NULL : protobuf_c_message_unpack(descriptor, &allocator, size, bytes);
    if (!message) refuse(importer, "this is not %s, or is damaged", what);
    return message;
}

static void *decode_unknown_field(Importer *importer, const ProtobufCMessageUnknownField *field,
                                  const ProtobufCMessageDescriptor *type) {
    Bytes bytes = {field->data, field->data + field->len};
    uint64_t length;
    read_varint(&bytes, &length);
    return decode_message(importer, type, bytes.next, (size_t)(bytes.end - bytes.next),
                          "an ONNX model");
}

Messages repeated_field(Importer *importer, const ProtobufCMessage *message, unsigned number,
                        const ProtobufCMessageDescriptor *type) {
    Messages found = {0};
    const ProtobufCFieldDescriptor *known =
        protobuf_c_message_descriptor_get_field(message->descriptor, number);
    if (known) {
        const char *start = (const char *)message;
        found.count = (int)*(const size_t *)(start + known->quantifier_offset);
        found.items = *(const void **const *)(start + known->offset);
        return found;
    }
    for (unsigned i = 0; i < message->n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *field = &message->unknown_fields[i];
        if (field->tag == number && field->wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            PUSH(importer->arena, found, decode_unknown_field(importer, field, type));
    }
    return found;
}
