/* Named tensors in the host's memory, and checked conversion between their element types. */
#ifndef SLUICE_RUNTIME_FILES_TENSOR_H
#define SLUICE_RUNTIME_FILES_TENSOR_H

#include "support/byte_queue.h"
#include "support/element.h"
#include "support/file.h"

#include <stdint.h>

enum { HOST_MAX_RANK = 16, HOST_ALIGNMENT = 64 };
/* The length of a stream that hasn't ended. A tensor that has it describes data, but holds none. */
enum { UNKNOWN_EXTENT = -1 };

/* Dense, row-major and in this machine's byte order. */
typedef struct HostTensor {
    const char *name;   /* NULL in a format without names */
    const char *origin; /* the file that it came from, for messages; may be NULL */
    Element type;
    int rank;
    int64_t shape[HOST_MAX_RANK];
    const void *data;      /* may be misaligned: read it through tensor_convert */
    const char *refusal;   /* or NULL; why it has no data, reported when it is converted */
    int sample_rate;       /* of sound, or 0 */
    int64_t first_row;     /* of a piece of a table, in its file; for messages */
    bool is_taken_as_text; /* a file's bytes, though no `text:` asked for them */
    bool is_complex;       /* its last axis holds real and imaginary parts; see complex.h */
} HostTensor;

/* The rank and the element type's name that users see: "c64" and no last axis, if it is complex. */
static inline int tensor_outer_rank(const HostTensor *tensor) {
    return tensor->rank - tensor->is_complex;
}
const char *tensor_element_name(const HostTensor *tensor);

int64_t tensor_element_count(const HostTensor *tensor);
/* False if a size is negative or the tensor couldn't be addressed. */
bool tensor_byte_size(const HostTensor *tensor, size_t *size);
const char *tensor_shape_text(Arena *arena, const HostTensor *tensor); /* "[2, 3]" */
const char *tensor_label(Arena *arena, const HostTensor *tensor);      /* "tensor 'w' in a.npz" */

/* Uninitialised memory aligned to HOST_ALIGNMENT, for the caller to free; or NULL. The size may be
 * 0. */
void *allocate_tensor_memory(size_t size, Error *error);

typedef struct Owned {
    void *object;
    void (*release)(void *object);
} Owned;

/* Owns tensors' data, allocated or mapped. Start one as `TensorStore store = {.arena = arena};` and
 * release it before the arena, which holds the names. */
typedef struct TensorStore {
    Arena *arena;
    VECTOR(Owned) owned;
    VECTOR(FileContents) files;
    VECTOR(const char *) paths; /* of the files that have been read into it */
    bool is_peeking;            /* its files will be read again, so their checksums can wait */
} TensorStore;

/* Like allocate_tensor_memory, but the store owns the memory. */
void *store_allocate(TensorStore *store, size_t size, Error *error);
/* An empty queue that the store owns. */
ByteQueue *store_byte_queue(TensorStore *store);
/* Gives the store anything else. It releases what it owns in the opposite order. */
void store_own(TensorStore *store, void *object, void (*release)(void *object));
void store_release(TensorStore *store);

/* Gives a tensor whose type and shape are set uninitialised data, and returns that, or NULL. */
void *tensor_allocate(TensorStore *store, HostTensor *tensor, Error *error);
/* Gives a tensor a copy of its data, which the store owns. */
bool tensor_keep(TensorStore *store, HostTensor *tensor, Error *error);

/* Refuses to make floats of a text's bytes, since the user more likely meant the numbers in it. */
bool tensor_check_meaning(const HostTensor *tensor, Element type, Error *error);

/* The tensor with aligned elements of `type`, which is one that models have, or its own. Data that
 * is right already is shared. Floats are rounded to the nearest; a finite value too large for the
 * type is an error, as is any value that an integer type or bool can't hold exactly. `converted`
 * may be `tensor`. */
bool tensor_convert(TensorStore *store, const HostTensor *tensor, Element type,
                    HostTensor *converted, Error *error);

#endif
