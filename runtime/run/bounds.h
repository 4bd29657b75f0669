/* Sizes that the data decides. Each is a dimension that only bounds it, and a result `count.NAME`
 * that gives it. Those results come last. */
#ifndef SLUICE_RUNTIME_RUN_BOUNDS_H
#define SLUICE_RUNTIME_RUN_BOUNDS_H

#include "runtime/run/model.h"

/* The position of the result that counts this dimension, or -1 if it is no bound. */
int entry_count_of(const ModelEntry *entry, int dimension);
/* How many results aren't counts. */
int entry_own_results(const ModelEntry *entry);

/* Whether the call's counts were within their bounds. If so, each bound becomes its count, and the
 * results are cut to that, in place. If not, the bounds that were too low become their counts, and
 * the call has to be made again. */
bool fit_results_to_counts(const ModelEntry *entry, int64_t *dimensions, HostTensor *results);

#endif
