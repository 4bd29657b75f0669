/* Makes a tensor from the arguments of the function in torch/_utils.py that would rebuild it. */
#include "runtime/files/complex.h"
#include "runtime/files/format/pytorch.h"

#define REBUILD "torch._utils._rebuild_"
#define REBUILD_SUBCLASS "torch._tensor._rebuild_from_type_v2"

/* A view may repeat its storage without end, so its copy is held to the size of the file. */
enum { COPIES_PER_FILE = 16, SPARE_COPIED_BYTES = 1 << 26 };
/* The positions in a persistent value, and in the arguments of _rebuild_tensor_v2 and _v3. */
enum { ID_TAG, ID_CLASS, ID_KEY, ID_DEVICE, ID_LENGTH, ID_LEGACY_VIEW };
enum { STORAGE, OFFSET, SHAPE, STRIDES, REQUIRES_GRAD, HOOKS, DTYPE };

#define TYPE(storage, dtype) "torch." storage "Storage", "torch." dtype

static const TorchType TYPES[] = {
    {TYPE("Float", "float32"), 4, ELEMENT_F32, false},
    {TYPE("Double", "float64"), 8, ELEMENT_F64, false},
    {TYPE("Half", "float16"), 2, ELEMENT_F16, false},
    {TYPE("BFloat16", "bfloat16"), 2, ELEMENT_BF16, false},
    {TYPE("Long", "int64"), 8, ELEMENT_I64, false},
    {TYPE("Int", "int32"), 4, ELEMENT_I32, false},
    {TYPE("Short", "int16"), 2, ELEMENT_I16, false},
    {TYPE("Char", "int8"), 1, ELEMENT_I8, false},
    {TYPE("Byte", "uint8"), 1, ELEMENT_U8, false},
    {TYPE("Bool", "bool"), 1, ELEMENT_BOOL, false},
    {TYPE("ComplexFloat", "complex64"), 8, ELEMENT_F32, true},
    {TYPE("ComplexDouble", "complex128"), 16, ELEMENT_F64, true},
    {TYPE("QInt8", "qint8"), 1, ELEMENT_COUNT, false},
    {TYPE("QUInt8", "quint8"), 1, ELEMENT_COUNT, false},
    {TYPE("QInt32", "qint32"), 4, ELEMENT_COUNT, false},
    {TYPE("storage.Untyped", "uint8"), 1, ELEMENT_U8, false},
    {NULL, "torch.uint16", 2, ELEMENT_U16, false},
    {NULL, "torch.uint32", 4, ELEMENT_U32, false},
    {NULL, "torch.uint64", 8, ELEMENT_U64, false},
};

/* Old files name a GPU's storages apart, as in torch.cuda.FloatStorage. */
static const TorchType *find_type(Arena *arena, const char *name) {
    static const char CUDA[] = "torch.cuda.";
    if (!strncmp(name, CUDA, strlen(CUDA)))
        name = string_format(arena, "torch.%s", name + strlen(CUDA));
    for (int i = 0; i < COUNT_OF(TYPES); i++)
        if (string_equal(name, TYPES[i].storage) || string_equal(name, TYPES[i].dtype))
            return &TYPES[i];
    return NULL;
}

/* NULL unless the list has a value of that kind there. */
static const Pickled *item_at(PickledList list, int index, PickleKind kind) {
    return index < list.count && list.items[index]->kind == kind ? list.items[index] : NULL;
}

/* Negative if the list has no size there. */
static int64_t size_at(PickledList list, int index) {
    const Pickled *size = item_at(list, index, PICKLE_INTEGER);
    return size ? size->integer : -1;
}

static bool describe_storage(Reading *reading, PickledList id, TorchStorage *storage) {
    const Pickled *class = item_at(id, ID_CLASS, PICKLE_GLOBAL);
    int64_t length = size_at(id, ID_LENGTH);
    if (!class || !item_at(id, ID_KEY, PICKLE_STRING) || length < 0)
        return reading_fail(reading, "the file is damaged: a storage's description is not valid");
    if (item_at(id, ID_LEGACY_VIEW, PICKLE_SEQUENCE))
        return reading_fail(reading, "it has a view of a storage, as PyTorch no longer writes; "
                                     "load it and save it again");
    storage->type = find_type(reading->store->arena, class->text);
    if (!storage->type)
        return reading_fail(reading, "it has a `%s`, which Sluice can't read", class->text);
    return !__builtin_mul_overflow(length, storage->type->bytes, &storage->size) ||
           reading_fail(reading, "the file is damaged: a storage is impossibly large");
}

bool is_torch_storage(const Pickled *value) {
    if (value->kind != PICKLE_PERSISTENT) return false;
    const Pickled *tag = item_at(value->arguments->items, ID_TAG, PICKLE_STRING);
    return tag && string_equal(tag->text, "storage");
}

TorchStorage *torch_storage(TorchFile *file, const Pickled *persistent) {
    Arena *arena = file->reading->store->arena;
    PickledList id = persistent->arguments->items;
    TorchStorage described = {0};
    if (!describe_storage(file->reading, id, &described)) return NULL;
    const char *key = id.items[ID_KEY]->text;
    TorchStorage *storage = map_get_string(&file->storages, key);
    if (!storage) {
        storage = arena_copy(arena, &described, sizeof described);
        map_set_string(arena, &file->storages, key, storage);
    }
    if (storage->size == described.size && (storage->type == described.type || !storage->size))
        return storage;
    reading_fail(file->reading, "the file is damaged: storage %s has two descriptions", key);
    return NULL;
}

/* Views */

/* The offset and the strides count elements, a complex number being one. */
typedef struct View {
    const TorchType *type;
    int64_t offset, strides[HOST_MAX_RANK];
    int rank;
} View;

static bool read_view(PickledList arguments, View *view, HostTensor *tensor) {
    PickledList shape = arguments.items[SHAPE]->items, strides = arguments.items[STRIDES]->items;
    view->rank = tensor->rank = shape.count;
    view->offset = size_at(arguments, OFFSET);
    EACH (axis, shape) {
        tensor->shape[axis] = size_at(shape, axis);
        view->strides[axis] = size_at(strides, axis);
        if (view->strides[axis] < 0) return false;
    }
    tensor->type = view->type->element;
    if (view->type->is_complex) tensor_declare_complex(tensor);
    return view->offset >= 0 && strides.count == shape.count &&
           tensor_byte_size(tensor, &(size_t){0});
}

static bool lies_within(const View *view, const HostTensor *tensor, const TorchStorage *storage) {
    int64_t last = view->offset, span;
    for (int axis = 0; axis < view->rank; axis++)
        if (__builtin_mul_overflow(tensor->shape[axis] - 1, view->strides[axis], &span) ||
            __builtin_add_overflow(last, span, &last))
            return false;
    return (uint64_t)last < storage->size / (uint64_t)view->type->bytes;
}

static bool is_contiguous(const View *view, const HostTensor *tensor) {
    int64_t stride = 1;
    for (int axis = view->rank - 1; axis >= 0; stride *= tensor->shape[axis--])
        if (tensor->shape[axis] > 1 && view->strides[axis] != stride) return false;
    return true;
}

/* Copies the part that starts at `source` and has the axes from `axis` on. Returns the copy's end.
 */
static char *gather(const View *view, const int64_t *shape, int axis, const char *source,
                    char *target) {
    size_t width = (size_t)view->type->bytes, stride = (size_t)view->strides[axis] * width;
    for (size_t i = 0; i < (size_t)shape[axis]; i++) {
        const char *part = source + i * stride;
        target = axis + 1 < view->rank ? gather(view, shape, axis + 1, part, target)
                                       : (char *)memcpy(target, part, width) + width;
    }
    return target;
}

static bool make_contiguous(TorchFile *file, const View *view, HostTensor *tensor) {
    Reading *reading = file->reading;
    const char *source = tensor->data;
    size_t size = tensor_data_size(tensor);
    if (size > COPIES_PER_FILE * reading->size + SPARE_COPIED_BYTES - file->copied) {
        tensor->data = NULL;
        tensor->refusal = "is a view that is far larger than its file; save it contiguous()";
        return true;
    }
    file->copied += size;
    char *copy = tensor_allocate(reading->store, tensor, reading->error);
    return copy && gather(view, tensor->shape, 0, source, copy);
}

/* Tensors */

static bool fail_damaged(TorchFile *file, const HostTensor *tensor, const char *fault) {
    return reading_fail(file->reading, "the file is damaged: tensor '%s' %s", tensor->name, fault);
}

/* The last argument may be a dictionary, which says that the numbers are yet to be conjugated or
 * negated. */
static const char *find_refusal(PickledList arguments, const TorchType *type) {
    if (!type || type->element == ELEMENT_COUNT) return "has a type that Sluice can't read";
    if (arguments.items[SHAPE]->items.count > HOST_MAX_RANK) return "has too many dimensions";
    if (LAST(arguments)->kind == PICKLE_DICTIONARY && LAST(arguments)->pairs.count)
        return "is a conjugated or negated view; save it after resolve_conj() and resolve_neg()";
    return NULL;
}

static bool rebuild_dense(TorchFile *file, PickledList arguments, bool has_dtype,
                          HostTensor *tensor) {
    const Pickled *dtype = item_at(arguments, DTYPE, PICKLE_GLOBAL);
    if (!item_at(arguments, STORAGE, PICKLE_PERSISTENT) ||
        !item_at(arguments, SHAPE, PICKLE_SEQUENCE) ||
        !item_at(arguments, STRIDES, PICKLE_SEQUENCE) || (has_dtype && !dtype))
        return fail_damaged(file, tensor, "lacks a storage, a shape or a type");
    const TorchStorage *storage = torch_storage(file, arguments.items[STORAGE]);
    if (!storage || !storage->bytes) return fail_damaged(file, tensor, "has lost its storage");
    Arena *arena = file->reading->store->arena;
    View view = {.type = has_dtype ? find_type(arena, dtype->text) : storage->type};
    tensor->refusal = find_refusal(arguments, view.type);
    if (tensor->refusal) return true;
    if (!read_view(arguments, &view, tensor))
        return fail_damaged(file, tensor, "has an impossible shape or strides");
    if (tensor->refusal) return true;
    tensor->data = storage->bytes;
    if (!tensor_element_count(tensor)) return true;
    if (!lies_within(&view, tensor, storage))
        return fail_damaged(file, tensor, "reaches past its storage");
    tensor->data = storage->bytes + view.offset * view.type->bytes;
    return is_contiguous(&view, tensor) || make_contiguous(file, &view, tensor);
}

bool is_torch_tensor(const Pickled *value) {
    return value->kind == PICKLE_CALL && (!strncmp(value->text, REBUILD, strlen(REBUILD)) ||
                                          string_equal(value->text, REBUILD_SUBCLASS));
}

/* A Parameter has its tensor as its first argument. So does a tensor from a device such as a TPU,
 * whose copy has its type. */
static const Pickled *without_wrapper(const Pickled *call) {
    bool is_wrapper = string_equal(call->text, REBUILD "parameter") ||
                      string_equal(call->text, REBUILD "parameter_with_state") ||
                      string_equal(call->text, REBUILD "device_tensor_from_cpu_tensor");
    const Pickled *inner = item_at(call->arguments->items, 0, PICKLE_CALL);
    return is_wrapper && inner ? inner : call;
}

/* A tensor that has attributes is given by a function, a class and that function's arguments. A
 * subclass may mean anything by its numbers, so only Tensor itself is taken. */
static Pickled without_attributes(const Pickled *call) {
    PickledList parts = call->arguments->items;
    const Pickled *function = item_at(parts, 0, PICKLE_GLOBAL);
    const Pickled *class = item_at(parts, 1, PICKLE_GLOBAL);
    if (!string_equal(call->text, REBUILD_SUBCLASS) || !function || !class ||
        !string_equal(class->text, "torch.Tensor") || !item_at(parts, 2, PICKLE_SEQUENCE))
        return *call;
    return (Pickled){PICKLE_CALL, .text = function->text, .arguments = parts.items[2]};
}

bool torch_tensor(TorchFile *file, const Pickled *call, HostTensor *tensor) {
    Pickled plain = without_attributes(without_wrapper(call));
    bool has_dtype = string_equal(plain.text, REBUILD "tensor_v3");
    if (has_dtype || string_equal(plain.text, REBUILD "tensor_v2") ||
        string_equal(plain.text, REBUILD "tensor"))
        return rebuild_dense(file, plain.arguments->items, has_dtype, tensor);
    tensor->refusal = string_format(file->reading->store->arena,
                                    "is not a plain, dense tensor: it needs `%s`", plain.text);
    return true;
}
