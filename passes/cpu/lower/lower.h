/* lower: from the tensor IR, after the graph passes, to the loop IR. */
#ifndef SLUICE_PASSES_CPU_LOWER_LOWER_H
#define SLUICE_PASSES_CPU_LOWER_LOWER_H

#include "ir/interface/interface.h"
#include "ir/kernel/kernel.h"

LoopModule *lower_module(const KernelModule *kernels, Platform platform, const char *prefix);

#endif
