/* Finds what each value holds at the positions whose score is below its row's threshold. For
 * example, sparsemax's max(s - threshold(s), 0) is zero there. */
#ifndef SLUICE_PASSES_ANALYSIS_BELOW_H
#define SLUICE_PASSES_ANALYSIS_BELOW_H

#include "ir/tensor/tensor.h"

/* What is known about a value that has the shape of the threshold's scores. */
typedef struct Below {
    const Op *threshold;
    bool is_constant; /* if not, the value is only known to be negative */
    Scalar constant;
} Below;

/* Analyses a block and its regions. Zero times anything is assumed to be zero. */
Map below_thresholds_find(Arena *arena, const Block *block);
/* Returns NULL if nothing is known about the value. */
const Below *below_threshold(const Map *below, const Value *value);
/* The threshold below which the value is zero, or NULL. */
const Op *zeroed_by(const Map *below, const Value *value);

#endif
