/* safetensors: a 64-bit length, a JSON header of that length, then the tensors' bytes. */
#include "runtime/files/format/format.h"
#include "runtime/files/json.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LENGTH_SIZE = 8, HEADER_LIMIT = 100000000, WIDEST_ELEMENT = 8 };

static const char METADATA_KEY[] = "__metadata__";
static const TypeNames DTYPES = {
    .real = {[ELEMENT_F32] = "F32",
             [ELEMENT_I32] = "I32",
             [ELEMENT_I64] = "I64",
             [ELEMENT_BOOL] = "BOOL",
             [ELEMENT_F16] = "F16",
             [ELEMENT_BF16] = "BF16",
             [ELEMENT_F64] = "F64",
             [ELEMENT_I8] = "I8",
             [ELEMENT_I16] = "I16",
             [ELEMENT_U8] = "U8",
             [ELEMENT_U16] = "U16",
             [ELEMENT_U32] = "U32",
             [ELEMENT_U64] = "U64"},
    .complex = {[ELEMENT_F32] = "C64"},
};

/* Reading */

/* A tensor's place in the data that follows the header. */
typedef struct Extent {
    uint64_t begin, end;
    HostTensor *tensor;
} Extent;

static const char *keep(Reading *reading, const char *string) {
    return string_copy(reading->store->arena, string, strlen(string));
}

static bool is_array_of_sizes(const json_t *array) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *size = json_array_get(array, i);
        if (!json_is_integer(size) || json_integer_value(size) < 0) return false;
    }
    return json_is_array(array);
}

static int64_t size_at(const json_t *array, size_t index) {
    return json_integer_value(json_array_get(array, index));
}

static void describe(Arena *arena, const char *dtype, const json_t *shape, HostTensor *tensor) {
    if (json_array_size(shape) > HOST_MAX_RANK) {
        tensor->refusal = string_format(arena, "has more than %d dimensions", HOST_MAX_RANK);
        return;
    }
    tensor->rank = (int)json_array_size(shape);
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->shape[axis] = size_at(shape, (size_t)axis);
    if (!set_type_by_name(tensor, &DTYPES, dtype))
        tensor->refusal = string_format(arena, "has the type %s, which Sluice can't read", dtype);
}

static bool read_entry(Reading *reading, const char *name, const json_t *entry, Extent *extent) {
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    const json_t *shape = json_object_get(entry, "shape");
    const json_t *offsets = json_object_get(entry, "data_offsets");
    if (!dtype || !is_array_of_sizes(shape) || !is_array_of_sizes(offsets) ||
        json_array_size(offsets) != 2 || size_at(offsets, 0) > size_at(offsets, 1))
        return reading_fail(reading, "tensor '%s' lacks a valid dtype, shape or data_offsets",
                            name);
    HostTensor tensor = {.name = keep(reading, name)};
    describe(reading->store->arena, dtype, shape, &tensor);
    *extent = (Extent){(uint64_t)size_at(offsets, 0), (uint64_t)size_at(offsets, 1), NULL};
    size_t size;
    if (!tensor.refusal &&
        !(tensor_byte_size(&tensor, &size) && size == extent->end - extent->begin))
        return reading_fail(reading, "tensor '%s' has %" PRIu64 " bytes, which doesn't fit %s%s",
                            name, extent->end - extent->begin, dtype,
                            tensor_shape_text(reading->store->arena, &tensor));
    if (!reading_add(reading, tensor)) return false;
    extent->tensor = LAST(reading->file->tensors);
    return true;
}

static bool read_metadata(Reading *reading, json_t *metadata) {
    if (!json_is_object(metadata) && !json_is_null(metadata))
        return reading_fail(reading, "%s is not a JSON object", METADATA_KEY);
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value) {
        if (!json_is_string(value))
            return reading_fail(reading, "the metadata '%s' is not a string", key);
        MetadataEntry entry = {keep(reading, key), keep(reading, json_string_value(value))};
        PUSH(reading->store->arena, reading->file->metadata, entry);
    }
    return true;
}

static int compare_extents(const void *left_extent, const void *right_extent) {
    const Extent *left = left_extent, *right = right_extent;
    if (left->begin != right->begin) return left->begin < right->begin ? -1 : 1;
    return (left->end > right->end) - (left->end < right->end);
}

/* The tensors must tile the data exactly. */
static bool place_tensors(Reading *reading, Extent *extents, size_t count, size_t data_start) {
    qsort(extents, count, sizeof *extents, compare_extents);
    uint64_t end = 0;
    for (size_t i = 0; i < count; end = extents[i++].end)
        if (extents[i].begin != end)
            return reading_fail(reading, "the file is damaged: tensor '%s' %s",
                                extents[i].tensor->name,
                                extents[i].begin < end ? "overlaps another" : "follows a gap");
    if (!reading_require(reading, data_start, end, "its tensors")) return false;
    if (data_start + end < reading->size)
        return reading_fail(reading,
                            "the file is damaged: %" PRIu64 " bytes follow its last tensor",
                            reading->size - data_start - end);
    for (size_t i = 0; i < count; i++)
        if (!extents[i].tensor->refusal)
            extents[i].tensor->data = reading->bytes + data_start + extents[i].begin;
    return true;
}

static bool read_header(Reading *reading, json_t *header, size_t data_start) {
    Extent *extents = NEW_ARRAY(reading->store->arena, Extent, json_object_size(header));
    size_t count = 0;
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry) {
        bool ok = string_equal(name, METADATA_KEY)
                      ? read_metadata(reading, entry)
                      : read_entry(reading, name, entry, &extents[count++]);
        if (!ok) return false;
    }
    return place_tensors(reading, extents, count, data_start);
}

/* JSON may hold a NUL, which C's strings can't, so it is read as the replacement character. */
static const char *replace_nuls(Arena *arena, const unsigned char *bytes, size_t size) {
    static const char NUL[] = "\\u0000", REPLACEMENT[] = "\\ufffd";
    char *text = memcpy(arena_allocate(arena, size + 1), bytes, size);
    for (char *escape = text; (escape = strchr(escape, '\\')) && escape[1]; escape += 2)
        if (!strncmp(escape, NUL, sizeof NUL - 1))
            memcpy(escape, REPLACEMENT, sizeof REPLACEMENT - 1);
    return text;
}

static json_t *parse_header(Reading *reading, size_t size) {
    const char *text = replace_nuls(reading->store->arena, reading->bytes + LENGTH_SIZE, size);
    json_error_t cause;
    json_t *json = json_loadb(text, size, JSON_REJECT_DUPLICATES, &cause);
    if (!json) reading_fail(reading, "the header is not valid JSON: %s", cause.text);
    return json;
}

static bool may_start_object(const Reading *reading, size_t offset) {
    while (offset < reading->size && reading->bytes[offset] &&
           strchr(" \t\r\n", reading->bytes[offset]))
        offset++;
    return reading_may_have(reading, offset, "{");
}

bool safetensors_read(Reading *reading) {
    if (!reading_require(reading, 0, LENGTH_SIZE, "its header's length")) return false;
    uint64_t length = load_little_endian(reading->bytes, LENGTH_SIZE);
    if (length > UINT32_MAX || !may_start_object(reading, LENGTH_SIZE))
        return reading_fail(reading, "this is not a safetensors file");
    if (length > HEADER_LIMIT)
        return reading_fail(reading, "its header is longer than %d bytes", HEADER_LIMIT);
    if (!reading_require(reading, LENGTH_SIZE, length, "its header")) return false;
    json_t *header = parse_header(reading, length);
    bool ok = header && read_header(reading, header, LENGTH_SIZE + length);
    json_decref(header);
    return ok;
}

/* Writing */

/* Wider types go first, which aligns every tensor without padding. Returns their order. */
static int *order_by_width(Arena *arena, const TensorFile *file) {
    int *order = NEW_ARRAY(arena, int, file->tensors.count), count = 0;
    for (size_t width = WIDEST_ELEMENT; width; width /= 2)
        EACH (i, file->tensors)
            if (((size_t)element_bytes(file->tensors.items[i]->type)
                 << file->tensors.items[i]->is_complex) == width)
                order[count++] = i;
    return order;
}

static json_t *entry_for(const HostTensor *tensor, size_t offset) {
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor_outer_rank(tensor); axis++)
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    size_t end = offset + tensor_data_size(tensor);
    return json_pack("{s:s, s:o, s:[I, I]}", "dtype", name_of_type(tensor, &DTYPES), "shape", shape,
                     "data_offsets", (json_int_t)offset, (json_int_t)end);
}

static bool add_metadata(const Writing *writing, json_t *header) {
    if (!writing->file->metadata.count) return true;
    json_t *metadata = json_object();
    json_object_set_new(header, METADATA_KEY, metadata);
    EACH (i, writing->file->metadata) {
        MetadataEntry entry = writing->file->metadata.items[i];
        if (json_object_set_new(metadata, entry.key, json_string(entry.value)) != 0)
            return writing_fail(writing, "the metadata '%s' is not UTF-8", entry.key);
    }
    return true;
}

static bool add_entries(const Writing *writing, const int *order, json_t *header) {
    const TensorFile *file = writing->file;
    size_t *offsets = NEW_ARRAY(writing->error->arena, size_t, file->tensors.count), end = 0;
    EACH (i, file->tensors) {
        offsets[order[i]] = end;
        end += tensor_data_size(file->tensors.items[order[i]]);
    }
    EACH (i, file->tensors) {
        const HostTensor *tensor = file->tensors.items[i];
        if (string_equal(tensor->name, METADATA_KEY) ||
            json_object_set_new(header, tensor->name, entry_for(tensor, offsets[i])) != 0)
            return writing_fail(writing, "a tensor can't be named '%s' here", tensor->name);
    }
    return true;
}

static int append_json(const char *bytes, size_t size, void *text) {
    text_append_bytes(text, bytes, size);
    return 0;
}

bool safetensors_write(const Writing *writing) {
    EACH (i, writing->file->tensors)
        if (!name_of_type(writing->file->tensors.items[i], &DTYPES))
            return writing_fail(writing, "safetensors has no type for %s; use .npz",
                                tensor_element_name(writing->file->tensors.items[i]));
    Text text = {.arena = writing->error->arena};
    const int *order = order_by_width(text.arena, writing->file);
    json_t *header = json_object();
    bool ok = add_metadata(writing, header) && add_entries(writing, order, header) &&
              (json_dump_callback(header, append_json, &text, JSON_COMPACT) == 0 ||
               writing_fail(writing, "out of memory"));
    json_decref(header);
    if (!ok) return false;
    while (text.length % WIDEST_ELEMENT)
        text_append(&text, " ");
    uint64_t length = text.length;
    fwrite(&length, 1, LENGTH_SIZE, writing->stream);
    fwrite(text.data, 1, text.length, writing->stream);
    EACH (i, writing->file->tensors)
        write_tensor_data(writing->stream, writing->file->tensors.items[order[i]]);
    return true;
}
