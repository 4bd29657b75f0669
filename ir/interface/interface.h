/* The public face of generated code (docs/generated-interface.md): its names, structures and memory
 * layouts. The lowering implements it, the header declares it and the runtime calls it. */
#ifndef SLUICE_IR_INTERFACE_INTERFACE_H
#define SLUICE_IR_INTERFACE_INTERFACE_H

#include "ir/loop/loop.h"
#include "ir/tensor/tensor.h"
#include "runtime/core/interface.h"

enum { BUFFER_ALIGNMENT = 64 };

/* These return a status's name, such as "BAD_INDEX", and a sentence that explains it to users. */
const char *status_name(Status status);
const char *status_text(Status status);

/* The fields of a sluice_pool. */
enum { POOL_VERSION, POOL_SELF, POOL_THREAD_COUNT, POOL_RUN };
/* The fields of a sluice_device. */
enum {
    DEVICE_VERSION,
    DEVICE_SELF,
    DEVICE_BEGIN,
    DEVICE_USE,
    DEVICE_LAUNCH,
    DEVICE_MULTIPLY,
    DEVICE_READ,
    DEVICE_END
};

/* The exported function that runs one Function. */
typedef struct Call {
    const Function *function; /* NULL if the entry has none in this role */
    const char *symbol;       /* reset_row has one even without a function */
    /* The record has pointers to the function's arguments and then to its results, except the
     * state. If there are none, it has no fields here, and one unused field in the header. */
    const Record *args;
} Call;

/* A state starts with int64_t words: these, then the entry's dimensions. */
enum { STATE_HASH, STATE_POSITION, STATE_CAPACITY, STATE_DIMENSIONS };

typedef struct Entry {
    const char *name;
    const char *symbol; /* such as gru_forward */
    const char *macro;  /* such as GRU_FORWARD */
    SizeList dimensions;
    const Record *dims; /* a field for each dimension */
    Call calls[ROLE_COUNT];
    const Function *special_push; /* or NULL */

    /* These sizes are in bytes, and depend on the dimensions and the capacity. The lowering fills
     * in the workspace sizes. */
    const Size *workspace_size;
    const Size *stream_workspace_size;
    const Size *state_size;
    SizeList state_offsets; /* of each slot, and last of the cursors of those that slide */
    /* A hash of the code; a state holds it mixed with the weights' fingerprint. */
    int64_t state_hash;
} Entry;

typedef struct PackedWeight {
    const Parameter *parameter;
    int64_t offset; /* in bytes, from an aligned start */
} PackedWeight;

typedef struct Interface {
    const Module *module;
    const char *prefix, *macro_prefix; /* such as gru and GRU */
    const Record *context, *fault, *pool;
    const Record *device; /* NULL unless the kernels run on one */
    LoopType status_type, weights_type;

    VECTOR(const Parameter *) parameters; /* the table: what prepare reads, in declaration order */
    VECTOR(PackedWeight) weights;         /* prepare's results, in order */
    int64_t packed_size; /* in bytes, without BUFFER_ALIGNMENT to align the start */
    /* The offset, after the packed weights, of a hash of the table's tensors. Only streams need the
     * hash, and the offset is 0 without it. */
    int64_t fingerprint_offset;
    int64_t prepare_workspace_size; /* the lowering fills it in */

    VECTOR(Entry *) entries;
} Interface;

/* The module must have been through the graph passes. `prefix` may be any text. */
Interface *interface_create(Module *module, const char *prefix, bool has_device);
const Entry *interface_find_entry(const Interface *interface, const char *name);
static inline bool entry_streams(const Entry *entry) {
    return entry->calls[ROLE_PUSH].function != NULL;
}

/* A legal identifier of C and C++ that resembles `text`, is no keyword, standard macro or libm
 * function, and isn't yet in `taken`, to which it is added. */
const char *unique_identifier(Arena *arena, Map *taken, const char *text);

#endif
