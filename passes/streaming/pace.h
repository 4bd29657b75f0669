/* How far a sequence has come when some of the input has arrived. */
#ifndef SLUICE_PASSES_STREAMING_PACE_H
#define SLUICE_PASSES_STREAMING_PACE_H

#include "ir/types/size.h"

/* After p positions of input, max(base, (p * scale + offset) / divisor) positions are known. The
 * rate is scale / divisor, a negative offset is a delay, and the base is there from the start.
 * Since it is a function of p alone, the position is all that a stream keeps of its strides'
 * phases. */
typedef struct Pace {
    int64_t base, scale, offset, divisor;
} Pace;

/* The pace of a sequence that is complete at all times, if its length has the form of one. */
bool pace_of_length(const Size *length, const Size *dimension, Pace *pace);
/* Never ahead of either, which must have the same rate. */
Pace pace_of_slower(Pace left, Pace right);
bool pace_same_rate(Pace left, Pace right);
bool pace_equal(Pace left, Pace right);
/* Of a sequence whose position i reads up to position i * step + reach of this one. */
Pace pace_after_reading(Pace pace, int64_t step, int64_t reach);
/* Of a sequence with `factor` positions for each of this one's. */
Pace pace_after_spreading(Pace pace, int64_t factor);

int64_t pace_at(Pace pace, int64_t position);
const Size *pace_size(Pace pace, const Size *position);
/* The most by which a sequence of this length, which has a pace, is ever longer than `pace` says.
 */
int64_t pace_shortfall(Pace pace, const Size *length, const Size *dimension);
/* The most by which `ahead` ever leads reader * step / spread + start, and at least 0. */
int64_t pace_lead(Pace ahead, Pace reader, int64_t step, int64_t spread, int64_t start);

#endif
