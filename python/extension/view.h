/* Sees a Python object's memory as a sluice_tensor. */
#ifndef SLUICE_PYTHON_EXTENSION_VIEW_H
#define SLUICE_PYTHON_EXTENSION_VIEW_H

#include "python/extension/dlpack.h"
#include "python/extension/module.h"

/* What keeps the memory alive. It starts as zeros, and at most one of its fields is set. */
typedef struct View {
    Py_buffer buffer;
    DlpackLoan *loan;
    PyObject *owner; /* a capsule, or what holds a CUDA tensor */
} View;

enum { ANY_TYPE = -1 };

/* An object that is dense, aligned, on the CPU and of this sluice_type is used where it lies. Any
 * other is converted, or refused under this name. */
bool view_open(const State *state, PyObject *object, const char *name, int type, View *view,
               sluice_tensor *tensor);
void view_close(View *view);

/* Takes a DLPack capsule of 16-bit integers, and makes it say that they are bfloat16. */
PyObject *relabel_as_bfloat16(PyObject *module, PyObject *capsule);

#endif
