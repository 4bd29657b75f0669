/* A sequence's timing is its rate and its delay: how much of it is known once some input has
 * arrived. */
#ifndef SLUICE_PASSES_STREAMING_TIMING_H
#define SLUICE_PASSES_STREAMING_TIMING_H

#include "ir/types/size.h"

/* After p positions of input, max(base, (p * scale + offset) / divisor) positions are known. The
 * rate is scale / divisor, a negative offset is a delay, and the base is there from the start. This
 * is a function of p alone, so a stream's position determines the phase of every stride. */
typedef struct Timing {
    int64_t base, scale, offset, divisor;
} Timing;

/* The timing of a sequence that has no delay beyond what its length implies. Fails if the length
 * doesn't grow at a steady rate. */
bool timing_of_length(const Size *length, const Size *dimension, Timing *timing);
/* A timing that is never ahead of either of two, which must have the same rate. */
Timing timing_of_slower(Timing left, Timing right);
bool timing_same_rate(Timing left, Timing right);
bool timing_equal(Timing left, Timing right);
/* The timing of a sequence whose position i reads up to position i * step + reach of this one. */
Timing timing_after_reading(Timing timing, int64_t step, int64_t reach);
/* The timing of a sequence with `factor` positions for each position of this one. */
Timing timing_after_spreading(Timing timing, int64_t factor);

/* How many positions are known after `position` positions of input, as a number and as a size. */
int64_t timing_at(Timing timing, int64_t position);
const Size *timing_size(Timing timing, const Size *position);
/* The most positions that a sequence of this length can still lack under `timing`, which a flush
 * then has to produce. */
int64_t timing_shortfall(Timing timing, const Size *length, const Size *dimension);
/* The most by which `ahead` ever leads reader * step / spread + start, and at least 0. */
int64_t timing_lead(Timing ahead, Timing reader, int64_t step, int64_t spread, int64_t start);

#endif
