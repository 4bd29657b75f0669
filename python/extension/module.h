/* sluice._native: the handles of sluice.h as Python objects, and the calls that must be quick.
 * python/sluice/_native.pyi describes it. It uses only CPython's stable ABI, and reaches NumPy
 * through Python, so one build serves every later release of both.
 *
 * A function that fails raises an exception, and returns NULL or false. */
#ifndef SLUICE_PYTHON_EXTENSION_MODULE_H
#define SLUICE_PYTHON_EXTENSION_MODULE_H

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "include/sluice.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* What the module makes or imports when it is loaded. */
typedef enum Known {
    OPTIONS_TYPE,
    MODEL_TYPE,
    FUNCTION_TYPE,
    STREAM_TYPE,
    MEMORY_TYPE,
    NDARRAY,
    STORAGE,        /* the NumPy dtype that holds each sluice_type */
    BFLOAT16_ARRAY, /* sluice.BFloat16Array */
    CONVERT,        /* sluice._arrays.convert */
    MAKE_ERROR,     /* sluice._errors.from_library */
    USAGE_ERROR,    /* sluice.UsageError */
    CUDA,           /* the module sluice._cuda */
    EXCHANGE_NAME,
    KNOWN_COUNT
} Known;

typedef struct State {
    PyObject *known[KNOWN_COUNT];
} State;

/* CPython's tables take every function as one of these two types. */
#define SLOT(function) (__extension__(void *)(function))
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* Python code can neither make nor change the module's types. */
#define SEALED_TYPE (Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION)

/* `object` is of one of the module's own types. */
const State *state_of(const void *object);
/* The object's fields are zeros. */
void *object_create(const State *state, Known type);
/* The last step of each type's destructor. */
void object_free(void *object);

/* True if there is no error. Otherwise it raises the error, and frees it. */
bool succeeded(const State *state, sluice_error *error);
/* Bytes that aren't UTF-8 are replaced, and NULL becomes None. */
PyObject *text_object(const char *text);

#endif
