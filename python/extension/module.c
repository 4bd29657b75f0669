#include "python/extension/module.h"

#include "python/extension/function.h"
#include "python/extension/memory.h"
#include "python/extension/model.h"
#include "python/extension/options.h"
#include "python/extension/stream.h"
#include "python/extension/view.h"

const State *state_of(const void *object) {
    return PyType_GetModuleState(Py_TYPE((PyObject *)object));
}

void *object_create(const State *state, Known type) {
    return PyType_GenericAlloc((PyTypeObject *)state->known[type], 0);
}

void object_free(void *object) {
    PyTypeObject *type = Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

PyObject *text_object(const char *text) {
    if (!text) Py_RETURN_NONE;
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

bool succeeded(const State *state, sluice_error *error) {
    if (!error) return true;
    PyObject *exception = PyObject_CallFunction(
        state->known[MAKE_ERROR], "iNNNii", (int)error->kind, text_object(error->message),
        text_object(error->report), text_object(error->file), error->line, error->column);
    sluice_error_free(error);
    if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return false;
}

static bool add_type(PyObject *module, Known which, PyType_Spec *spec) {
    State *state = PyModule_GetState(module);
    PyObject *type = state->known[which] = PyType_FromModuleAndSpec(module, spec, NULL);
    return type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
}

static bool import(State *state, Known which, const char *module_name, const char *name) {
    PyObject *module = PyImport_ImportModule(module_name);
    if (!module) return false;
    state->known[which] = PyObject_GetAttrString(module, name);
    Py_DECREF(module);
    return state->known[which] != NULL;
}

static int fill_module(PyObject *module) {
    State *state = PyModule_GetState(module);
    state->known[EXCHANGE_NAME] = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
    state->known[CUDA] = state->known[EXCHANGE_NAME] ? PyImport_ImportModule("sluice._cuda") : NULL;
    bool ok = state->known[CUDA] && add_type(module, OPTIONS_TYPE, options_spec()) &&
              add_type(module, MODEL_TYPE, model_spec()) &&
              add_type(module, FUNCTION_TYPE, function_spec()) &&
              add_type(module, STREAM_TYPE, stream_spec()) &&
              add_type(module, MEMORY_TYPE, memory_spec()) &&
              import(state, NDARRAY, "numpy", "ndarray") &&
              import(state, STORAGE, "sluice._arrays", "STORAGE") &&
              import(state, BFLOAT16_ARRAY, "sluice._bfloat16", "BFloat16Array") &&
              import(state, CONVERT, "sluice._arrays", "convert") &&
              import(state, MAKE_ERROR, "sluice._errors", "from_library") &&
              import(state, USAGE_ERROR, "sluice._errors", "UsageError") &&
              PyModule_AddStringConstant(module, "version", sluice_version()) == 0;
    return ok ? 0 : -1;
}

static int visit_module(PyObject *module, visitproc visit, void *arg) {
    const State *state = PyModule_GetState(module);
    for (int i = 0; i < KNOWN_COUNT; i++)
        Py_VISIT(state->known[i]);
    return 0;
}

static int clear_module(PyObject *module) {
    State *state = PyModule_GetState(module);
    for (int i = 0; i < KNOWN_COUNT; i++)
        Py_CLEAR(state->known[i]);
    return 0;
}

static void free_module(void *module) {
    clear_module(module);
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    static PyMethodDef functions[] = {
        {"options", options_create, METH_VARARGS, NULL},
        {"load", model_load, METH_VARARGS, NULL},
        {"relabel_as_bfloat16", relabel_as_bfloat16, METH_O, NULL},
        {NULL, NULL, 0, NULL},
    };
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, SLOT(fill_module)}, {0, NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT,   .m_name = "sluice._native",
                                     .m_size = sizeof(State), .m_methods = functions,
                                     .m_slots = slots,        .m_traverse = visit_module,
                                     .m_clear = clear_module, .m_free = free_module};
    return PyModuleDef_Init(&definition);
}
