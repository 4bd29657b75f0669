/* The engine that calls generated code. */
#ifndef SLUICE_RUNTIME_RUN_COMPILED_H
#define SLUICE_RUNTIME_RUN_COMPILED_H

#include "runtime/core/interface.h"
#include "runtime/run/runner.h"

/* A generated function, to be cast to the type in runtime/core/interface.h that its name suggests.
 */
typedef void AnyFunction(void);

/* Those that an entry lacks are NULL. */
typedef struct EntryFunctions {
    AnyFunction *calls[CALL_COUNT];
    AnyFunction *workspace_size, *stream_workspace_size, *state_size;
} EntryFunctions;

typedef struct ModelFunctions {
    AnyFunction *status_text, *prepare;
    AnyFunction *embedded_weights; /* or NULL */
    size_t weights_size, prepare_workspace_size;
    const EntryFunctions *entries; /* in the order of the model's */
    /* For code that runs on a GPU, these are its name and sluice_device_open. Other executables
     * then needn't link the drivers. */
    const char *device;
    const char *(*open_device)(const char *name, sluice_device **device);
} ModelFunctions;

/* Set the first three fields, `context.pool` for threads, and any `weights` that are packed
 * already; zero the rest. */
typedef struct Compiled {
    const Model *model;
    const ModelFunctions *functions;
    TensorStore *store; /* gets the packed weights */

    const void *weights;
    CompiledContext context;
    CompiledFault fault;

    /* These fields are for the job that has begun. */
    const Job *job;
    const EntryFunctions *entry;
    int64_t capacity;
    void *state;
    size_t state_size;
} Compiled;

Engine compiled_engine(Compiled *compiled);
/* Gives the engine the GPU that its code needs, if any. compiled_close must follow even a failure.
 */
bool compiled_open_device(Compiled *compiled, Engine *engine, Error *error);
/* Ends the threads, and closes the device. */
void compiled_close(Compiled *compiled);

/* These are the engine's steps, for a caller that has no Job and sets the other fields by itself.
 * In `largest`, a streamed dimension is the longest push. */
bool compiled_workspace_size(const Compiled *compiled, const int64_t *largest, bool streams,
                             size_t *size, Error *error);
bool compiled_state_size(const Compiled *compiled, const int64_t *dimensions, size_t *size,
                         Error *error);
/* Calls one of the entry's functions, and gives its status. */
int compiled_dispatch(const Compiled *compiled, CallKind kind, const int64_t *dims,
                      void *const *args, int64_t *written);

/* True for success; any other status of a generated function becomes the error. */
bool compiled_check_status(const Compiled *compiled, int status, Error *error);

#endif
