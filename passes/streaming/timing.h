/* How far a sequence has come when some of the input has arrived. */
#ifndef SLUICE_PASSES_STREAMING_TIMING_H
#define SLUICE_PASSES_STREAMING_TIMING_H

#include "ir/types/size.h"

/* After p positions of input, max(base, (p * scale + offset) / divisor) positions are known. The
 * rate is scale / divisor, a negative offset is a delay, and the base is there from the start.
 * Since it is a function of p alone, the position is all that a stream keeps of its strides'
 * phases. */
typedef struct Timing {
    int64_t base, scale, offset, divisor;
} Timing;

/* The timing of a sequence that is complete at all times, if its length has the form of one. */
bool timing_of_length(const Size *length, const Size *dimension, Timing *timing);
/* Never ahead of either, which must have the same rate. */
Timing timing_of_slower(Timing left, Timing right);
bool timing_same_rate(Timing left, Timing right);
bool timing_equal(Timing left, Timing right);
/* Of a sequence whose position i reads up to position i * step + reach of this one. */
Timing timing_after_reading(Timing timing, int64_t step, int64_t reach);
/* Of a sequence with `factor` positions for each of this one's. */
Timing timing_after_spreading(Timing timing, int64_t factor);

int64_t timing_at(Timing timing, int64_t position);
const Size *timing_size(Timing timing, const Size *position);
/* The most by which a sequence of this length, which has a timing, is ever longer than `timing`
 * says.
 */
int64_t timing_shortfall(Timing timing, const Size *length, const Size *dimension);
/* The most by which `ahead` ever leads reader * step / spread + start, and at least 0. */
int64_t timing_lead(Timing ahead, Timing reader, int64_t step, int64_t spread, int64_t start);

#endif
