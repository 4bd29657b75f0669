/* Lowers the kernel IR to the loop IR, for the targets of a CPU platform. */
#ifndef SLUICE_PASSES_LOWER_LOWER_H
#define SLUICE_PASSES_LOWER_LOWER_H

#include "ir/interface/interface.h"
#include "ir/kernel/kernel.h"

LoopModule *lower_module(const KernelModule *kernels, Platform platform, const char *prefix);

#endif
