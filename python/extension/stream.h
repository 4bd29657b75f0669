/* A sluice_stream. Threads that share one take turns. */
#ifndef SLUICE_PYTHON_EXTENSION_STREAM_H
#define SLUICE_PYTHON_EXTENSION_STREAM_H

#include "python/extension/function.h"

PyType_Spec *stream_spec(void);
/* The object owns the handle, which is freed on failure too. */
PyObject *stream_create(Function *function, sluice_stream *handle);

#endif
