/* How much arithmetic the tensor IR asks for. */
#ifndef SLUICE_PASSES_ANALYSIS_WORK_H
#define SLUICE_PASSES_ANALYSIS_WORK_H

#include "ir/tensor.h"

/* Floating-point operations over the run-time dimensions: two for a multiply-add, and one for any
 * other operation on an element. An `if` counts as its second branch. */
const Size *block_flops(Module *module, const Block *block);

#endif
