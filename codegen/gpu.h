/* The back end for a GPU's kernels. */
#ifndef SLUICE_CODEGEN_GPU_H
#define SLUICE_CODEGEN_GPU_H

#include "ir/loop/loop.h"

/* The source of the module's `kernels`, which is both CUDA C++ and OpenCL C 1.2. */
const char *emit_gpu_kernels(Arena *arena, const LoopModule *module);

#endif
