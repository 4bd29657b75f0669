/* What all generated code has in common (docs/generated-interface.md). The compiler generates code
 * and headers from these tables, and a host calls that code through the types that they make. */
#ifndef SLUICE_RUNTIME_CORE_INTERFACE_H
#define SLUICE_RUNTIME_CORE_INTERFACE_H

#include "sluice_pool.h"

#include <stddef.h>
#include <stdint.h>

/* A result of this name and a dimension's counts a size that the data decides, which the dimension
 * only bounds. Such results come last. */
#define COUNT_PREFIX "count."

// clang-format off
/* Each row is X(name, text for users). The order gives the values, which are fixed for good. */
#define INTERFACE_STATUSES(X) \
    X(OK, "success") \
    X(BAD_DIMENSION, "a dimension is negative, out of its bounds, or breaks a requirement") \
    X(OVERFLOW, "the dimensions are too large for memory") \
    X(SHORT_BUFFER, "the workspace, state or weight memory is too small") \
    X(BAD_INDEX, "an index is out of range") \
    X(BAD_STATE, "the state was not reset, is another build's, has other dimensions, or has ended") \
    X(BAD_ARGUMENT, "a pointer is null, misaligned or overlapping, or the context's size is unknown") \
    X(UNSUPPORTED, "this model's rows can't be reset one at a time") \
    X(FAILED, "something that the model ensures is false") \
    X(FULL, "the stream is full: it would take more positions than its capacity") \
    X(DEVICE, "the GPU failed")

struct sluice_device;

/* Each row is X(position, C type, name, comment in the header). Only code for a GPU has `device`. */
#define INTERFACE_FAULT_FIELDS(X) \
    X(FAULT_WHERE, const char *, where, "the file and line, and any message") \
    X(FAULT_INDEX, int64_t, index, NULL) \
    X(FAULT_LIMIT, int64_t, limit, NULL)
#define INTERFACE_CONTEXT_FIELDS(X) \
    X(CONTEXT_SIZE, size_t, size, "the size of this structure") \
    X(CONTEXT_WORKSPACE, void *, workspace, "any alignment") \
    X(CONTEXT_WORKSPACE_SIZE, size_t, workspace_size, NULL) \
    X(CONTEXT_POOL, const sluice_pool *, pool, "or NULL, for one thread") \
    X(CONTEXT_FAULT, CompiledFault *, fault, "or NULL; filled in when the data makes a call fail") \
    X(CONTEXT_DEVICE, const struct sluice_device *, device, "from sluice_device_open")

#define X(name, text) STATUS_##name,
typedef enum Status { INTERFACE_STATUSES(X) STATUS_COUNT } Status;
#undef X

#define X(position, type, name, comment) position,
enum { INTERFACE_FAULT_FIELDS(X) };
enum { INTERFACE_CONTEXT_FIELDS(X) };
#undef X

#define X(position, type, name, comment) type name;
typedef struct CompiledFault { INTERFACE_FAULT_FIELDS(X) } CompiledFault;
typedef struct CompiledContext { INTERFACE_CONTEXT_FIELDS(X) } CompiledContext;
#undef X
// clang-format on

/* The exported functions, with an array in place of each `dims` and `args` structure. */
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

#endif
