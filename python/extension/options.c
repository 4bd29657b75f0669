#include "python/extension/options.h"

static bool set_flags(const State *state, Options *options, PyObject *flags) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(flags); i++) {
        const char *name = NULL;
        PyObject *value = NULL;
        if (!PyArg_ParseTuple(PyTuple_GetItem(flags, i), "sO", &name, &value)) return false;
        PyObject *bytes = NULL;
        if (value != Py_None && !PyUnicode_FSConverter(value, (void *)&bytes)) return false;
        sluice_error *error =
            sluice_options_set(options->handle, name, bytes ? PyBytes_AsString(bytes) : NULL);
        Py_XDECREF(bytes);
        if (!succeeded(state, error)) return false;
    }
    return true;
}

static bool set_weights(const State *state, Options *options, PyObject *weights) {
    options->weights = PyMem_Calloc((size_t)PyTuple_Size(weights), sizeof(View));
    if (!options->weights) return PyErr_NoMemory() != NULL;
    options->weight_count = PyTuple_Size(weights);
    for (Py_ssize_t i = 0; i < options->weight_count; i++) {
        const char *name = NULL;
        PyObject *value = NULL;
        sluice_tensor tensor;
        if (!PyArg_ParseTuple(PyTuple_GetItem(weights, i), "sO", &name, &value) ||
            !view_open(state, value, name, ANY_TYPE, &options->weights[i], &tensor) ||
            !succeeded(state, sluice_options_set_weight(options->handle, name, &tensor)))
            return false;
    }
    return true;
}

PyObject *options_create(PyObject *module, PyObject *arguments) {
    const State *state = PyModule_GetState(module);
    PyObject *flags = NULL, *weights = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyTuple_Type, &flags, &PyTuple_Type, &weights))
        return NULL;
    Options *options = object_create(state, OPTIONS_TYPE);
    if (options && succeeded(state, sluice_options_create(&options->handle)) &&
        set_flags(state, options, flags) && set_weights(state, options, weights))
        return &options->base;
    Py_XDECREF((PyObject *)options);
    return NULL;
}

static void options_destroy(Options *options) {
    sluice_options_free(options->handle);
    for (Py_ssize_t i = 0; i < options->weight_count; i++)
        view_close(&options->weights[i]);
    PyMem_Free(options->weights);
    object_free(options);
}

PyType_Spec *options_spec(void) {
    static PyType_Slot slots[] = {{Py_tp_dealloc, SLOT(options_destroy)}, {0, NULL}};
    static PyType_Spec spec = {"sluice._native.Options", sizeof(Options), 0, SEALED_TYPE, slots};
    return &spec;
}
