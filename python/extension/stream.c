#include "python/extension/stream.h"

#include "python/extension/call.h"
#include "python/extension/cuda.h"

#include <pthread.h>

typedef struct Stream {
    PyObject base;
    Function *function;
    sluice_stream *handle;
    PyObject *device;      /* where the last push's results went, if not to the host */
    pthread_mutex_t mutex; /* No Python code runs on a thread that holds it. */
} Stream;

PyObject *stream_create(Function *function, sluice_stream *handle) {
    Stream *stream = object_create(state_of(function), STREAM_TYPE);
    if (!stream) {
        sluice_stream_free(handle);
        return NULL;
    }
    Py_INCREF(&function->base);
    stream->function = function;
    stream->handle = handle;
    stream->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return &stream->base;
}

static void stream_destroy(Stream *stream) {
    sluice_stream_free(stream->handle);
    Py_XDECREF(stream->device);
    Py_DECREF(stream->function);
    object_free(stream);
}

/* The mutex's holder may need the GIL in order to finish, so a thread waits without it. */
static void lock(Stream *stream) {
    if (pthread_mutex_trylock(&stream->mutex) == 0) return;
    PyThreadState *thread = PyEval_SaveThread();
    pthread_mutex_lock(&stream->mutex);
    PyEval_RestoreThread(thread);
}

static void unlock(Stream *stream) {
    pthread_mutex_unlock(&stream->mutex);
}

typedef enum Step { RESET, PUSH, FLUSH, QUERY } Step;

static sluice_error *take_step(sluice_stream *handle, Step step, const Call *call, int64_t length,
                               int64_t *written) {
    switch (step) {
    case RESET: return sluice_stream_reset(handle, call->arguments);
    case PUSH: return sluice_stream_push(handle, length, call->arguments, call->results, written);
    case FLUSH: return sluice_stream_flush(handle, call->results, written);
    default: return sluice_stream_query(handle, call->arguments, call->results);
    }
}

static void shorten_results(Call *call, int64_t written) {
    for (int i = 0; i < call->entry->result_count; i++) {
        int axis = call->entry->results[i]->streamed_axis;
        if (axis >= 0) call->results[i].shape[axis] = written;
    }
}

static bool run(Stream *stream, Step step, Call *call, int64_t length) {
    int64_t written = 0;
    lock(stream);
    sluice_error *error = sluice_stream_result_shapes(stream->handle, length, call->results);
    unlock(stream);
    if (!succeeded(call->state, error) || (step != RESET && !call_allocate(call))) return false;
    PyThreadState *thread = PyEval_SaveThread();
    pthread_mutex_lock(&stream->mutex);
    error = take_step(stream->handle, step, call, length, &written);
    unlock(stream);
    PyEval_RestoreThread(thread);
    shorten_results(call, written);
    return succeeded(call->state, error);
}

static bool find_length(Call *call, int64_t *length) {
    const sluice_entry_info *entry = call->entry;
    if (!call_check_complete(call) || !call_infer(call)) return false;
    *length = call->dimensions[entry->streamed_dimension];
    if (*length != SLUICE_UNKNOWN_SIZE) return true;
    const char *name = entry->dimensions[entry->streamed_dimension]->name;
    PyErr_Format(call->state->known[USAGE_ERROR],
                 "the arguments don't give the length of the push; add it, as in %s=1", name);
    return false;
}

/* The results of a flush or a query go where those of the pushes did. */
static bool follow_pushes(Stream *stream, Step step, Call *call) {
    if (step == PUSH && call->device != stream->device) {
        PyObject *old = stream->device;
        stream->device = Py_XNewRef(call->device);
        Py_XDECREF(old);
    }
    if (call->device || !stream->device) return true;
    call->device = Py_NewRef(stream->device);
    return cuda_follow_stream(call->state, call->function->program, call->device);
}

static PyObject *call_stream(Stream *stream, Step step, PyObject *const *values, Py_ssize_t count,
                             PyObject *keywords) {
    Tensors tensors = step == PUSH || step == FLUSH ? STREAMED_TENSORS : FIXED_TENSORS;
    Call call;
    int64_t length = 0;
    bool ok = call_begin(&call, stream->function, tensors) &&
              call_bind(&call, values, count, keywords) &&
              (step != PUSH || find_length(&call, &length)) && follow_pushes(stream, step, &call) &&
              run(stream, step, &call, length);
    return call_end(&call, ok ? call_results(&call) : NULL);
}

static PyObject *stream_reset(Stream *stream, PyObject *const *values, Py_ssize_t count,
                              PyObject *keywords) {
    return call_stream(stream, RESET, values, count, keywords);
}

static PyObject *stream_push(Stream *stream, PyObject *const *values, Py_ssize_t count,
                             PyObject *keywords) {
    return call_stream(stream, PUSH, values, count, keywords);
}

static PyObject *stream_flush(Stream *stream, PyObject *Py_UNUSED(nothing)) {
    return call_stream(stream, FLUSH, NULL, 0, NULL);
}

static PyObject *stream_query(Stream *stream, PyObject *const *values, Py_ssize_t count,
                              PyObject *keywords) {
    return call_stream(stream, QUERY, values, count, keywords);
}

static PyObject *stream_belongs_to(Stream *stream, PyObject *function) {
    return PyBool_FromLong(&stream->function->base == function);
}

static PyObject *stream_copy(Stream *stream, PyObject *Py_UNUSED(nothing)) {
    sluice_stream *copy = NULL;
    lock(stream);
    sluice_error *error = sluice_stream_copy(stream->handle, &copy);
    unlock(stream);
    return succeeded(state_of(stream), error) ? stream_create(stream->function, copy) : NULL;
}

static PyObject *stream_state(Stream *stream, PyObject *Py_UNUSED(nothing)) {
    size_t size = 0;
    lock(stream);
    const char *state = sluice_stream_state(stream->handle, &size);
    PyObject *bytes = PyBytes_FromStringAndSize(state, (Py_ssize_t)size);
    unlock(stream);
    return bytes;
}

static PyObject *stream_restore(Stream *stream, PyObject *bytes) {
    char *state = NULL;
    Py_ssize_t size = 0;
    if (PyBytes_AsStringAndSize(bytes, &state, &size) != 0) return NULL;
    lock(stream);
    sluice_error *error = sluice_stream_restore(stream->handle, state, (size_t)size);
    unlock(stream);
    return succeeded(state_of(stream), error) ? Py_NewRef(Py_None) : NULL;
}

PyType_Spec *stream_spec(void) {
    static PyMethodDef methods[] = {
        {"reset", METHOD(stream_reset), CALL_CONVENTION, NULL},
        {"push", METHOD(stream_push), CALL_CONVENTION, NULL},
        {"flush", METHOD(stream_flush), METH_NOARGS, NULL},
        {"query", METHOD(stream_query), CALL_CONVENTION, NULL},
        {"belongs_to", METHOD(stream_belongs_to), METH_O, NULL},
        {"copy", METHOD(stream_copy), METH_NOARGS, NULL},
        {"state", METHOD(stream_state), METH_NOARGS, NULL},
        {"restore", METHOD(stream_restore), METH_O, NULL},
        {NULL, NULL, 0, NULL},
    };
    static PyType_Slot slots[] = {
        {Py_tp_dealloc, SLOT(stream_destroy)}, {Py_tp_methods, methods}, {0, NULL}};
    static PyType_Spec spec = {"sluice._native.Stream", sizeof(Stream), 0, SEALED_TYPE, slots};
    return &spec;
}
