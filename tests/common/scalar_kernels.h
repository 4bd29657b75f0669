/* Scalar operations compiled into loops over arrays, for comparing with a reference. */
#ifndef SLUICE_TESTS_COMMON_SCALAR_KERNELS_H
#define SLUICE_TESTS_COMMON_SCALAR_KERNELS_H

#include "ir/loop.h"

/* A bool is stored as an int32_t. `count` is a multiple of KERNEL_LANES. */
typedef void KernelFunction(const void *x, const void *y, const void *z, void *result,
                            int64_t count);

enum { KERNEL_LANES = 16 };

typedef struct Kernel {
    ScalarOp op;
    Element operand, result;         /* `operand` is the last operand's type */
    const Scalar *constants[2];      /* in place of the first or second operand, or NULL */
    bool flushes;                    /* it runs with denormals flushed, if the target can */
    KernelFunction *scalar, *vector; /* filled in; `vector` is NULL if there is no such form */
} Kernel;

typedef VECTOR(Kernel) Kernels;

Element kernel_operand_element(const Kernel *kernel, int index);

/* Compiles the kernels through the C back end and loads them. Returns a handle for dlclose. */
void *kernels_compile(Arena *arena, const Target *target, Kernels kernels);

#endif
