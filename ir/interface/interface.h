/* The public face of generated code (docs/generated-interface.md): its names, structures and memory
 * layouts. The lowering implements it, the header declares it and the runtime calls it. */
#ifndef SLUICE_IR_INTERFACE_INTERFACE_H
#define SLUICE_IR_INTERFACE_INTERFACE_H

#include "ir/loop/loop.h"
#include "ir/tensor/tensor.h"
#include "runtime/core/interface.h"

enum { BUFFER_ALIGNMENT = 64 };

/* As in "BAD_INDEX", and a sentence for users. */
const char *status_name(Status status);
const char *status_text(Status status);

/* The fields of a sluice_pool. */
enum { POOL_VERSION, POOL_SELF, POOL_THREAD_COUNT, POOL_RUN };

/* The exported function that runs one Function. */
typedef struct Call {
    const Function *function; /* NULL if the entry has none in this role */
    const char *symbol;       /* reset_row has one even without a function */
    /* Pointers to the function's arguments, then to its results, less the state. Without any it has
     * no fields here, and one unused field in the header. */
    const Record *args;
} Call;

/* A state starts with int64_t words: these, then the entry's dimensions. */
enum { STATE_HASH, STATE_POSITION, STATE_CAPACITY, STATE_DIMENSIONS };

typedef struct Entry {
    const char *name;
    const char *symbol; /* gru_forward */
    const char *macro;  /* GRU_FORWARD */
    SizeList dimensions;
    const Record *dims; /* a field for each dimension */
    Call calls[ROLE_COUNT];

    /* Sizes are in bytes, over the dimensions and the capacity. The lowering fills in the
     * workspaces. */
    const Size *workspace_size;
    const Size *stream_workspace_size;
    const Size *state_size;
    SizeList state_offsets;
    int64_t state_hash; /* of the code; a state holds it mixed with the weights' fingerprint */
} Entry;

typedef struct PackedWeight {
    const Parameter *parameter;
    int64_t offset; /* in bytes, from an aligned start */
} PackedWeight;

typedef struct Interface {
    const Module *module;
    const char *prefix, *macro_prefix; /* gru, GRU */
    const Record *context, *fault, *pool;
    LoopType status_type, weights_type;

    VECTOR(const Parameter *) parameters; /* the table: what prepare reads, in declaration order */
    VECTOR(PackedWeight) weights;         /* prepare's results, in order */
    int64_t packed_size;                  /* they need BUFFER_ALIGNMENT more, to align the start */
    /* Where a hash of the table's tensors follows them, or 0. Only streams need one. */
    int64_t fingerprint_offset;
    int64_t prepare_workspace_size; /* the lowering fills it in */

    VECTOR(Entry *) entries;
} Interface;

/* For a module that has been through the graph passes. `prefix` may be any text. */
Interface *interface_create(Module *module, const char *prefix);
const Entry *interface_find_entry(const Interface *interface, const char *name);
static inline bool entry_streams(const Entry *entry) {
    return entry->calls[ROLE_PUSH].function != NULL;
}

/* A legal identifier of C and C++ that resembles `text`, is no keyword, standard macro or libm
 * function, and isn't yet in `taken`, to which it is added. */
const char *unique_identifier(Arena *arena, Map *taken, const char *text);

#endif
