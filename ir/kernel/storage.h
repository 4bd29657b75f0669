/* Memory, and where in it a tensor lies. */
#ifndef SLUICE_IR_KERNEL_STORAGE_H
#define SLUICE_IR_KERNEL_STORAGE_H

#include "ir/loop/loop.h"
#include "ir/tensor/index.h"

typedef enum BufferKind {
    BUFFER_TENSOR,    /* field `number` of the call's arguments */
    BUFFER_STATE,     /* slot `number` */
    BUFFER_WEIGHT,    /* `parameter`, in the packed weights */
    BUFFER_PARAMETER, /* `parameter`, as prepare is given it */
    BUFFER_SCRATCH    /* in the workspace */
} BufferKind;

typedef struct Buffer {
    BufferKind kind;
    Element element;
    const Size *count;
    const char *name;
    int number;
    const Parameter *parameter;

    /* These fields are only for scratch buffers. */
    int depth;                 /* how many regions enclose the block that it belongs to */
    int first_step, last_step; /* when it is in use */
    const Size *offset;        /* in bytes, in the workspace or in one task's part of `area` */
    const struct Buffer
        *area; /* if each task of a parallel loop has its own, that loop's scratch */
    /* If this is set, the buffer is that one instead whenever `is_used` is 0. */
    const struct Buffer *otherwise;
    const Size *is_used;
} Buffer;

typedef struct Storage {
    Buffer *buffer; /* NULL for none */
    const Size *offset;
    const Size *strides[MAX_RANK]; /* the offset and the strides count elements */
    bool is_carry;       /* it holds a recurrence's carry, which must reach zero if it decays */
    bool is_overwritten; /* it is soon overwritten, so the value's other readers need a copy */
    const Value *spared; /* the exception: a value whose readers all run before that */
} Storage;

/* Returns the type that the buffer's elements have in memory. */
Element buffer_storage(const Buffer *buffer);
/* Whether the function may only read the buffer. */
bool is_input(const Function *function, const Buffer *buffer);

Storage storage_dense(Buffer *buffer, const Shape *shape);
bool storage_is_dense(const Storage *storage, const Shape *shape);
bool storage_equal(const Storage *left, const Storage *right, int rank);
bool storage_mentions(const Storage *storage, int rank, const Size *variable);
const Size *storage_address(const Storage *storage, const Index *index);
/* Returns the part of the storage that begins at `start` along `axis`. */
Storage storage_from(Storage storage, int axis, const Size *start);
/* Returns the storage of one step along the first axis. */
Storage storage_step(Storage storage, const Size *step);
/* Returns where to write a view's operand so that the view lands in `storage`. The result has no
 * buffer if strides can't express that. */
Storage storage_beneath(const Storage *storage, const Op *view);

#endif
