/* The terms of a packed contraction, in whichever dot instructions the target has. */
#ifndef SLUICE_PASSES_MATH_DOTS_H
#define SLUICE_PASSES_MATH_DOTS_H

#include "ir/loop/build.h"
#include "ir/tensor/packing.h"

/* Two words, each a scalar or a vector of I32. */
typedef struct Words {
    Packing packing;
    LoopOp *left, *right;
    LoopOp *half; /* for nibbles, the I32 0 or 1: see packing_dot */
} Words;

/* Returns `total` plus the words' dot product. */
LoopOp *add_dot(LoopBuilder *builder, Words words, LoopOp *total);

/* Whether the target's fastest way is to sum a run of terms in 16 bits, where that is safe. */
bool prefers_short_sums(const Target *target, Packing packing);
/* The longest run of words that is safe whatever they hold; 0 if none is. */
int safe_short_run(Packing packing);
/* These add a term to the shorts of a run, which are NULL at first, and those to a total. */
LoopOp *add_to_shorts(LoopBuilder *builder, Words words, LoopOp *shorts);
LoopOp *add_shorts(LoopBuilder *builder, Packing packing, LoopOp *shorts, LoopOp *total);

/* How many registers one word of an operand takes while add_dot uses it. */
int registers_per_word(const Target *target, Packing packing);

/* Whether the target can multiply a whole vector of such words, and add them up to a scalar. */
bool has_dot_across(const Target *target, Packing packing);

/* The upper 32 bits of the product of two I32s. */
LoopOp *multiply_high(LoopBuilder *builder, LoopOp *x, LoopOp *y);

#endif
