/* Floats that are stored in 16 bits or as a signed byte, as an I32 scalar or vector of those bits.
 */
#ifndef SLUICE_PASSES_LOOP_HALVES_H
#define SLUICE_PASSES_LOOP_HALVES_H

#include "ir/loop_build.h"
#include "ir/tensor.h"

LoopOp *widen_half(LoopBuilder *builder, Precision precision, LoopOp *bits);
/* Of a value that the precision holds exactly. */
LoopOp *narrow_to_half(LoopBuilder *builder, Precision precision, LoopOp *value);

#endif
