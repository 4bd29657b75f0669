/* How the axes of an operation's operands line up with those of its result.
 *
 * An operation's domain is the loop nest that computes it. It has one iterator for each axis of the
 * result, and then one for each axis that is summed over:
 *
 *     y[i, j] = sum over k of a[i, k] * b[k, j]       iterators 0, 1 and 2 are i, j and k
 *                                                     a's axes follow 0 and 2, and b's 2 and 1
 *
 * An axis follows an iterator if it is indexed by just that iterator, and has the same extent. */
#ifndef SLUICE_PASSES_ANALYSIS_AXES_H
#define SLUICE_PASSES_ANALYSIS_AXES_H

#include "ir/tensor/tensor.h"

/* A domain has at most MAX_RANK iterators for the result's axes, and as many for the summed
 * ones. */
enum { NO_ITERATOR = -1, MOST_ITERATORS = 2 * MAX_RANK };

/* False for operations without operands, and for checks, loops and branches. */
bool has_domain(const Op *op);
int domain_rank(const Op *op);
const Size *domain_extent(const Op *op, int iterator);
/* For each axis of an operand, the iterator that it follows. An axis has NO_ITERATOR if it is
 * sliced, joined or reordered, or if the operation needs all of it at once, as a threshold does. */
Axes operand_iterators(const Op *op, int operand);
/* Whether the operation can be done on any subset of this iterator's positions, given the same
 * subset of its operands. */
bool domain_is_separable(const Op *op, int iterator);

/* The functions below follow a single axis, for passes that work on a range of its positions. They
 * return a negative argument as it is, and take an axis of extent one to be mixed. */
enum {
    AXIS_ABSENT = -1, /* the operand is the same at every position of the iterator */
    AXIS_MIXED = -2   /* positions don't correspond one to one */
};

/* The iterator that an operand's axis follows, and the other way round. */
int iterator_of_axis(const Op *op, int operand, int axis);
int operand_axis(const Op *op, int operand, int iterator);
/* The operand's axis that a reduction, contraction or threshold sums over, if there is just one. */
int only_summed_axis(const Op *op, int operand);

/* The axis of a value whose neighbours lie side by side in the tensor that it is a view of. */
int innermost_axis(const Value *value);
/* Whether neighbours along this axis lie side by side. In a window, both the positions and the taps
 * may. */
bool is_consecutive(const Value *value, int axis);

#endif
