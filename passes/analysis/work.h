/* How much arithmetic the tensor IR asks for. */
#ifndef SLUICE_PASSES_ANALYSIS_WORK_H
#define SLUICE_PASSES_ANALYSIS_WORK_H

#include "ir/target/cost.h"

/* Counts operations, as a function of the run-time dimensions: two for a multiply-add of any type,
 * and one for any other operation on a float. An `if` counts as its second branch,
 * and a count that the data decides as its upper bound. Work behind a gate is scaled by the share
 * that is open. */
const Size *block_flops(Module *module, const Block *block);

/* Whether the operation is a plain product of two dense matrices, as the blas pass leaves them. */
bool is_library_product(const Op *op);
/* The same for a GPU's library, as library-products leaves them. The operands may be stacks of
 * matrices, and either may be turned over. */
bool is_device_product(const Op *op);
/* With fewer multiply-adds than this, a library's call costs more than a plain kernel. */
enum { FEWEST_LIBRARY_TERMS = 1 << 20 };

#endif
