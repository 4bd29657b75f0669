/* The engine that calls generated code. The types here mirror those of any generated header
 * (docs/generated-interface.md), with an array in place of each `dims` and `args` structure. */
#ifndef SLUICE_RUNTIME_HOST_COMPILED_H
#define SLUICE_RUNTIME_HOST_COMPILED_H

#include "runtime/core/sluice_pool.h"
#include "runtime/host/runner.h"

typedef struct CompiledFault {
    const char *where;
    int64_t index, limit;
} CompiledFault;

typedef struct CompiledContext {
    size_t size;
    void *workspace;
    size_t workspace_size;
    const sluice_pool *pool;
    CompiledFault *fault;
} CompiledContext;

typedef const char *StatusTextFunction(int status);
typedef const void *EmbeddedWeightsFunction(void);
typedef int PrepareFunction(const void *const *tensors, void *memory, size_t memory_size,
                            const CompiledContext *context, const void **weights);
typedef int WorkspaceSizeFunction(const int64_t *dims, size_t *size);
typedef int StateSizeFunction(const int64_t *dims, int64_t capacity, size_t *size);
typedef int WholeFunction(const void *weights, const int64_t *dims, void *const *args,
                          const CompiledContext *context);
typedef int ResetFunction(const void *weights, const int64_t *dims, void *const *args,
                          const CompiledContext *context, void *state, size_t state_size,
                          int64_t capacity);
typedef int PushFunction(const void *weights, const int64_t *dims, void *const *args,
                         const CompiledContext *context, void *state, size_t state_size,
                         int64_t *written);
typedef int QueryFunction(const void *weights, const int64_t *dims, void *const *args,
                          const CompiledContext *context, const void *state, size_t state_size);

/* A generated function, to be cast to the type above that its name suggests. */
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

    /* Of the job that has begun. */
    const Job *job;
    const EntryFunctions *entry;
    void *state;
    size_t state_size;
} Compiled;

Engine compiled_engine(Compiled *compiled);

/* True for success; any other status of a generated function becomes the error. */
bool compiled_check_status(const Compiled *compiled, int status, Error *error);

#endif
