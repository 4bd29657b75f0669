/* Remarks on the attention that the stages leave untiled. */
#ifndef SLUICE_PASSES_ATTENTION_NEAR_MISSES_H
#define SLUICE_PASSES_ATTENTION_NEAR_MISSES_H

#include "passes/attention/stages.h"

void remark_on_untiled(Module *module, const Function *function, const Stages *stages);

#endif
