/* The descriptions of sluice.h as nested tuples, which sluice/_descriptions.py reads. */
#ifndef SLUICE_PYTHON_EXTENSION_DESCRIBE_H
#define SLUICE_PYTHON_EXTENSION_DESCRIBE_H

#include "python/extension/module.h"

PyObject *describe_entry(const sluice_entry_info *entry);
PyObject *describe_model(const sluice_description *description);

#endif
