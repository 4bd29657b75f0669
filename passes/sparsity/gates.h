/* Finds which tensors are gates, and how much of a gate can be open. A gate is a tensor of bools,
 * or of floats that may be exactly zero, that multiplies or selects other values. It is open where
 * it isn't zero. These answers decide what is worth skipping and what `explain` expects; no result
 * depends on them. */
#ifndef SLUICE_PASSES_SPARSITY_GATES_H
#define SLUICE_PASSES_SPARSITY_GATES_H

#include "ir/tensor/tensor.h"

/* What a value is computed from. A value with several origins has the last of them in this list. */
typedef enum Origin {
    ORIGIN_POSITIONS, /* only positions and constants, as for a causal mask */
    ORIGIN_COUNTS,    /* integer inputs, such as lengths */
    ORIGIN_FLAGS,     /* bool inputs, which are mostly true, as a padding mask is */
    ORIGIN_DECISION   /* floats, or an equality of integers */
} Origin;

typedef struct Origins {
    Arena *arena;
    const Function *function;
    Map known;
} Origins;

/* Ask in the order of the operations, to keep the recursion shallow. */
Origin origin_of(Origins *origins, const Value *value);
/* Whether the value is an equality of integers, as a one-hot code is. */
bool is_match(const Value *value);
/* The most elements along the axis that aren't zero, barring ties; NULL if nothing limits them. */
const Size *most_open(const Value *gate, int axis);

#endif
