/* Which values are known as soon as the weights are. */
#ifndef SLUICE_PASSES_ANALYSIS_WEIGHTS_H
#define SLUICE_PASSES_ANALYSIS_WEIGHTS_H

#include "ir/tensor/tensor.h"

typedef struct WeightValues {
    Map fixed;   /* depend on no argument and no run-time dimension */
    Map weights; /* of those, the ones that read a parameter or a table of constants */
    bool counts_steps;
    Map sequences; /* by each such step */
} WeightValues;

WeightValues weight_values_find(Arena *arena, const Block *block);
/* The same, but a loop's step of a sequence of weights counts as a weight too. */
WeightValues weight_values_by_step(Arena *arena, const Block *block);
bool is_fixed(const WeightValues *values, const Value *value);
bool is_weight(const WeightValues *values, const Value *value);
/* Of a weight that is a loop's argument. */
const Value *sequence_of(const WeightValues *values, const Value *step);
/* The narrowest that holds a weight exactly: one that is only rearranged stays as it is stored. */
Precision precision_of(const WeightValues *values, const Value *weight);

#endif
