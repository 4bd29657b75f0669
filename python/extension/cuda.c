#include "python/extension/cuda.h"

#include "python/extension/memory.h"

bool is_cuda_tensor(PyObject *object) {
    PyObject *answer = PyObject_GetAttrString(object, "is_cuda");
    bool is_cuda = answer == Py_True;
    Py_XDECREF(answer);
    PyErr_Clear();
    return is_cuda;
}

PyObject *cuda_view_open(const State *state, PyObject *object, const sluice_tensor_info *declared,
                         View *view, sluice_tensor *tensor) {
    view->owner = PyObject_CallMethod(state->known[CUDA], "lend", "Osi", object, declared->name,
                                      (int)declared->type);
    if (!view->owner) return NULL;
    PyObject *shape = PyTuple_GetItem(view->owner, 2);
    if (PyTuple_Size(shape) > SLUICE_MAX_RANK)
        return PyErr_Format(state->known[USAGE_ERROR], "`%s` has more than %d axes", declared->name,
                            SLUICE_MAX_RANK);
    tensor->data = PyLong_AsVoidPtr(PyTuple_GetItem(view->owner, 1));
    tensor->type = declared->type;
    tensor->rank = (int)PyTuple_Size(shape);
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
    return PyTuple_GetItem(view->owner, 3);
}

bool cuda_follow_stream(const State *state, const sluice_program *program, PyObject *device) {
    PyObject *stream = PyObject_CallMethod(state->known[CUDA], "current_stream", "(O)", device);
    if (!stream) return false;
    sluice_program_set_cuda_stream(program, PyLong_AsVoidPtr(stream));
    Py_DECREF(stream);
    return true;
}

PyObject *cuda_memory_create(const State *state, PyObject *device, sluice_tensor *tensor) {
    PyObject *both = PyObject_CallMethod(state->known[CUDA], "allocate", "OK", device,
                                         (unsigned long long)sluice_tensor_size(tensor));
    if (!both) return NULL;
    PyObject *memory = Py_NewRef(PyTuple_GetItem(both, 0));
    tensor->data = PyLong_AsVoidPtr(PyTuple_GetItem(both, 1));
    Py_DECREF(both);
    return memory;
}

PyObject *cuda_memory_as_tensor(const State *state, PyObject *memory, const sluice_tensor *tensor) {
    PyObject *shape = shape_tuple(tensor);
    return shape ? PyObject_CallMethod(state->known[CUDA], "as_tensor", "ONi", memory, shape,
                                       (int)tensor->type)
                 : NULL;
}
