/* What the files of the grad pass share. "Old" values are those of the function that is being
 * differentiated; everything else here is in the block that is being built. */
#ifndef SLUICE_PASSES_AUTODIFF_REVERSE_H
#define SLUICE_PASSES_AUTODIFF_REVERSE_H

#include "ir/target/target.h"
#include "ir/tensor/rewrite.h"
#include "ir/tensor/uses.h"

/* A cotangent with its guard, a bool tensor that is false where a select has dropped the value. The
 * cotangent is zero there, and stays zero through what follows even if a derivative is NaN: that of
 * where(x > 0, sqrt(x), 0) is 0 at x = -1. A guard that no derivative needs is dead code. */
typedef struct Cotangent {
    Value *value; /* NULL for zero */
    Value *guard; /* NULL for true */
} Cotangent;

/* What one use of a value adds to its cotangent: to all of it, or from `start` on along `axis`. */
typedef struct Contribution {
    Cotangent cotangent;
    int axis;
    const Size *start; /* NULL for all */
} Contribution;
typedef VECTOR(Contribution) Contributions;

typedef VECTOR(Cotangent) Cotangents;

typedef struct Reversal {
    Rewriter primal; /* gives each old value as it was last computed */
    Map saved;       /* while a body is computed again, the values that needn't be */
    Map active;      /* the old values that need a cotangent */
    Error *error;
} Reversal;

/* The state of the backward walk over one block. */
typedef struct Frame {
    Reversal *reversal;
    Builder *builder;
    Map contributions; /* by old value */
    Map accumulators;  /* in a loop's body, the running totals of some values from outside */
    Map invariants;    /* in a loop's body, the old values that are the same at every step */
} Frame;

static inline Contribution whole(Value *value, Value *guard) {
    return (Contribution){.cotangent = {value, guard}};
}

static inline Frame frame_within(const Frame *outer) {
    return (Frame){outer->reversal, outer->builder, .invariants = outer->invariants};
}

static inline bool is_active(const Frame *frame, const Value *old) {
    return set_has(&frame->reversal->active, old);
}

static inline Value *primal(const Frame *frame, Value *old) {
    return rewritten(&frame->reversal->primal, old);
}

/* prepare_loops.c. In the copy, a scan is a recur, as is a while that needs a derivative; a recur
 * computes nothing that is the same at every step; and its outputs include its next carries, if
 * their rank allows. A tile loop stacks its carries, and what its attempts want saved. */
Block *prepare_loops(Builder *builder, const Block *block, const Target *target);
/* The values of a loop's body that are cheaper to save for the gradient than to recompute.
 * prepare_loops adds them to the loop's outputs. */
Values worth_keeping(Arena *arena, const Block *body, const Attributes *loop);

/* checkpoints.c. Splits each loop with a wide state into segments, and first into heads if there
 * is a target. */
Block *add_checkpoints(Builder *builder, const Block *block, const Target *target);

/* cotangents.c */
/* Does nothing for a value that isn't active, or a contribution that is known to be zero. */
void contribute(Frame *frame, const Value *old, Contribution contribution);
Contributions contributions_to(const Frame *frame, const Value *old);
Cotangent total(Frame *frame, const Value *old);
Value *total_or_zero(Frame *frame, const Value *old);
/* Whether the value is a scatter that adds into zeros. */
bool adds_into_zeros(const Value *value);
/* Propagates the contributions to the block's results back to its arguments and to the values that
 * it captures. The block's primal values must have been computed. */
void pull_back_block(Frame *frame, const Block *block);

/* `value` where both conditions hold, and zero elsewhere. Either may be NULL. */
Cotangent guarded(Builder *builder, Value *value, Value *condition, Value *other_condition);
/* The cotangent's value without its guard applied, so it needn't be zero where the guard is
 * false. */
Value *unguarded(Cotangent cotangent);
/* These convert a guard to ones and zeros, which can be moved and summed like a cotangent, and
 * back. */
Value *indicator_of(Builder *builder, Value *guard, const Value *like);
Value *guard_of(Builder *builder, Value *indicator);

/* An operation without regions that is being differentiated, with its primal operands and
 * result. */
typedef struct Site {
    Frame *frame;
    Builder *builder;
    const Op *op;
    Values operands;
    Value *result;
    Cotangent cotangent; /* of the result */
} Site;

/* elementwise.c and rules.c. These give the contribution to one operand's cotangent. */
Contribution pull_back_elementwise(const Site *site, int operand);
Contribution pull_back_operand(const Site *site, int operand);

/* attempts.c. replay_op is the rule of a Reversal's rewriter: it expands attempts, and uses what is
 * saved. */
bool replay_op(Rewriter *rewriter, const Op *op);
void pull_back_attempt(Frame *outer, const Op *op);

/* tiles.c */
void pull_back_tile(Frame *outer, const Op *loop);

/* regions.c */
Values active_captures(const Frame *frame, const Op *op);
Cotangents totals_of_results(Frame *frame, const Op *op);
/* Computes the region again from `arguments`, and differentiates it. */
void pull_back_region(Frame *frame, const Block *region, Values arguments, Cotangents seeds);
void pull_back_regions(Frame *frame, const Op *op);

#endif
