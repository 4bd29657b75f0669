/* Finds the values that are known as soon as the weights are, and so are the same in every call. */
#ifndef SLUICE_PASSES_ANALYSIS_WEIGHTS_H
#define SLUICE_PASSES_ANALYSIS_WEIGHTS_H

#include "ir/tensor/tensor.h"

typedef struct WeightValues {
    Map fixed;   /* the values that depend on no argument and no run-time dimension */
    Map weights; /* the fixed values that read a parameter or a table of constants */
    bool counts_tables, counts_steps;
    Map sequences; /* for a loop's argument that steps through weights, the whole sequence */
} WeightValues;

WeightValues weight_values_find(Arena *arena, const Block *block);
/* Like weight_values_find, but one step of a loop over stacked weights counts as a weight too. */
WeightValues weight_values_by_step(Arena *arena, const Block *block);
/* Like either, but a table that is computed from nothing, such as a window function, counts too. */
WeightValues weights_and_tables(Arena *arena, const Block *block, bool by_step);
bool is_fixed(const WeightValues *values, const Value *value);
bool is_weight(const WeightValues *values, const Value *value);
/* The stacked weights that a loop's argument steps through. */
const Value *sequence_of(const WeightValues *values, const Value *step);
/* The narrowest precision that holds a weight exactly. A weight that is only rearranged keeps the
 * precision that it is stored in. */
Element precision_of(const WeightValues *values, const Value *weight);

#endif
