/* What one thread needs to call a program's entry on the user's tensors. A caller keeps its memory
 * from one call to the next, so a call that is no larger than an earlier one allocates nothing. */
#ifndef SLUICE_COMPILER_API_CALLER_H
#define SLUICE_COMPILER_API_CALLER_H

#include "compiler/api/program.h"

typedef struct Caller {
    sluice_program *program;
    const ModelEntry *entry;
    Compiled compiled; /* It owns the workspace, and a stream's state. */
    int64_t *dimensions;
    struct Extent *extents; /* the bytes of each tensor of a call: its inputs, then its outputs */
    void **pointers;        /* likewise */
} Caller;

/* NULL if memory runs out. The caller holds no reference to the program. */
Caller *caller_create(const sluice_program *program);
/* The caller may be NULL. */
void caller_free(Caller *caller);

/* Turns to the entry of this name, at these dimensions. If they are NULL, all are unknown. */
bool caller_choose_entry(Caller *caller, const char *name, const int64_t *dimensions, Error *error);

/* The type and the shape that a call needs of the entry's result at this position. */
HostTensor caller_result(const Caller *caller, CallKind kind, int position);

/* Checks the tensors that the call uses against the caller's dimensions, and makes the call. */
bool caller_call(Caller *caller, CallKind kind, const sluice_tensor *arguments,
                 const sluice_tensor *results, int64_t *written, Error *error);

#endif
