#include "ir/target/target.h"

#include "ir/target/features.h"

#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

enum {
    SSE2_DOTS = 1 << DOT_SHORTS | 1 << DOT_SUM_SHORTS,
    AVX_DOTS = SSE2_DOTS | 1 << DOT_BYTE_PAIRS,
    VNNI_DOTS = AVX_DOTS | 1 << DOT_ADD_SHORTS | 1 << DOT_ADD_MIXED_BYTES,
    SDOT_DOTS = 1 << DOT_ADD_SIGNED_BYTES,
    I8MM_DOTS = SDOT_DOTS | 1 << DOT_ADD_MIXED_BYTES,
    DSP_DOTS = 1 << DOT_ADD_SHORTS | 1 << DOT_EVEN_BYTES | 1 << DOT_ODD_BYTES,
    HELIUM_DOTS = 1 << DOT_ADD_ACROSS | 1 << DOT_MULTIPLY_HIGH
};

const Target *target_for(int number) {
    /* These suit AMD's Zen 3, and stand for any core that runs out of order. */
    static const Rates rates = {.far_access = 8,
                                .round_trip = 48,
                                .lane_move = 3,
                                .lane_sum = 10,
                                .index_division = 12,
                                .kernel_call = 100,
                                .shared_launch = 16000,
                                .sums_in_flight = 8};
    /* A microcontroller runs in order, and all of its memory is near. */
    static const Rates in_order = {.far_access = 2,
                                   .round_trip = 48,
                                   .lane_move = 3,
                                   .lane_sum = 10,
                                   .index_division = 12,
                                   .kernel_call = 30,
                                   .shared_launch = 16000,
                                   .sums_in_flight = 4};
    // clang-format off
#define CACHES(kib) 64, 32 << 10, (kib) << 10
    static const Target doubles[] = {
        {"sse2_f64",   ISA_SSE2,   2, 16, CACHES(256),  &rates, .can_flush_denormals = true},
        {"avx2_f64",   ISA_AVX2,   4, 16, CACHES(512),  &rates, true, true, .extensions = AVX2_EXTENSIONS},
        {"neon_f64",   ISA_NEON,   2, 32, CACHES(512),  &rates, true, true, .extensions = "neon"},
        {"avx512_f64", ISA_AVX512, 8, 32, CACHES(1024), &rates, true, true, .extensions = AVX512_EXTENSIONS},
        {"wasm_f64",   ISA_WASM,   2, 16, CACHES(256),  .rates = &rates},
        {"cortex_m4_f64", ISA_CORTEX_M4, 1, 16, CACHES(256), &in_order, .is_microcontroller = true},
        {"helium_f64", ISA_HELIUM, 1, 16, CACHES(256),  &in_order, .is_microcontroller = true},
    };
#define AVX2(dots) ISA_AVX2, 8, 16, CACHES(512), &rates, true, true, true, dots, .for_doubles = &doubles[1]
#define AVX512(dots) ISA_AVX512, 16, 32, CACHES(1024), &rates, true, true, true, dots, .for_doubles = &doubles[3]
#define NEON(dots) ISA_NEON, 4, 32, CACHES(512), &rates, true, true, false, dots, .for_doubles = &doubles[2]
#define CORTEX_M(its_dots, its_doubles) \
    CACHES(256), &in_order, true, .dots = (its_dots), &doubles[its_doubles], .is_microcontroller = true
    static const Target table[TARGET_COUNT] = {
        {"generic", ISA_GENERIC, 1, 16, CACHES(256), &rates, .is_microcontroller = true},
        {"sse2", ISA_SSE2, 4, 16, CACHES(256), &rates, .can_flush_denormals = true, .dots = SSE2_DOTS, &doubles[0]},
        {"avx2",        AVX2(AVX_DOTS),    AVX2_EXTENSIONS},
        {"avx512",      AVX512(AVX_DOTS),  AVX512_EXTENSIONS},
        {"neon",        NEON(0),           "neon"},
        {"wasm", ISA_WASM, 4, 16, CACHES(256), &rates, .dots = SSE2_DOTS, &doubles[4]},
        {"cortex_m4", ISA_CORTEX_M4, 1, 32, CORTEX_M(DSP_DOTS, 5)},
        {"helium",    ISA_HELIUM,    4, 8,  CORTEX_M(HELIUM_DOTS, 6)},
        {"avx_vnni",    AVX2(VNNI_DOTS),   AVX_VNNI_EXTENSIONS},
        {"avx512_vnni", AVX512(VNNI_DOTS), AVX512_VNNI_EXTENSIONS},
        {"neon_dot",    NEON(SDOT_DOTS),   "neon,dotprod"},
        {"neon_i8mm",   NEON(I8MM_DOTS),   "neon,dotprod,i8mm"},
    };
    // clang-format on
    return &table[number];
}

/* The figures are roughly those of one multiprocessor of NVIDIA's since Ampere, and haven't been
 * tuned on one. A kernel's call is a barrier within a group, and a shared launch is a real one. A
 * GPU takes no longer over denormals, so nothing needs to flush them. */
const Target *gpu_target(void) {
    static const Rates rates = {.far_access = 8,
                                .round_trip = 80,
                                .lane_move = 1,
                                .lane_sum = 10,
                                .index_division = 12,
                                .kernel_call = 2000,
                                .shared_launch = 200000,
                                .sums_in_flight = 4};
    static const Target gpu = {"gpu",
                               ISA_GENERIC,
                               1,
                               64,
                               128,
                               128 << 10,
                               256 << 10,
                               &rates,
                               .has_fused_multiply_add = true,
                               .can_flush_denormals = true,
                               .is_gpu = true};
    return &gpu;
}

int target_number(const Target *target) {
    for (int number = ISA_COUNT; number < TARGET_COUNT; number++)
        if (string_equal(target_for(number)->name, target->name)) return number;
    return (int)target->instruction_set;
}

#if defined(__x86_64__)
#define AND_SUPPORTS(name, bit) &&__builtin_cpu_supports(name)

static bool has_f16c(void) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx >> F16C_CPUID_BIT & 1;
}

static bool has_avx_vnni(void) {
    enum { LEAF = 7, SUBLEAF = 1, BIT = 4 };
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid_count(LEAF, SUBLEAF, &eax, &ebx, &ecx, &edx) && eax >> BIT & 1;
}
#endif

static bool runs_here(int number) {
    switch (number) {
#if defined(__x86_64__)
    case TARGET_AVX512_VNNI: return runs_here(ISA_AVX512) AVX512_VNNI_FEATURES(AND_SUPPORTS);
    case TARGET_AVX_VNNI: return runs_here(ISA_AVX2) && has_avx_vnni();
    case ISA_AVX512: return runs_here(ISA_AVX2) AVX512_FEATURES(AND_SUPPORTS);
    case ISA_AVX2: return has_f16c() AVX2_FEATURES(AND_SUPPORTS);
    case ISA_SSE2:
#elif defined(__aarch64__)
#if defined(HWCAP2_I8MM)
    case TARGET_NEON_I8MM: return runs_here(TARGET_NEON_DOT) && getauxval(AT_HWCAP2) & HWCAP2_I8MM;
    case TARGET_NEON_DOT: return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#endif
    case ISA_NEON:
#endif
    case ISA_GENERIC: return true;
    default: return false;
    }
}

bool target_runs_here(const Target *target) {
    return runs_here(target_number(target));
}

const Target *architecture_baseline(InstructionSet set) {
    return target_for(set == ISA_AVX2 || set == ISA_AVX512 ? ISA_SSE2 : (int)set);
}

/* The widest instruction set, and then the most dot instructions that it has here. */
static const char *native_name(void) {
    const Target *best = target_for(ISA_GENERIC);
    for (int number = 0; number < TARGET_COUNT; number++)
        if (runs_here(number) && target_for(number)->instruction_set >= best->instruction_set)
            best = target_for(number);
    return best->name;
}

Platform platform_without_dots(Platform platform) {
    const Target *lead = platform.targets[0], *plain = target_for(lead->instruction_set);
    if (target_number(lead) < ISA_COUNT) return platform;
    if (string_equal(platform.name, lead->name)) platform.name = plain->name;
    platform.targets[0] = plain;
    return platform;
}

Platform platform_with_device(Platform platform, const char *device) {
    platform.targets[0] = architecture_baseline(platform.targets[0]->instruction_set);
    platform.name = platform.targets[0]->name;
    platform.count = 1;
    platform.device = device;
    return platform;
}

Platform platform_of_host(Platform platform) {
    platform.device = NULL;
    return platform;
}

const Target *platform_lead(const Platform *platform) {
    if (platform->device) return gpu_target();
    return platform->count ? platform->targets[0] : target_for(ISA_GENERIC);
}

bool platform_from_name(const char *name, Platform *platform, Error *error) {
    if (string_equal(name, "portable"))
        name = target_runs_here(target_for(ISA_SSE2)) ? "x86-64" : "native";
    if (string_equal(name, "native")) name = native_name();
    if (string_equal(name, "aarch64")) name = "neon";
    if (string_equal(name, "cortex-m4")) name = "cortex_m4";
    if (string_equal(name, "x86-64")) {
        *platform =
            (Platform){"x86-64",
                       3,
                       {target_for(TARGET_AVX512_VNNI), target_for(ISA_AVX2), target_for(ISA_SSE2)},
                       .panel = 16};
        return true;
    }
    if (string_equal(name, "msvc")) {
        *platform = (Platform){"msvc",
                               2,
                               {target_for(ISA_AVX2), target_for(ISA_SSE2)},
                               .panel = 16,
                               .uses_intrinsics = true};
        return true;
    }
    for (int number = 0; number < TARGET_COUNT; number++) {
        const Target *target = target_for(number);
        if (!string_equal(name, target->name)) continue;
        /* A panel is a cache line, except where memory is scarce. */
        *platform =
            (Platform){target->name, 1, {target}, .panel = target->is_microcontroller ? 4 : 16};
        return true;
    }
    return fail_as(
        error, FAULT_USAGE,
        "unknown target `%s`; the targets are native, portable, x86-64, msvc, sse2, avx2, "
        "avx_vnni, avx512, avx512_vnni, aarch64, neon, neon_dot, neon_i8mm, wasm, "
        "cortex-m4, helium and generic",
        name);
}
