/* The figures that `explain` and `bench` give for an entry. */
#ifndef SLUICE_COMPILER_FIGURES_H
#define SLUICE_COMPILER_FIGURES_H

#include "compiler/options.h"
#include "ir/tensor/tensor.h"

/* Prints the formula, and its value if the bindings cover it. */
void print_figure(Text *out, const char *label, const Size *size, const Bindings *bindings);

/* What the entry would cost without its gates, and what its gradient costs. Each figure takes a run
 * of the graph passes on a fresh copy. `dimensions` are the entry's, or UNKNOWN_SIZE. */
void print_other_costs(Text *out, const CompileOptions *options, const char *entry,
                       const int64_t *dimensions, Arena *arena);

/* The FLOPs of the module's one entry, before it is streamed or scheduled; or NULL. This uses the
 * module up. */
const Size *count_useful_flops(Module *module, const CompileOptions *options, Error *error);

#endif
