#include "python/extension/model.h"

#include "python/extension/describe.h"
#include "python/extension/function.h"
#include "python/extension/options.h"

typedef struct Model {
    PyObject base;
    sluice_model *handle;
    PyObject *options; /* The handle may point to their weights. */
} Model;

PyObject *model_load(PyObject *module, PyObject *arguments) {
    const State *state = PyModule_GetState(module);
    const char *path = NULL, *text = NULL;
    Py_ssize_t size = 0;
    Options *options = NULL;
    if (!PyArg_ParseTuple(arguments, "yz#O!", &path, &text, &size, state->known[OPTIONS_TYPE],
                          &options))
        return NULL;
    Model *model = object_create(state, MODEL_TYPE);
    if (!model) return NULL;
    model->options = Py_NewRef(&options->base);
    PyThreadState *thread = PyEval_SaveThread();
    sluice_error *error =
        text ? sluice_load_text(path, text, (size_t)size, options->handle, &model->handle)
             : sluice_load_file(path, options->handle, &model->handle);
    PyEval_RestoreThread(thread);
    if (succeeded(state, error)) return &model->base;
    Py_DECREF(model);
    return NULL;
}

static void model_destroy(Model *model) {
    sluice_model_free(model->handle);
    Py_DECREF(model->options);
    object_free(model);
}

static PyObject *model_describe(Model *model, PyObject *Py_UNUSED(nothing)) {
    return describe_model(sluice_model_describe(model->handle));
}

static PyObject *model_source(Model *model, PyObject *Py_UNUSED(nothing)) {
    return text_object(sluice_model_source(model->handle));
}

static PyObject *model_explain(Model *model, PyObject *arguments) {
    const State *state = state_of(model);
    Options *options = NULL;
    if (!PyArg_ParseTuple(arguments, "O!", state->known[OPTIONS_TYPE], &options)) return NULL;
    char *text = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    sluice_error *error = sluice_explain(model->handle, options->handle, &text);
    PyEval_RestoreThread(thread);
    PyObject *report = succeeded(state, error) ? text_object(text) : NULL;
    sluice_text_free(text);
    return report;
}

typedef sluice_error *Write(const sluice_model *, const sluice_options *, const char *path);

static PyObject *write_files(Model *model, PyObject *arguments, Write *writer) {
    const State *state = state_of(model);
    Options *options = NULL;
    const char *path = NULL;
    if (!PyArg_ParseTuple(arguments, "O!y", state->known[OPTIONS_TYPE], &options, &path))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    sluice_error *error = writer(model->handle, options->handle, path);
    PyEval_RestoreThread(thread);
    return succeeded(state, error) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *model_emit(Model *model, PyObject *arguments) {
    return write_files(model, arguments, sluice_emit);
}

static PyObject *model_build(Model *model, PyObject *arguments) {
    return write_files(model, arguments, sluice_build);
}

static PyObject *model_compile(Model *model, PyObject *arguments) {
    const State *state = state_of(model);
    Options *options = NULL;
    const char *entry = NULL;
    if (!PyArg_ParseTuple(arguments, "O!s", state->known[OPTIONS_TYPE], &options, &entry))
        return NULL;
    sluice_program *program = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    sluice_error *error = sluice_compile(model->handle, options->handle, &program);
    PyEval_RestoreThread(thread);
    return succeeded(state, error) ? function_create(state, program, entry) : NULL;
}

PyType_Spec *model_spec(void) {
    static PyMethodDef methods[] = {
        {"describe", METHOD(model_describe), METH_NOARGS, NULL},
        {"source", METHOD(model_source), METH_NOARGS, NULL},
        {"explain", METHOD(model_explain), METH_VARARGS, NULL},
        {"emit", METHOD(model_emit), METH_VARARGS, NULL},
        {"build", METHOD(model_build), METH_VARARGS, NULL},
        {"compile", METHOD(model_compile), METH_VARARGS, NULL},
        {NULL, NULL, 0, NULL},
    };
    static PyType_Slot slots[] = {
        {Py_tp_dealloc, SLOT(model_destroy)}, {Py_tp_methods, methods}, {0, NULL}};
    static PyType_Spec spec = {"sluice._native.Model", sizeof(Model), 0, SEALED_TYPE, slots};
    return &spec;
}
