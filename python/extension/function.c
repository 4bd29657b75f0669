#include "python/extension/function.h"

#include "python/extension/call.h"
#include "python/extension/describe.h"
#include "python/extension/memory.h"
#include "python/extension/options.h"
#include "python/extension/stream.h"

static bool find_entry(const State *state, Function *function, const char *name) {
    const sluice_description *description = sluice_program_describe(function->program);
    for (int i = 0; i < description->entry_count; i++)
        if (strcmp(description->entries[i]->name, name) == 0)
            function->entry = description->entries[i];
    if (!function->entry)
        PyErr_Format(state->known[USAGE_ERROR], "the model has no entry `%s`", name);
    return function->entry != NULL;
}

static bool add_position(PyObject *positions, const char *name, int position) {
    PyObject *number = PyLong_FromLong(position);
    bool ok = number && PyDict_SetItemString(positions, name, number) == 0;
    Py_XDECREF(number);
    return ok;
}

static bool list_positions(Function *function) {
    const sluice_entry_info *entry = function->entry;
    PyObject *positions = function->positions = PyDict_New();
    bool ok = positions != NULL;
    for (int i = 0; ok && i < entry->dimension_count; i++)
        ok = add_position(positions, entry->dimensions[i]->name, entry->argument_count + i);
    for (int i = 0; ok && i < entry->argument_count; i++)
        ok = add_position(positions, entry->arguments[i]->name, i);
    return ok;
}

static bool create_spares(Function *function) {
    function->spares = PyTuple_New(function->entry->result_count);
    for (int i = 0; function->spares && i < function->entry->result_count; i++) {
        PyObject *spare = spare_create();
        if (!spare || PyTuple_SetItem(function->spares, i, spare) != 0) return false;
    }
    return function->spares != NULL;
}

static bool create_bounds(Function *function) {
    function->bounds = PyMem_Calloc((size_t)function->entry->dimension_count, sizeof(int64_t));
    if (!function->bounds) PyErr_NoMemory();
    return function->bounds != NULL;
}

PyObject *function_create(const State *state, sluice_program *program, const char *entry) {
    Function *function = object_create(state, FUNCTION_TYPE);
    if (!function) {
        sluice_program_free(program);
        return NULL;
    }
    function->program = program;
    const char *device = sluice_program_device(program);
    function->is_on_cuda = device && strncmp(device, "cuda", strlen("cuda")) == 0;
    if (find_entry(state, function, entry) && list_positions(function) && create_spares(function) &&
        create_bounds(function))
        return &function->base;
    Py_DECREF(function);
    return NULL;
}

static void function_destroy(Function *function) {
    sluice_program_free(function->program);
    Py_XDECREF(function->positions);
    Py_XDECREF(function->spares);
    PyMem_Free(function->bounds);
    object_free(function);
}

static bool run_whole(Call *call) {
    const sluice_program *program = call->function->program;
    const char *name = call->entry->name;
    if (!succeeded(call->state, sluice_result_shapes(program, name, call->dimensions,
                                                     call->arguments, call->results)) ||
        !call_allocate(call))
        return false;
    PyThreadState *thread = PyEval_SaveThread();
    sluice_error *error =
        sluice_call(program, name, call->dimensions, call->arguments, call->results);
    PyEval_RestoreThread(thread);
    return succeeded(call->state, error);
}

static long counted_dimension(const Function *function, int result) {
    const char *name = strchr(function->entry->results[result]->name, '.') + 1;
    return PyLong_AsLong(PyDict_GetItemString(function->positions, name)) -
           function->entry->argument_count;
}

/* The next call starts from twice this one's counts, so that few calls are made twice. A count
 * depends only on the sizes before it, so each attempt settles at least one more. */
static bool run_to_fit(Call *call) {
    const Function *function = call->function;
    const sluice_entry_info *entry = call->entry;
    if (!call_infer(call)) return false;
    Py_CLEAR(call->device); /* The host reads the counts, and cuts the results to them. */
    for (int i = entry->own_result_count; i < entry->result_count; i++) {
        long bound = counted_dimension(function, i);
        if (call->dimensions[bound] == SLUICE_UNKNOWN_SIZE)
            call->dimensions[bound] = function->bounds[bound];
    }
    for (bool fits = false; !fits;)
        if (!run_whole(call) ||
            !succeeded(call->state,
                       sluice_fit_results(function->program, entry->name, call->dimensions,
                                          call->arguments, call->results, &fits)))
            return false;
    for (int i = 0; i < entry->dimension_count; i++)
        function->bounds[i] =
            call->dimensions[i] * (call->dimensions[i] > entry->dimensions[i]->most / 2 ? 1 : 2);
    return true;
}

static PyObject *function_call(Function *function, PyObject *const *values, Py_ssize_t count,
                               PyObject *keywords) {
    Call call;
    bool ok =
        call_begin(&call, function, ALL_TENSORS) && call_bind(&call, values, count, keywords) &&
        call_check_complete(&call) &&
        (call.entry->own_result_count < call.entry->result_count ? run_to_fit : run_whole)(&call);
    return call_end(&call, ok ? call_results(&call) : NULL);
}

static PyObject *known_dimensions(const Call *call) {
    PyObject *sizes = PyDict_New();
    for (int i = 0; sizes && i < call->entry->dimension_count; i++) {
        if (call->dimensions[i] == SLUICE_UNKNOWN_SIZE) continue;
        PyObject *size = PyLong_FromLongLong(call->dimensions[i]);
        if (!size || PyDict_SetItemString(sizes, call->entry->dimensions[i]->name, size) != 0)
            Py_CLEAR(sizes);
        Py_XDECREF(size);
    }
    return sizes;
}

static PyObject *infer(Function *function, Tensors tensors, PyObject *const *values,
                       Py_ssize_t count, PyObject *keywords) {
    Call call;
    bool ok = call_begin(&call, function, tensors) && call_bind(&call, values, count, keywords) &&
              (tensors == FIXED_TENSORS || call_check_complete(&call)) && call_infer(&call);
    return call_end(&call, ok ? known_dimensions(&call) : NULL);
}

static PyObject *function_infer_from_reset(Function *function, PyObject *const *values,
                                           Py_ssize_t count, PyObject *keywords) {
    return infer(function, FIXED_TENSORS, values, count, keywords);
}

static PyObject *function_infer_from_push(Function *function, PyObject *const *values,
                                          Py_ssize_t count, PyObject *keywords) {
    return infer(function, STREAMED_TENSORS, values, count, keywords);
}

static PyObject *function_open_stream(Function *function, PyObject *const *values, Py_ssize_t count,
                                      PyObject *keywords) {
    long long capacity = count == 1 ? PyLong_AsLongLong(values[0]) : -1;
    if (PyErr_Occurred()) return NULL;
    Call call;
    sluice_stream *stream = NULL;
    bool ok = call_begin(&call, function, FIXED_TENSORS) &&
              call_bind(&call, values + count, 0, keywords) &&
              succeeded(call.state, sluice_stream_create(function->program, call.entry->name,
                                                         call.dimensions, capacity, &stream));
    return call_end(&call, ok ? stream_create(function, stream) : NULL);
}

static PyObject *function_set_weights(Function *function, PyObject *arguments) {
    const State *state = state_of(function);
    Options *options = NULL;
    if (!PyArg_ParseTuple(arguments, "O!", state->known[OPTIONS_TYPE], &options)) return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    sluice_error *error = sluice_program_set_weights(function->program, options->handle);
    PyEval_RestoreThread(thread);
    return succeeded(state, error) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *function_describe(Function *function, PyObject *Py_UNUSED(nothing)) {
    return describe_entry(function->entry);
}

static PyObject *function_note(Function *function, PyObject *Py_UNUSED(nothing)) {
    return text_object(sluice_program_note(function->program));
}

PyType_Spec *function_spec(void) {
    static PyMethodDef methods[] = {
        {"call", METHOD(function_call), CALL_CONVENTION, NULL},
        {"infer_from_reset", METHOD(function_infer_from_reset), CALL_CONVENTION, NULL},
        {"infer_from_push", METHOD(function_infer_from_push), CALL_CONVENTION, NULL},
        {"open_stream", METHOD(function_open_stream), CALL_CONVENTION, NULL},
        {"set_weights", METHOD(function_set_weights), METH_VARARGS, NULL},
        {"describe", METHOD(function_describe), METH_NOARGS, NULL},
        {"note", METHOD(function_note), METH_NOARGS, NULL},
        {NULL, NULL, 0, NULL},
    };
    static PyType_Slot slots[] = {
        {Py_tp_dealloc, SLOT(function_destroy)}, {Py_tp_methods, methods}, {0, NULL}};
    static PyType_Spec spec = {"sluice._native.Function", sizeof(Function), 0, SEALED_TYPE, slots};
    return &spec;
}
