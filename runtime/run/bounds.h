/* Sizes that the data decides. Each is a dimension that only bounds it, and a result `count.NAME`
 * that gives it. Those results come last. */
#ifndef SLUICE_RUNTIME_RUN_BOUNDS_H
#define SLUICE_RUNTIME_RUN_BOUNDS_H

#include "runtime/run/model.h"

/* The position of the result that counts this dimension, or -1 if it is no bound. */
int entry_count_of(const ModelEntry *entry, int dimension);
/* How many results aren't counts. */
int entry_own_results(const ModelEntry *entry);

/* Raises each bound that its count exceeds. Returns whether any was, so that the call has to be
 * made again. */
bool grow_bounds(const ModelEntry *entry, const HostTensor *results, int64_t *dimensions);
/* Cuts the results down to their counts, in place. */
void trim_results(Arena *arena, const ModelEntry *entry, const int64_t *dimensions,
                  HostTensor *results);

#endif
