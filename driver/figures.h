/* The figures that `explain` gives for an entry. */
#ifndef SLUICE_DRIVER_FIGURES_H
#define SLUICE_DRIVER_FIGURES_H

#include "driver/options.h"
#include "passes/pipeline.h"

/* The formula, and its value if the bindings cover it. */
void print_figure(const char *label, const Size *size, const Bindings *bindings);

/* What the entry would cost without its gates, and what its gradient costs. Each figure takes a run
 * of the graph passes on a fresh copy. `dimensions` are the entry's, or UNKNOWN_SIZE. */
void print_other_costs(const Options *options, const PassOptions *passes, const char *entry,
                       const int64_t *dimensions, Arena *arena);

#endif
