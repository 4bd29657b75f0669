/* One call of a function or of its stream: from Python's arguments to the lists that sluice.h
 * takes, and from those to NumPy's arrays. */
#ifndef SLUICE_PYTHON_EXTENSION_CALL_H
#define SLUICE_PYTHON_EXTENSION_CALL_H

#include "python/extension/function.h"
#include "python/extension/view.h"

#define CALL_CONVENTION (METH_FASTCALL | METH_KEYWORDS)

/* Which of the entry's arguments and results a call concerns. */
typedef enum Tensors { ALL_TENSORS, STREAMED_TENSORS, FIXED_TENSORS } Tensors;

typedef struct Call {
    const State *state;
    const Function *function;
    const sluice_entry_info *entry;
    Tensors tensors;
    /* The lists are parts of one allocation, which starts with the first. */
    sluice_tensor *arguments, *results;
    int64_t *dimensions;
    View *views;         /* one for each argument */
    PyObject **given;    /* one for each argument and then each dimension; borrowed */
    PyObject **memories; /* one for each result */
    PyObject *device;    /* the CUDA device for the results, or NULL for the host */
} Call;

/* call_end must follow, even if this fails. It gives back `outcome`. */
bool call_begin(Call *call, const Function *function, Tensors tensors);
PyObject *call_end(Call *call, PyObject *outcome);

/* Takes arguments by position or by name, and the sizes of dimensions by name. The positional
 * values are followed by one for each keyword. */
bool call_bind(Call *call, PyObject *const *values, Py_ssize_t count, PyObject *keywords);
bool call_check_complete(const Call *call);
/* Fills in the dimensions that the arguments determine. */
bool call_infer(Call *call);

/* Gives memory to the results, whose shapes have been set. It runs Python code only for a device.
 */
bool call_allocate(Call *call);
/* One array, a tuple of several, or None. */
PyObject *call_results(const Call *call);

#endif
