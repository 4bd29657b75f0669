/* Descriptions of processors. cost.h turns them into the costs that the passes choose by. */
#ifndef SLUICE_IR_TARGET_TARGET_H
#define SLUICE_IR_TARGET_TARGET_H

#include "ir/target/dots.h"
#include "support/diagnostic.h"

typedef enum InstructionSet {
    ISA_GENERIC, /* strict C99 on any processor */
    ISA_SSE2,
    ISA_AVX2,      /* with FMA and F16C */
    ISA_AVX512,    /* F, DQ, BW and VL */
    ISA_NEON,      /* AArch64 */
    ISA_WASM,      /* 32-bit WebAssembly with 128-bit SIMD */
    ISA_CORTEX_M4, /* Armv7E-M, whose DSP instructions work on ordinary registers */
    ISA_HELIUM,    /* Armv8.1-M with vectors of integers and of floats */
    ISA_COUNT
} InstructionSet;

/* The targets are numbered. Each instruction set's plain one has the set's own number, and these,
 * which add dot instructions to one, follow. */
enum {
    TARGET_AVX_VNNI = ISA_COUNT,
    TARGET_AVX512_VNNI,
    TARGET_NEON_DOT,
    TARGET_NEON_I8MM,
    TARGET_COUNT
};

/* The width of a lane, except for doubles. Narrower types are widened to it as they are loaded. */
enum { LANE_BYTES = 4 };
/* No target has more lanes. */
enum { MOST_LANES = 16 };

/* How long things take, in simple vector instructions. */
typedef struct Rates {
    int far_access;     /* reading or writing a vector beyond the first cache */
    int round_trip;     /* writing a vector out, and reading it back in another kernel */
    int lane_move;      /* moving one lane by itself */
    int lane_sum;       /* adding up the lanes of a vector */
    int index_division; /* dividing an index by a constant */
    int kernel_call;    /* calling a small kernel, and waiting for its last result */
    int shared_launch;  /* waking the other threads, and moving their data to them */
    int sums_in_flight; /* the independent multiply-adds that it takes to hide their latency */
} Rates;

typedef struct Target {
    const char *name;
    InstructionSet instruction_set;
    int lanes;       /* in a vector */
    int registers;   /* of that width */
    int line_bytes;  /* of a cache line */
    int near_bytes;  /* of the first cache */
    int cache_bytes; /* what one core can count on keeping to itself */
    const Rates *rates;
    bool has_fused_multiply_add;
    bool can_flush_denormals; /* by a mode of the processor; otherwise code flushes the carries */
    bool has_halves;          /* loads vectors of F16 */
    unsigned dots;            /* a bit for each Dot that it has */
    /* The target of its kernels that compute in f64, which has half as many lanes. NULL if that is
     * this one. */
    const struct Target *for_doubles;
    const char *extensions; /* what its functions ask LLVM to enable, with commas; or NULL */
    /* It has little memory, a size_t that may have only 32 bits, and floats that may be slow. */
    bool is_microcontroller;
    bool is_gpu; /* its code is for one thread of many, and so is scalar */
} Target;

const Target *target_for(int number);
/* The number of the target, or of the one whose kernels of f64 it computes. */
int target_number(const Target *target);

static inline bool target_has_dot(const Target *target, Dot dot) {
    return target->dots >> dot & 1;
}

/* Whether it rounds a vector of F32 to integers in one instruction. */
static inline bool target_rounds_vectors(const Target *target) {
    return target->for_doubles && target->instruction_set != ISA_SSE2 &&
           !target->is_microcontroller;
}

/* Whether an index of 64 bits takes it several instructions for each step. */
static inline bool target_prefers_short_indices(const Target *target) {
    return target->is_microcontroller || target->is_gpu;
}

/* Whether its size_t may have only 32 bits. */
static inline bool target_may_have_short_sizes(const Target *target) {
    return target->is_microcontroller || target->instruction_set == ISA_WASM;
}

/* The registers for a tile of integers. Without vectors, addresses and counters share them. */
static inline int target_integer_registers(const Target *target) {
    enum { SCALAR_REGISTERS = 11 };
    return target->lanes > 1 ? target->registers : SCALAR_REGISTERS;
}

/* Whether its vectors may hold F64 and I64. */
static inline bool target_has_wide_lanes(const Target *target) {
    return !target->for_doubles;
}

/* The target that every processor of the instruction set's architecture runs. */
const Target *architecture_baseline(InstructionSet set);
/* Whether code for the instruction set can be made for the triple's architecture. */
bool triple_suits(const char *triple, InstructionSet set);
/* The platform with the widest code that the processor runs. Either name may be NULL, and so is the
 * result if they say nothing about it. */
const char *platform_of_triple(const char *triple, const char *cpu);
/* A triple and a processor for the instruction set, where the user names none. Either may be NULL.
 */
const char *default_triple(InstructionSet set);
const char *default_cpu(InstructionSet set);
/* Whether this machine can execute the target's code. */
bool target_runs_here(const Target *target);

/* The targets that one output holds code for. It runs the first that the processor supports. */
typedef struct Platform {
    const char *name;
    int count;
    const Target *targets[3];
    int panel;     /* columns of a packed matrix that lie together: a multiple of every `lanes` */
    bool has_blas; /* OpenBLAS will be linked */
    bool uses_intrinsics; /* its C has no operators on vectors, which MSVC lacks */
    bool is_profiled;     /* the code reports each kernel's end to its pool, which it needs */
    /* With a device, such as "cuda:1", the kernels run there. The targets are then the host's,
     * which packs the weights and launches them. */
    const char *device;
    bool allows_tf32;
} Platform;

/* One description serves every GPU, since its driver compiles the kernels. */
const Target *gpu_target(void);

static inline bool platform_runs_here(const Platform *platform) {
    return target_runs_here(platform->targets[platform->count - 1]);
}

/* The target whose costs guide the choices that all of a platform's targets share. */
const Target *platform_lead(const Platform *platform);
/* The same with plain targets, which more processors run. It suits code without dot products. */
Platform platform_without_dots(Platform platform);
/* `native` (this machine), `portable` (any processor of this machine's architecture), `x86-64`,
 * `aarch64`, `msvc`, or a target's own name. Anything else is a usage error. */
bool platform_from_name(const char *name, Platform *platform, Error *error);
/* Moves the platform's kernels to the device, and keeps only its plainest target. */
Platform platform_with_device(Platform platform, const char *device);
/* The platform of the code that runs on the CPU. */
Platform platform_of_host(Platform platform);

#endif
