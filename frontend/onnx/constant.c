/* A tensor's elements, from raw bytes, typed fields or an external file. */
#include "frontend/onnx/graph.h"

#include "support/file.h"
#include "support/path.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define DATA_TYPE(name) ONNX__TENSOR_PROTO__DATA_TYPE__##name

/* These are newer than the oldest onnx.proto that builds. */
enum {
    DATA_TYPE_E4M3FN = 17,
    DATA_TYPE_E4M3FNUZ,
    DATA_TYPE_E5M2,
    DATA_TYPE_E5M2FNUZ,
    DATA_TYPE_UINT4,
    DATA_TYPE_INT4,
    DATA_TYPE_E2M1,
    DATA_TYPE_E8M0,
    DATA_TYPE_UINT2,
    DATA_TYPE_INT2
};

/* Which codes of a float of 8 bits or fewer aren't finite. */
typedef enum Specials {
    SPECIALS_NONE,
    SPECIALS_IEEE,          /* those with the greatest exponent */
    SPECIALS_ALL_ONES,      /* the greatest of each sign is NaN */
    SPECIALS_NEGATIVE_ZERO, /* that code is NaN */
} Specials;

typedef struct DataType {
    const char *name;
    int bits;        /* 0 if it isn't supported */
    Element element; /* what a tensor of it is stored as, once it is read */
    bool is_signed;
    int fraction_bits, bias; /* of a float of 8 bits or fewer; no other type has a bias */
    Specials specials;
} DataType;

static const DataType data_types[] = {
    [DATA_TYPE(UNDEFINED)] = {"undefined", .bits = 0},
    [DATA_TYPE(FLOAT)] = {"float", 32, .element = ELEMENT_F32},
    [DATA_TYPE(UINT8)] = {"uint8", 8, .element = ELEMENT_U8},
    [DATA_TYPE(INT8)] = {"int8", 8, ELEMENT_I8, .is_signed = true},
    [DATA_TYPE(UINT16)] = {"uint16", 16, .element = ELEMENT_I32},
    [DATA_TYPE(INT16)] = {"int16", 16, ELEMENT_I16, .is_signed = true},
    [DATA_TYPE(INT32)] = {"int32", 32, ELEMENT_I32, .is_signed = true},
    [DATA_TYPE(INT64)] = {"int64", 64, ELEMENT_I64, .is_signed = true},
    [DATA_TYPE(STRING)] = {"string", .bits = 0},
    [DATA_TYPE(BOOL)] = {"bool", 8, .element = ELEMENT_BOOL},
    [DATA_TYPE(FLOAT16)] = {"float16", 16, .element = ELEMENT_F16},
    [DATA_TYPE(DOUBLE)] = {"double", 64, .element = ELEMENT_F64},
    [DATA_TYPE(UINT32)] = {"uint32", 32, .element = ELEMENT_I64},
    [DATA_TYPE(UINT64)] = {"uint64", 64, .element = ELEMENT_I64},
    [DATA_TYPE(COMPLEX64)] = {"complex64", .bits = 0},
    [DATA_TYPE(COMPLEX128)] = {"complex128", .bits = 0},
    [DATA_TYPE(BFLOAT16)] = {"bfloat16", 16, .element = ELEMENT_BF16},
    [DATA_TYPE_E4M3FN] = {"float8e4m3fn", 8, ELEMENT_F32, true, 3, 7, SPECIALS_ALL_ONES},
    [DATA_TYPE_E4M3FNUZ] = {"float8e4m3fnuz", 8, ELEMENT_F32, true, 3, 8, SPECIALS_NEGATIVE_ZERO},
    [DATA_TYPE_E5M2] = {"float8e5m2", 8, ELEMENT_F32, true, 2, 15, SPECIALS_IEEE},
    [DATA_TYPE_E5M2FNUZ] = {"float8e5m2fnuz", 8, ELEMENT_F32, true, 2, 16, SPECIALS_NEGATIVE_ZERO},
    [DATA_TYPE_E2M1] = {"float4e2m1", 4, ELEMENT_F32, true, 1, 1, SPECIALS_NONE},
    [DATA_TYPE_E8M0] = {"float8e8m0", 8, ELEMENT_F32, false, 0, 127, SPECIALS_ALL_ONES},
    [DATA_TYPE_UINT4] = {"uint4", 4, .element = ELEMENT_U8},
    [DATA_TYPE_INT4] = {"int4", 4, ELEMENT_I8, .is_signed = true},
    [DATA_TYPE_UINT2] = {"uint2", 2, .element = ELEMENT_U8},
    [DATA_TYPE_INT2] = {"int2", 2, ELEMENT_I8, .is_signed = true},
};

static DataType describe(int data_type) {
    bool is_listed =
        data_type >= 0 && data_type < COUNT_OF(data_types) && data_types[data_type].name;
    return is_listed ? data_types[data_type]
                     : (DataType){.name = "a float of 6 bits, or a newer type"};
}

const char *data_type_name(int data_type) {
    return describe(data_type).name;
}

Element element_of_data_type(int data_type) {
    return describe(data_type).bits ? describe(data_type).element : ELEMENT_COUNT;
}

Element working_element(Element stored) {
    return element_is_half(stored) ? ELEMENT_F32 : stored;
}

bool data_type_is_element(int data_type) {
    DataType type = describe(data_type);
    return type.bits == 8 * element_bytes(type.element) && data_type != DATA_TYPE(UINT64);
}

int held_type_of(int data_type) {
    DataType type = describe(data_type);
    bool is_held = element_is_half(type.element) || !data_type_is_element(data_type);
    return type.bits && is_held ? data_type : 0;
}

int data_type_bits(int data_type) {
    return describe(data_type).bits;
}

bool data_type_is_signed(int data_type) {
    return describe(data_type).is_signed;
}

static const char *external_field(const Onnx__TensorProto *proto, const char *key) {
    for (size_t i = 0; i < proto->n_external_data; i++)
        if (proto->external_data[i]->key && string_equal(proto->external_data[i]->key, key))
            return proto->external_data[i]->value;
    return NULL;
}

static bool is_under(Arena *arena, const char *path, const char *folder) {
    const char *start = path_resolve(arena, *folder ? folder : ".");
    size_t length = start ? strlen(start) : 0;
    return start && !strncmp(path, start, length) && (path[length] == '/' || length == 1);
}

/* A download cache links both files into one store, so the model's real folder counts too. */
static const char *external_path(Importer *importer, const char *name, const char *location) {
    Arena *arena = importer->arena;
    const char *folder = path_folder(arena, importer->file->path);
    const char *path = string_format(arena, "%s%s", folder, location);
    bool escapes = *location == '/' || strstr(string_format(arena, "/%s/", location), "/../");
    const char *real = escapes ? NULL : path_resolve(arena, path);
    if (!escapes && !real)
        refuse(importer, "the tensor `%s` has its data in %s: %s", name, printable(importer, path),
               strerror(errno));
    const char *model = path_resolve(arena, importer->file->path);
    if (escapes || (!is_under(arena, real, folder) &&
                    !(model && is_under(arena, real, path_folder(arena, model)))))
        refuse(importer, "the tensor `%s` has its data in `%s`, outside the model's folder", name,
               printable(importer, location));
    struct stat status;
    if (stat(real, &status) || !S_ISREG(status.st_mode))
        refuse(importer, "the tensor `%s` has its data in `%s`, which is no ordinary file", name,
               printable(importer, location));
    return path;
}

static const Source *external_file(Importer *importer, const char *name, const char *location) {
    Source *file = map_get_string(&importer->data_files, location);
    if (file) return file;
    file = NEW(importer->arena, Source);
    file->path = external_path(importer, name, location);
    Error error = {.arena = importer->arena};
    file->text = file_read_text(importer->arena, file->path, &file->length, &error);
    if (!file->text) refuse(importer, "%s", error.message);
    map_set_string(importer->arena, &importer->data_files, location, file);
    PUSH(importer->arena, importer->import->data_paths, file->path);
    return file;
}

static uint64_t external_number(Importer *importer, const Onnx__TensorProto *proto,
                                const char *name, const char *key, uint64_t fallback) {
    const char *text = external_field(proto, key);
    if (!text) return fallback;
    if (!*text || text[strspn(text, "0123456789")])
        refuse(importer, "the tensor `%s` has the %s `%s`", name, key, printable(importer, text));
    return strtoull(text, NULL, 10);
}

static ProtobufCBinaryData external_bytes(Importer *importer, const Onnx__TensorProto *proto,
                                          const char *name, size_t size) {
    const char *location = external_field(proto, "location");
    if (!location) refuse(importer, "the tensor `%s` doesn't say where its data is", name);
    const Source *file = external_file(importer, name, location);
    uint64_t offset = external_number(importer, proto, name, "offset", 0);
    uint64_t length = external_number(importer, proto, name, "length", size);
    if (offset > file->length || length > file->length - offset)
        refuse(importer,
               "%s is truncated: it has %zu bytes, but the tensor `%s` takes %" PRIu64
               " from offset %" PRIu64,
               file->path, file->length, name, length, offset);
    return (ProtobufCBinaryData){length, (uint8_t *)file->text + offset};
}

/* A type without a fraction has no zero or denormal numbers either. */
static double small_float(DataType type, int code) {
    int greatest = (1 << (type.bits - type.is_signed)) - 1, size = code & greatest;
    int unit = 1 << type.fraction_bits, exponent = size / unit, fraction = size % unit;
    double sign = code > greatest ? -1 : 1;
    if (type.specials == SPECIALS_IEEE && exponent == greatest / unit)
        return fraction ? NAN : sign * INFINITY;
    if ((type.specials == SPECIALS_ALL_ONES && size == greatest) ||
        (type.specials == SPECIALS_NEGATIVE_ZERO && code == greatest + 1))
        return NAN;
    int digits = exponent || !type.fraction_bits ? unit + fraction : 2 * fraction;
    return sign * ldexp(digits, exponent - type.bias - type.fraction_bits);
}

/* The element in the lowest bits of a word. */
static Scalar scalar_of_bits(DataType type, uint64_t word) {
    if (type.bias) return (Scalar){.real = small_float(type, (int)(word % (1U << type.bits)))};
    if (type.bits == 64) return scalar_load(type.element, &word, 0);
    if (type.element == ELEMENT_F32)
        return scalar_load(type.element, &(uint32_t){(uint32_t)word}, 0);
    if (element_is_half(type.element))
        return scalar_load(type.element, &(uint16_t){(uint16_t)word}, 0);
    int64_t range = INT64_C(1) << type.bits, value = (int64_t)(word & (uint64_t)(range - 1));
    return (Scalar){.integer = type.is_signed && value >= range / 2 ? value - range : value};
}

/* Elements of fewer than 8 bits share a byte, the first in its lowest bits. */
static Scalar raw_item(DataType type, const uint8_t *bytes, int64_t position) {
    int64_t start = position * type.bits;
    uint64_t word = 0;
    for (int i = 0; 8 * i < type.bits; i++)
        word |= (uint64_t)bytes[start / 8 + i] << 8 * i;
    return scalar_of_bits(type, word >> start % 8);
}

/* How many elements each number of a typed field holds. */
static int per_field(DataType type) {
    return type.bits < 8 ? 8 / type.bits : 1;
}

static size_t field_count(const Onnx__TensorProto *proto) {
    switch (proto->data_type) {
    case DATA_TYPE(FLOAT): return proto->n_float_data;
    case DATA_TYPE(DOUBLE): return proto->n_double_data;
    case DATA_TYPE(INT64): return proto->n_int64_data;
    case DATA_TYPE(UINT32):
    case DATA_TYPE(UINT64): return proto->n_uint64_data;
    default: return proto->n_int32_data;
    }
}

static Scalar field_item(const Onnx__TensorProto *proto, DataType type, int64_t position) {
    switch (proto->data_type) {
    case DATA_TYPE(FLOAT): return (Scalar){.real = proto->float_data[position]};
    case DATA_TYPE(DOUBLE): return (Scalar){.real = proto->double_data[position]};
    case DATA_TYPE(INT64): return (Scalar){.integer = proto->int64_data[position]};
    case DATA_TYPE(UINT32):
    case DATA_TYPE(UINT64): return scalar_of_bits(type, proto->uint64_data[position]);
    default: break;
    }
    uint32_t word = (uint32_t)proto->int32_data[position / per_field(type)];
    return scalar_of_bits(type, word >> position % per_field(type) * type.bits);
}

Scalar constant_item(const OnnxTensor *constant, int64_t position) {
    return scalar_load(constant->element, constant->data, position);
}

static OnnxTensor *read_shape(Importer *importer, const Onnx__TensorProto *proto,
                              const char *name) {
    OnnxTensor *tensor = NEW(importer->arena, OnnxTensor);
    *tensor = (OnnxTensor){name, element_of_data_type(proto->data_type), .count = 1};
    if (tensor->element == ELEMENT_COUNT)
        refuse(importer, "the tensor `%s` holds %s, which isn't supported", name,
               data_type_name(proto->data_type));
    if (proto->n_dims > MAX_RANK)
        refuse(importer, "the tensor `%s` has more than %d axes", name, MAX_RANK);
    for (; tensor->rank < (int)proto->n_dims; tensor->rank++) {
        int64_t extent = tensor->shape[tensor->rank] = proto->dims[tensor->rank];
        if (extent < 0 || extent > DIMENSION_LIMIT ||
            (double)tensor->count * (double)extent > 0x1p40)
            refuse(importer, "the tensor `%s` has an impossible extent, %" PRId64, name, extent);
        tensor->count *= extent;
    }
    return tensor;
}

const OnnxTensor *read_constant(Importer *importer, const Onnx__TensorProto *proto,
                                const char *name) {
    OnnxTensor *tensor = read_shape(importer, proto, name);
    DataType type = describe(proto->data_type);
    size_t count = (size_t)tensor->count, size = (count * (size_t)type.bits + 7) / 8;
    ProtobufCBinaryData raw = proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL
                                  ? external_bytes(importer, proto, name, size)
                                  : proto->raw_data;
    if (raw.len ? raw.len != size : field_count(proto) != (type.bits < 8 ? size : count))
        refuse(importer, "the tensor `%s` should have %zu elements of %s, but has %zu %s", name,
               count, type.name, raw.len ? raw.len : field_count(proto),
               raw.len || type.bits < 8 ? "bytes" : "of them");
    void *data =
        arena_allocate(importer->arena, count * (size_t)element_bytes(tensor->element) + 1);
    for (int64_t i = 0; i < tensor->count; i++)
        scalar_store(tensor->element, data, i,
                     raw.len ? raw_item(type, raw.data, i) : field_item(proto, type, i));
    tensor->data = data;
    for (int64_t i = 0; proto->data_type == DATA_TYPE(UINT64) && i < tensor->count; i++)
        if (constant_item(tensor, i).integer < 0)
            refuse(importer, "the tensor `%s` holds a uint64 of 2 ** 63 or more", name);
    return tensor;
}

const OnnxTensor *read_constant_node(Importer *importer, const Node *node) {
    if (node->attributes.count != 1) return NULL;
    const char *kind = node->attributes.items[0].name, *name = node->outputs.items[0]->name;
    Onnx__AttributeProto value = *node->attributes.items[0].value;
    if (string_equal(kind, "value") && value.t)
        return element_of_data_type(value.t->data_type) == ELEMENT_COUNT
                   ? NULL
                   : read_constant(importer, value.t, name);
    Onnx__TensorProto proto = ONNX__TENSOR_PROTO__INIT;
    bool is_list = string_ends_with(kind, "s");
    int64_t count = 1;
    if (string_equal(kind, is_list ? "value_floats" : "value_float")) {
        if (is_list) count = (int64_t)value.n_floats;
        proto.data_type = DATA_TYPE(FLOAT);
        proto.float_data = is_list ? value.floats : &value.f;
    } else if (string_equal(kind, is_list ? "value_ints" : "value_int")) {
        if (is_list) count = (int64_t)value.n_ints;
        proto.data_type = DATA_TYPE(INT64);
        proto.int64_data = is_list ? value.ints : &value.i;
    } else {
        return NULL;
    }
    proto.n_float_data = proto.n_int64_data = (size_t)count;
    proto.n_dims = is_list;
    proto.dims = &count;
    return read_constant(importer, &proto, name);
}

static bool is_filled(const OnnxTensor *constant) {
    for (int64_t i = 1; i < constant->count; i++)
        if (constant_item(constant, i).integer != constant_item(constant, 0).integer) return false;
    return constant->count > 0;
}

const Contents *constant_contents(Importer *importer, const OnnxTensor *constant) {
    Contents *contents = NEW(importer->arena, Contents);
    *contents = (Contents){{working_element(constant->element), {.rank = constant->rank}},
                           .is_filled = is_filled(constant)};
    if (!contents->is_filled && constant->count > CONTENTS_LIMIT) return NULL;
    for (int axis = 0; axis < constant->rank; axis++)
        contents->type.shape.extents[axis] = size_constant(&importer->sizes, constant->shape[axis]);
    contents->count = contents->is_filled ? 1 : (int)constant->count;
    contents->items = NEW_ARRAY(importer->arena, Number, contents->count + 1);
    EACH (i, *contents)
        contents->items[i].scalar = constant_item(constant, i);
    return contents;
}
