/* Finds where a block's gates make each value a known constant (a fill), and where they make it
 * idle (no result depends on it). With m = top_mask(s, 2):
 *
 *     g = softmax(where(m, s, -inf))         outside m, g is filled with 0
 *     y = g[:, 3, none] * f(x)               outside m[:, 3], so is y, and f(x) is idle
 *
 * Fills propagate forwards, and idleness backwards. Zero times an unknown number is taken to be
 * zero, and minus infinity plus one to be minus infinity. Either may really be NaN, which the fill
 * records, so that nothing is concluded about an operation that can tell, such as `isnan`. */
#ifndef SLUICE_PASSES_SPARSITY_MASKS_H
#define SLUICE_PASSES_SPARSITY_MASKS_H

#include "passes/analysis/axes.h"
#include "passes/sparsity/gates.h"

enum { POSITION_FREE = -1, POSITION_ANY = -2 };

/* A gate is open where `value` is nonzero, or where it is zero if negated. Along each axis, it is
 * taken at one position, or left free, or reduced so that it is open if any position is. Gates are
 * interned, so equal gates are the same pointer. */
typedef struct Gate {
    Value *value;
    int64_t is_negated;
    int64_t positions[MAX_RANK];
} Gate;

/* A gate laid over a tensor's axes, or over an operation's domain. */
typedef struct Mask {
    const Gate *gate;
    Axes iterators; /* where each free axis of the gate lies; NO_ITERATOR for the others */
} Mask;
typedef VECTOR(Mask) MaskList;

/* The constant that a value holds where a mask is closed. */
typedef struct Fill {
    Mask mask;
    Scalar scalar;
    bool may_be_nan; /* an element may be NaN instead of the scalar */
} Fill;
typedef VECTOR(Fill) Fills;

typedef struct Masks {
    Arena *arena;
    Origins *origins;
    Map gates, fills, idle;
    bool has_diagonals;
} Masks;

Masks masks_find(Origins *origins, const Block *block);
/* The masks outside which the value is a known constant. */
Fills fills_of(const Masks *masks, const Value *value);
/* The masks outside which no result depends on the value. */
MaskList idle_of(const Masks *masks, const Value *value);
/* The masks outside which an operation with a domain ignores one of its operands. */
MaskList idle_in_operand(Masks *masks, const Op *op, int operand);
/* The masks over an operation's domain outside which it need not be computed. */
MaskList masks_of_op(const Masks *masks, const Op *op);

bool masks_include(MaskList list, const Mask *mask);
/* Whether any of the masks comes from the same tensor as the gate. */
bool masks_use_gate(MaskList list, const Gate *gate);
bool scalars_equal(Element element, Scalar left, Scalar right);

#endif
