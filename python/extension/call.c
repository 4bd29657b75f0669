#include "python/extension/call.h"

#include "python/extension/cuda.h"
#include "python/extension/memory.h"

#include <string.h>

static void *carve(char **rest, int count, size_t size) {
    void *part = *rest;
    *rest += (size_t)count * size;
    return part;
}

bool call_begin(Call *call, const Function *function, Tensors tensors) {
    const sluice_entry_info *entry = function->entry;
    *call = (Call){state_of(function), function, entry, tensors, .arguments = NULL};
    int arguments = entry->argument_count, results = entry->result_count;
    int dimensions = entry->dimension_count;
    size_t size = (size_t)arguments * (sizeof(sluice_tensor) + sizeof(View) + sizeof(PyObject *)) +
                  (size_t)results * (sizeof(sluice_tensor) + sizeof(PyObject *)) +
                  (size_t)dimensions * (sizeof(int64_t) + sizeof(PyObject *));
    char *rest = PyMem_Calloc(1, size);
    if (!rest) {
        PyErr_NoMemory();
        return false;
    }
    call->arguments = carve(&rest, arguments, sizeof(sluice_tensor));
    call->results = carve(&rest, results, sizeof(sluice_tensor));
    call->dimensions = carve(&rest, dimensions, sizeof(int64_t));
    call->views = carve(&rest, arguments, sizeof(View));
    call->given = (PyObject **)carve(&rest, arguments + dimensions, sizeof(PyObject *));
    call->memories = (PyObject **)carve(&rest, results, sizeof(PyObject *));
    for (int i = 0; i < dimensions; i++)
        call->dimensions[i] = SLUICE_UNKNOWN_SIZE;
    return true;
}

PyObject *call_end(Call *call, PyObject *outcome) {
    if (!call->arguments) return outcome;
    /* A tensor's owner may run Python code when it is given back, which an exception would upset.
     */
    PyObject *type = NULL, *exception = NULL, *traceback = NULL;
    if (!outcome) PyErr_Fetch(&type, &exception, &traceback);
    for (int i = 0; i < call->entry->argument_count; i++)
        view_close(&call->views[i]);
    for (int i = 0; i < call->entry->result_count; i++)
        Py_XDECREF(call->memories[i]);
    Py_XDECREF(call->device);
    PyMem_Free(call->arguments);
    if (!outcome) PyErr_Restore(type, exception, traceback);
    return outcome;
}

static bool concerns(const Call *call, const sluice_tensor_info *tensor) {
    return call->tensors == ALL_TENSORS ||
           (call->tensors == STREAMED_TENSORS) == (tensor->streamed_axis >= 0);
}

static bool is_key(const sluice_tensor_info *tensor) {
    return tensor->type == SLUICE_I64 && !tensor->rank &&
           (!strcmp(tensor->name, "key") || !strcmp(tensor->name, "random_key"));
}

static bool refuse(const Call *call, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *reason = PyUnicode_FromFormatV(format, values);
    va_end(values);
    if (reason)
        PyErr_Format(call->state->known[USAGE_ERROR], "%U, in a call of %s", reason,
                     call->entry->signature);
    Py_XDECREF(reason);
    return false;
}

static bool place_positional(Call *call, PyObject *const *values, Py_ssize_t count) {
    Py_ssize_t placed = 0;
    for (int i = 0; placed < count && i < call->entry->argument_count; i++)
        if (concerns(call, call->entry->arguments[i])) call->given[i] = values[placed++];
    return placed == count || refuse(call, "%zd arguments are given instead of %zd", count, placed);
}

static bool place_keyword(Call *call, PyObject *name, PyObject *value) {
    PyObject *found = PyDict_GetItem(call->function->positions, name);
    if (!found) return refuse(call, "there is no argument `%U`", name);
    long position = PyLong_AsLong(found);
    if (position < call->entry->argument_count && !concerns(call, call->entry->arguments[position]))
        return refuse(call,
                      call->tensors == FIXED_TENSORS
                          ? "`%U` is streamed, so only a push takes it"
                          : "`%U` isn't streamed, so it is given when the stream is made or reset",
                      name);
    if (call->given[position]) return refuse(call, "`%U` is given twice", name);
    call->given[position] = value;
    return true;
}

static bool read_dimension(Call *call, int position, PyObject *value) {
    call->dimensions[position] = PyLong_AsLongLong(value);
    if (call->dimensions[position] >= 0) return true;
    PyErr_Clear();
    return refuse(call, "the size of %s can't be %R", call->entry->dimensions[position]->name,
                  value);
}

/* A random key that isn't given is 0. */
static void default_keys(Call *call) {
    static const int64_t zero = 0;
    for (int i = 0; i < call->entry->argument_count; i++)
        if (!call->given[i] && is_key(call->entry->arguments[i]) &&
            concerns(call, call->entry->arguments[i]))
            call->arguments[i] = (sluice_tensor){.type = SLUICE_I64, .data = (void *)&zero};
}

static bool read_argument(Call *call, int position) {
    const sluice_tensor_info *declared = call->entry->arguments[position];
    PyObject *given = call->given[position];
    View *view = &call->views[position];
    if (!call->function->is_on_cuda || !is_cuda_tensor(given))
        return view_open(call->state, given, declared->name, (int)declared->type, view,
                         &call->arguments[position]);
    PyObject *device =
        cuda_view_open(call->state, given, declared, view, &call->arguments[position]);
    if (!device || call->device) return device != NULL;
    call->device = Py_NewRef(device);
    return cuda_follow_stream(call->state, call->function->program, device);
}

static bool read_given(Call *call) {
    const sluice_entry_info *entry = call->entry;
    for (int i = 0; i < entry->argument_count; i++)
        if (call->given[i] && !read_argument(call, i)) return false;
    for (int i = 0; i < entry->dimension_count; i++) {
        PyObject *value = call->given[entry->argument_count + i];
        if (value && !read_dimension(call, i, value)) return false;
    }
    return true;
}

bool call_bind(Call *call, PyObject *const *values, Py_ssize_t count, PyObject *keywords) {
    if (!place_positional(call, values, count)) return false;
    Py_ssize_t keyword_count = keywords ? PyTuple_Size(keywords) : 0;
    for (Py_ssize_t i = 0; i < keyword_count; i++)
        if (!place_keyword(call, PyTuple_GetItem(keywords, i), values[count + i])) return false;
    default_keys(call);
    return read_given(call);
}

bool call_check_complete(const Call *call) {
    for (int i = 0; i < call->entry->argument_count; i++)
        if (!call->given[i] && concerns(call, call->entry->arguments[i]) &&
            !is_key(call->entry->arguments[i]))
            return refuse(call, "`%s` is missing", call->entry->arguments[i]->name);
    return true;
}

bool call_infer(Call *call) {
    return succeeded(call->state,
                     sluice_infer_dimensions(call->function->program, call->entry->name,
                                             call->arguments, call->dimensions));
}

bool call_allocate(Call *call) {
    for (int i = 0; i < call->entry->result_count; i++) {
        if (!concerns(call, call->entry->results[i])) continue;
        PyObject *spare = PyTuple_GetItem(call->function->spares, i);
        Py_XDECREF(call->memories[i]);
        call->memories[i] = call->device
                                ? cuda_memory_create(call->state, call->device, &call->results[i])
                                : memory_create(call->state, spare, &call->results[i]);
        if (!call->memories[i]) return false;
    }
    return true;
}

static PyObject *result_at(const Call *call, int position) {
    return (call->device ? cuda_memory_as_tensor : memory_as_array)(
        call->state, call->memories[position], &call->results[position]);
}

static PyObject *tuple_of_results(const Call *call, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0, filled = 0; tuple && filled < count; i++) {
        if (!call->memories[i]) continue;
        PyObject *array = result_at(call, i);
        if (!array || PyTuple_SetItem(tuple, filled++, array) != 0) Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *call_results(const Call *call) {
    int count = 0, last = 0;
    int shown =
        call->tensors == ALL_TENSORS ? call->entry->own_result_count : call->entry->result_count;
    for (int i = 0; i < shown; i++) {
        if (!call->memories[i]) continue;
        count++;
        last = i;
    }
    if (count == 0) Py_RETURN_NONE;
    return count == 1 ? result_at(call, last) : tuple_of_results(call, count);
}
