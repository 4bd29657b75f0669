/* What values hold where a score is below its row's threshold. */
#ifndef SLUICE_PASSES_ANALYSIS_BELOW_H
#define SLUICE_PASSES_ANALYSIS_BELOW_H

#include "ir/tensor/tensor.h"

/* Of a value with the shape of the threshold's scores. */
typedef struct Below {
    const Op *threshold;
    bool is_constant; /* and otherwise only known to be negative */
    Scalar constant;
} Below;

/* For a block and its regions. It takes zero times anything for zero. */
Map below_thresholds_find(Arena *arena, const Block *block);
/* NULL if nothing is known. */
const Below *below_threshold(const Map *below, const Value *value);
/* The threshold below which the value is zero, or NULL. */
const Op *zeroed_by(const Map *below, const Value *value);

#endif
