/* How an operation's operands line up with its result.
 *
 * Its domain has a place for each axis of the result, and then one for each axis that it sums over.
 * An operand's axis that runs along a place is read there position for position. So the operation
 * can be done on any subset of that place's positions, given the same subset of its operands. */
#ifndef SLUICE_PASSES_ANALYSIS_DOMAIN_H
#define SLUICE_PASSES_ANALYSIS_DOMAIN_H

#include "ir/tensor/tensor.h"

enum { NO_PLACE = -1, MOST_PLACES = 2 * MAX_RANK };

/* False for leaves, checks, loops and branches. */
bool has_domain(const Op *op);
int domain_rank(const Op *op);
const Size *domain_extent(const Op *op, int place);
/* The place of each of an operand's axes, or NO_PLACE for one that is cut, joined or reordered. */
Axes domain_places(const Op *op, int operand);
/* Whether the operation can be done on a subset of this place. */
bool domain_is_separable(const Op *op, int place);

#endif
