/* What the lowering knows about processors. */
#ifndef SLUICE_IR_TARGET_TARGET_H
#define SLUICE_IR_TARGET_TARGET_H

#include "support/diagnostic.h"

typedef enum InstructionSet {
    ISA_GENERIC, /* strict C99 on any processor */
    ISA_SSE2,
    ISA_AVX2,   /* with FMA and F16C */
    ISA_AVX512, /* F, DQ, BW and VL */
    ISA_NEON,   /* AArch64 */
    ISA_COUNT
} InstructionSet;

enum { CACHE_LINE_FLOATS = 16 };

typedef struct Target {
    const char *name;
    InstructionSet instruction_set;
    int lanes;       /* f32 values in a vector */
    int registers;   /* of that width */
    int cache_bytes; /* what one core can count on keeping to itself */
    bool has_fused_multiply_add;
    bool can_flush_denormals; /* by a mode of the processor; otherwise code flushes the carries */
    bool has_halves;          /* loads vectors of F16 */
} Target;

/* All that a compiler may use in code for AVX2, and what it may use besides for AVX-512. Each is
 * X(name, bit), with its name in __builtin_cpu_supports and its bit in the features of __cpu_model.
 * Both also need F16C, which isn't among those, but only to load halves. */
#define AVX2_FEATURES(X)                                                                           \
    X("popcnt", 2)                                                                                 \
    X("sse3", 5) X("ssse3", 6) X("sse4.1", 7) X("sse4.2", 8) X("avx", 9) X("avx2", 10) X("fma", 14)
#define AVX512_FEATURES(X) X("avx512f", 15) X("avx512vl", 20) X("avx512bw", 21) X("avx512dq", 22)

const Target *target_for(InstructionSet instruction_set);
/* Whether this machine can execute the target's code. */
bool target_runs_here(const Target *target);

/* The targets that one output holds code for. It runs the first that the processor supports. */
typedef struct Platform {
    const char *name;
    int count;
    const Target *targets[3];
    int panel;     /* columns of a packed matrix that lie together: a multiple of every `lanes` */
    bool has_blas; /* OpenBLAS will be linked */
    bool is_profiled; /* the code reports each kernel's end to its pool, which it needs */
} Platform;

static inline bool platform_runs_here(const Platform *platform) {
    return target_runs_here(platform->targets[platform->count - 1]);
}

/* `native` (this machine), `portable` (any processor of this machine's architecture), `x86-64`,
 * `aarch64`, or a target's own name. Anything else is a usage error. */
bool platform_from_name(const char *name, Platform *platform, Error *error);

#endif
