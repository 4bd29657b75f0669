/* Index maps: which element of an operand an element of the result reads. This is all that views
 * are to the lowering. */
#ifndef SLUICE_IR_TENSOR_INDEX_H
#define SLUICE_IR_TENSOR_INDEX_H

#include "ir/tensor/tensor.h"

typedef struct Index {
    int rank;
    const Size *at[MAX_RANK];
} Index;

/* A new variable below `extent`, or zero if that is its only value. */
const Size *counter_below(const Size *extent, const char *name);
Index index_of_counters(const Shape *shape);
/* Returns an index of probes (see size_probe), for an analysis whose answer won't mention them. */
Index index_of_probes(const Shape *shape);

/* Returns the operand's index that the result's element at `index` reads. `summed` has a position
 * for each extent of summed_shape(op), and may be NULL if there are none. For a gather's table, use
 * table_index. A scatter is treated as the gather that would give its updates. */
Index operand_index(const Op *op, int operand, const Index *index, const Index *summed);
/* The index into a gather's table, given the position that its indices hold there. */
Index table_index(const Op *gather, const Index *index, const Size *position);
/* Whether several elements of the result read the same element of the operand. */
bool operand_is_reread(const Op *op, int operand);
/* Whether the operation only passes its operand's elements on, as a view does. */
bool op_forwards(const Op *op);
/* Returns how many leading operands an element of the result is computed from. */
int operands_read(const Op *op);

/* A contraction of floats may add up a packed one's blocks, each times its scales:
 *
 *     y[m, n] = sum over b of (f32(blocks[m, b, n]) * a[m, b]) * s[b, n]
 *
 * Returns that packed contraction, or NULL. Unless `index` is NULL, it goes from an element of the
 * sum to the element of the packed one in the term at `summed`. */
const Op *nested_product(const Op *sum, Index *index, const Index *summed);

/* The element with the same row-major position in another shape. */
Index index_reshape(const Index *index, const Shape *from, const Shape *to, Sizes *sizes);
Index index_unflatten(const Size *position, const Shape *shape);
Index index_prepend(const Size *first, const Index *index);
Index index_rest(const Index *index);
/* These replace each of `variables` with the corresponding item of `positions`. */
const Size *size_at(const Size *size, const Index *variables, const Index *positions);
Index index_at(const Index *index, const Index *variables, const Index *positions);

bool index_equal(const Index *left, const Index *right);
bool index_mentions(const Index *index, const Size *variable);

/* Bytes that identify an element of a value, for maps. */
typedef struct ElementKey {
    size_t size;
    const void *words[2 + MAX_RANK];
} ElementKey;

ElementKey element_key(const Value *value, const Index *index, const void *qualifier);

#endif
