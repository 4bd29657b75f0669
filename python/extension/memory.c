#include "python/extension/memory.h"

#include <sys/mman.h>

enum { ALIGNMENT = 64, HUGE_PAGE = 2 << 20 };

typedef struct Block {
    void *data;
    size_t size;
} Block;

typedef struct Memory {
    PyObject base;
    Block block;
    PyObject *spare;
} Memory;

static Block *spare_block(PyObject *spare) {
    return PyCapsule_GetPointer(spare, NULL);
}

static void spare_destroy(PyObject *spare) {
    Block *block = spare_block(spare);
    free(block->data);
    free(block);
}

PyObject *spare_create(void) {
    Block *block = calloc(1, sizeof *block);
    PyObject *spare = block ? PyCapsule_New(block, NULL, spare_destroy) : PyErr_NoMemory();
    if (!spare) free(block);
    return spare;
}

static Block allocate_block(size_t size) {
    bool is_huge = size >= (size_t)2 * HUGE_PAGE;
    void *data = NULL;
    if (size > PY_SSIZE_T_MAX || posix_memalign(&data, is_huge ? HUGE_PAGE : ALIGNMENT, size) != 0)
        return (Block){NULL, 0};
#ifdef MADV_HUGEPAGE
    if (is_huge) madvise(data, size, MADV_HUGEPAGE);
#endif
    return (Block){data, size};
}

/* A small result doesn't take a large spare, since the user may keep it for long. */
static Block take_block(Block *spare, size_t size) {
    if (size > spare->size || size < spare->size / 2) return allocate_block(size);
    Block taken = *spare;
    *spare = (Block){NULL, 0};
    return taken;
}

PyObject *memory_create(const State *state, PyObject *spare, sluice_tensor *tensor) {
    Memory *memory = object_create(state, MEMORY_TYPE);
    if (!memory) return NULL;
    size_t size = sluice_tensor_size(tensor);
    memory->spare = Py_NewRef(spare);
    memory->block = take_block(spare_block(spare), size ? size : 1);
    tensor->data = memory->block.data;
    if (tensor->data) return &memory->base;
    Py_DECREF(memory);
    return PyErr_NoMemory();
}

static void memory_destroy(Memory *memory) {
    Block *spare = spare_block(memory->spare);
    free(spare->data);
    *spare = memory->block;
    Py_DECREF(memory->spare);
    object_free(memory);
}

static int memory_lend(Memory *memory, Py_buffer *buffer, int flags) {
    return PyBuffer_FillInfo(buffer, &memory->base, memory->block.data,
                             (Py_ssize_t)memory->block.size, false, flags);
}

PyObject *shape_tuple(const sluice_tensor *tensor) {
    PyObject *shape = PyTuple_New(tensor->rank);
    for (int axis = 0; shape && axis < tensor->rank; axis++) {
        PyObject *extent = PyLong_FromLongLong(tensor->shape[axis]);
        if (!extent || PyTuple_SetItem(shape, axis, extent) != 0) Py_CLEAR(shape);
    }
    return shape;
}

PyObject *memory_as_array(const State *state, PyObject *memory, const sluice_tensor *tensor) {
    PyObject *shape = shape_tuple(tensor);
    if (!shape) return NULL;
    PyObject *dtype = PyTuple_GetItem(state->known[STORAGE], tensor->type);
    PyObject *array =
        PyObject_CallFunctionObjArgs(state->known[NDARRAY], shape, dtype, memory, NULL);
    Py_DECREF(shape);
    if (!array || tensor->type != SLUICE_BF16) return array;
    return PyObject_CallFunction(state->known[BFLOAT16_ARRAY], "N", array);
}

PyType_Spec *memory_spec(void) {
    static PyType_Slot slots[] = {
        {Py_tp_dealloc, SLOT(memory_destroy)}, {Py_bf_getbuffer, SLOT(memory_lend)}, {0, NULL}};
    static PyType_Spec spec = {"sluice._native.Memory", sizeof(Memory), 0, SEALED_TYPE, slots};
    return &spec;
}
