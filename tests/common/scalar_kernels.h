/* Scalar operations compiled into loops over arrays, for comparing with a reference. */
#ifndef SLUICE_TESTS_COMMON_SCALAR_KERNELS_H
#define SLUICE_TESTS_COMMON_SCALAR_KERNELS_H

#include "codegen/llvm.h"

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

/* One way to compile and run kernels. */
typedef struct Variant {
    const char *name;
    const Target *target;
    bool uses_llvm;
} Variant;

typedef VECTOR(Variant) Variants;

/* Every target that runs here, through every back end that is available. */
Variants kernel_variants(Arena *arena);

/* The code behind the kernels' functions: one of the two. */
typedef struct KernelCode {
    void *library;
    Jit *jit;
} KernelCode;

KernelCode kernels_compile(Arena *arena, const Variant *variant, Kernels kernels);
void kernels_release(KernelCode code);

#endif
