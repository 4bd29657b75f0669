/* A sluice_model. Other threads run Python while it is loaded, compiled or written. */
#ifndef SLUICE_PYTHON_EXTENSION_MODEL_H
#define SLUICE_PYTHON_EXTENSION_MODEL_H

#include "python/extension/module.h"

PyType_Spec *model_spec(void);
PyObject *model_load(PyObject *module, PyObject *arguments);

#endif
