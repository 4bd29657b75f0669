/* What a block's gates say about its values. With m = top_mask(s, 2):
 *
 *     g = softmax(where(m, s, -inf))         outside m, g is filled with 0
 *     y = g[:, 3, none] * f(x)               outside m[:, 3], so is y, and f(x) is idle
 *
 * Fills go forwards, and idleness backwards. Zero times an unknown number is taken to be zero, and
 * minus infinity plus one to be minus infinity. Either may really be NaN, which the fill records,
 * so that nothing is concluded about an operation that can tell, such as `isnan`. */
#ifndef SLUICE_PASSES_SPARSITY_MASKS_H
#define SLUICE_PASSES_SPARSITY_MASKS_H

#include "passes/analysis/axes.h"
#include "passes/sparsity/gates.h"

enum { POSITION_FREE = -1, POSITION_ANY = -2 };

/* Open where a tensor isn't zero, or where it is. Along each axis it is taken at one position, or
 * left free, or open if any position is. Equal gates are the same pointer. */
typedef struct Gate {
    Value *value;
    int64_t is_negated;
    int64_t positions[MAX_RANK];
} Gate;

/* A gate laid over a tensor's axes, or over an operation's domain. */
typedef struct Mask {
    const Gate *gate;
    Axes iterators; /* of each of the gate's axes; NO_ITERATOR unless it is free */
} Mask;
typedef VECTOR(Mask) MaskList;

typedef struct Fill {
    Mask mask;
    Scalar scalar;
    bool may_be_nan; /* in place of the scalar */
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
/* The masks outside which no result depends on it. */
MaskList idle_of(const Masks *masks, const Value *value);
/* The masks over its domain outside which an operation need not be done. */
MaskList masks_of_op(const Masks *masks, const Op *op);

bool masks_include(MaskList list, const Mask *mask);
bool scalars_equal(Element element, Scalar left, Scalar right);

#endif
