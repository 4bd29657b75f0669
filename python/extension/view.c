#include "python/extension/view.h"

typedef struct ElementType {
    const char *formats; /* the letters that a buffer may name it by */
    int code, bytes;
} ElementType;

static const ElementType element_types[] = {
    [SLUICE_F32] = {"f", DLPACK_FLOAT, 4}, [SLUICE_I32] = {"il", DLPACK_INT, 4},
    [SLUICE_I64] = {"lq", DLPACK_INT, 8},  [SLUICE_BOOL] = {"?", DLPACK_BOOL, 1},
    [SLUICE_F16] = {"e", DLPACK_FLOAT, 2}, [SLUICE_BF16] = {"", DLPACK_BFLOAT, 2},
    [SLUICE_F64] = {"d", DLPACK_FLOAT, 8}, [SLUICE_C64] = {"F", DLPACK_COMPLEX, 8},
    [SLUICE_I8] = {"b", DLPACK_INT, 1},    [SLUICE_U8] = {"B", DLPACK_UINT, 1},
    [SLUICE_I16] = {"h", DLPACK_INT, 2}};

enum { TYPE_COUNT = sizeof element_types / sizeof *element_types };

void view_close(View *view) {
    if (view->buffer.obj) PyBuffer_Release(&view->buffer);
    if (view->loan && view->loan->give_back) view->loan->give_back(view->loan);
    view->loan = NULL;
    Py_CLEAR(view->owner);
}

/* Each of these two gives TYPE_COUNT for a type that Sluice doesn't have. */
static int type_of_buffer(const Py_buffer *buffer) {
    const char *format = buffer->format;
    if (format && !strcmp(format, "Zf")) return SLUICE_C64;
    if (!format || !format[0] || format[1]) return TYPE_COUNT;
    int type = 0;
    while (type < TYPE_COUNT && (element_types[type].bytes != buffer->itemsize ||
                                 !strchr(element_types[type].formats, format[0])))
        type++;
    return type;
}

static int type_of_dlpack(const DlpackTensor *given) {
    if (given->lanes != 1) return TYPE_COUNT;
    int type = 0;
    while (type < TYPE_COUNT && (element_types[type].code != given->code ||
                                 element_types[type].bytes * 8 != given->bits))
        type++;
    return type;
}

static bool start_tensor(sluice_tensor *tensor, void *data, int type, int rank) {
    if (type == TYPE_COUNT || rank < 0 || rank > SLUICE_MAX_RANK) return false;
    tensor->data = data;
    tensor->type = (sluice_type)type;
    tensor->rank = rank;
    return (uintptr_t)data % (uintptr_t)element_types[type].bytes == 0;
}

static bool read_buffer(PyObject *object, View *view, sluice_tensor *tensor) {
    Py_buffer *buffer = &view->buffer;
    if (PyObject_GetBuffer(object, buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0 ||
        !start_tensor(tensor, buffer->buf, type_of_buffer(buffer), buffer->ndim))
        return false;
    for (int axis = 0; axis < buffer->ndim; axis++)
        tensor->shape[axis] = buffer->shape[axis];
    return true;
}

static bool read_dlpack(const DlpackTensor *given, sluice_tensor *tensor) {
    void *data = given->data ? (char *)given->data + given->byte_offset : NULL;
    if (given->device_type != DLPACK_CPU ||
        !start_tensor(tensor, data, type_of_dlpack(given), given->rank))
        return false;
    int64_t stride = 1;
    for (int axis = given->rank - 1; axis >= 0; axis--) {
        int64_t extent = tensor->shape[axis] = given->shape[axis];
        if (given->strides && extent > 1 && given->strides[axis] != stride) return false;
        stride *= extent;
    }
    return true;
}

static const DlpackExchange *find_exchange(const State *state, PyObject *object) {
    PyObject *capsule = PyObject_GetAttr((PyObject *)Py_TYPE(object), state->known[EXCHANGE_NAME]);
    const DlpackExchange *exchange =
        capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    PyErr_Clear();
    while (exchange && exchange->major_version != DLPACK_MAJOR_VERSION)
        exchange = exchange->older;
    return exchange;
}

/* A capsule that keeps its name gives the tensor back when it is destroyed. */
static bool read_capsule(PyObject *object, View *view, sluice_tensor *tensor) {
    view->owner = PyObject_CallMethod(object, "__dlpack__", NULL);
    const DlpackTensor *given = view->owner ? PyCapsule_GetPointer(view->owner, "dltensor") : NULL;
    return given && read_dlpack(given, tensor);
}

/* PyTorch's `conj` only sets a flag, which a loan doesn't show. An error counts as a yes. */
static bool is_conjugate_view(PyObject *object) {
    if (!PyObject_HasAttrString(object, "is_conj")) return false;
    PyObject *answer = PyObject_CallMethod(object, "is_conj", NULL);
    bool is_conjugate = answer != Py_False;
    Py_XDECREF(answer);
    return is_conjugate;
}

static bool read_object(const State *state, PyObject *object, View *view, sluice_tensor *tensor) {
    if (PyObject_CheckBuffer(object)) return read_buffer(object, view, tensor);
    const DlpackExchange *exchange = find_exchange(state, object);
    if (!exchange) return read_capsule(object, view, tensor);
    return exchange->lend(object, &view->loan) == 0 && read_dlpack(&view->loan->tensor, tensor) &&
           (tensor->type != SLUICE_C64 || !is_conjugate_view(object));
}

bool view_open(const State *state, PyObject *object, const char *name, int type, View *view,
               sluice_tensor *tensor) {
    if (read_object(state, object, view, tensor) && (type == ANY_TYPE || type == (int)tensor->type))
        return true;
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)) return false;
    PyErr_Clear();
    view_close(view);
    PyObject *array = PyObject_CallFunction(state->known[CONVERT], "Osi", object, name, type);
    if (!array) return false;
    bool ok = read_object(state, array, view, tensor);
    Py_DECREF(array);
    if (!ok && !PyErr_Occurred())
        PyErr_Format(state->known[USAGE_ERROR], "`%s` has more than %d axes", name,
                     SLUICE_MAX_RANK);
    return ok;
}

PyObject *relabel_as_bfloat16(PyObject *module, PyObject *capsule) {
    (void)module;
    DlpackTensor *tensor = NULL;
    if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
        tensor = &((DlpackLoan *)PyCapsule_GetPointer(capsule, "dltensor_versioned"))->tensor;
    else
        tensor = PyCapsule_GetPointer(capsule, "dltensor");
    if (!tensor) return NULL;
    tensor->code = DLPACK_BFLOAT;
    return Py_NewRef(capsule);
}
