/* Rebuilds operations so that another axis of their values comes last, and so lies along the lanes.
 * Each old value is replaced by a transpose of the turned one, and those cancel between neighbours.
 * A loop's sequences have one more axis than its steps, so axes are counted back from the last. */
#ifndef SLUICE_PASSES_NORMAL_TURN_H
#define SLUICE_PASSES_NORMAL_TURN_H

#include "ir/target/target.h"
#include "ir/tensor/rewrite.h"

/* The rewriter's context for these functions must begin with this. */
typedef struct Turning Turning;
struct Turning {
    const Target *target;
    int (*turn_of)(const Turning *turning, const Value *value); /* 0 leaves the value as it is */
};

static inline int axis_from_last(const Value *value, int back) {
    return value_rank(value) - 1 - back;
}

/* What stands for the old value, with that axis last. */
Value *turned(Rewriter *rewriter, Value *old, int back);
void set_turned(Rewriter *rewriter, const Value *old, Value *value);
/* A rule for loops, elementwise work, sums, slices and concatenations. */
bool turn_op(Rewriter *rewriter, const Op *op);

#endif
