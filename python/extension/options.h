/* A sluice_options, which keeps the weights that it points to alive. */
#ifndef SLUICE_PYTHON_EXTENSION_OPTIONS_H
#define SLUICE_PYTHON_EXTENSION_OPTIONS_H

#include "python/extension/view.h"

typedef struct Options {
    PyObject base;
    sluice_options *handle;
    View *weights;
    Py_ssize_t weight_count;
} Options;

PyType_Spec *options_spec(void);
PyObject *options_create(PyObject *module, PyObject *arguments);

#endif
