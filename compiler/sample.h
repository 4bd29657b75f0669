/* Sizes and inputs to try an entry on, when the user gives none. */
#ifndef SLUICE_COMPILER_SAMPLE_H
#define SLUICE_COMPILER_SAMPLE_H

#include "ir/tensor/tensor.h"
#include "runtime/run/model.h"

/* Whether the entry's dimension number `index` looks like time. The dimensions that a loop or a
 * window runs along do; if there are none, all but the batch. */
bool is_time_dimension(const Function *function, int index);

typedef struct DefaultSizes {
    int64_t time, other;
} DefaultSizes;

/* Fills in the dimensions that are UNKNOWN_SIZE, with the sizes nearest to the defaults that the
 * entry accepts. `function` is the entry before any pass, here and below. */
bool choose_dimensions(const Function *function, const ModelEntry *entry, DefaultSizes defaults,
                       int64_t *dimensions, Error *error);

/* Draws standard normal floats, fair bools, and integers that are valid wherever they are indices.
 * NULL after an error. */
HostTensor *draw_arguments(TensorStore *store, const Function *function, const ModelEntry *entry,
                           const int64_t *dimensions, int64_t seed, Error *error);

#endif
