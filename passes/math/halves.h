/* Floats that are stored in 16 bits or as a signed byte, as an I32 scalar or vector of those bits.
 */
#ifndef SLUICE_PASSES_MATH_HALVES_H
#define SLUICE_PASSES_MATH_HALVES_H

#include "ir/loop/build.h"
#include "ir/tensor/tensor.h"

LoopOp *widen_half(LoopBuilder *builder, Element precision, LoopOp *bits);
/* Returns the narrow bits of a value, which the precision must hold exactly. */
LoopOp *narrow_to_half(LoopBuilder *builder, Element precision, LoopOp *value);
/* Returns the F32 that is nearest to the value among those that the precision holds. */
LoopOp *lower_round_to_half(LoopBuilder *builder, Element precision, LoopOp *value);

#endif
