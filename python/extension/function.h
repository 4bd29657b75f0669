/* One entry of a sluice_program. */
#ifndef SLUICE_PYTHON_EXTENSION_FUNCTION_H
#define SLUICE_PYTHON_EXTENSION_FUNCTION_H

#include "python/extension/module.h"

typedef struct Function {
    PyObject base;
    sluice_program *program;
    const sluice_entry_info *entry;
    bool is_on_cuda;
    PyObject *positions; /* from a name to its place among the arguments and then the dimensions */
    PyObject *spares;    /* one for each result; see memory.h */
    int64_t *bounds;     /* by dimension: what to try first, for a size that the data decides */
} Function;

PyType_Spec *function_spec(void);
/* The function owns the program, which is freed on failure too. */
PyObject *function_create(const State *state, sluice_program *program, const char *entry);

#endif
