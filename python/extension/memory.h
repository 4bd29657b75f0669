/* The memory of results.
 *
 * A fresh large block takes a page fault for each page that a call writes, which can cost more than
 * the call. So each result of an entry has a spare: the last block that Python let go of. A block
 * becomes the spare only when no array refers to it any more. */
#ifndef SLUICE_PYTHON_EXTENSION_MEMORY_H
#define SLUICE_PYTHON_EXTENSION_MEMORY_H

#include "python/extension/module.h"

PyType_Spec *memory_spec(void);

/* Makes the place where one result's spare block is kept. */
PyObject *spare_create(void);

/* Gives the tensor its data, which the returned object owns. */
PyObject *memory_create(const State *state, PyObject *spare, sluice_tensor *tensor);
PyObject *shape_tuple(const sluice_tensor *tensor);
/* A NumPy array with the tensor's type and shape, at the start of the memory. */
PyObject *memory_as_array(const State *state, PyObject *memory, const sluice_tensor *tensor);

#endif
