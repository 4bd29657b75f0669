/* Which tensors are gates, and how much of one can be open. A gate is a tensor of bools, or of
 * floats that may be exactly zero. These answers decide what is worth skipping and what `explain`
 * expects; no result depends on them. */
#ifndef SLUICE_PASSES_SPARSITY_GATES_H
#define SLUICE_PASSES_SPARSITY_GATES_H

#include "ir/tensor/tensor.h"

/* The highest of these that a value is made from. */
typedef enum Origin {
    ORIGIN_POSITIONS, /* and constants, as a causal mask is */
    ORIGIN_COUNTS,    /* integers that are given, such as lengths */
    ORIGIN_FLAGS,     /* bools that are given: mostly true, as a mask of padding is */
    ORIGIN_DECISION   /* floats, or a match of integers */
} Origin;

typedef struct Origins {
    Arena *arena;
    const Function *function;
    Map known;
} Origins;

/* Ask in the order of the operations, to keep the recursion shallow. */
Origin origin_of(Origins *origins, const Value *value);
/* Whether it is an equality of integers, as a one-hot code is. */
bool is_match(const Value *value);
/* The most elements along the axis that aren't zero, barring ties; NULL if nothing limits them. */
const Size *most_open(const Value *gate, int axis);

#endif
