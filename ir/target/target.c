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
    I8MM_DOTS = SDOT_DOTS | 1 << DOT_ADD_MIXED_BYTES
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
    // clang-format off
    static const Target doubles[] = {
        {"sse2_f64", ISA_SSE2, 2, 16, 64, 32 << 10, 256 << 10, &rates, false, true, false, 0, NULL, NULL},
        {"avx2_f64", ISA_AVX2, 4, 16, 64, 32 << 10, 512 << 10, &rates, true, true, false, 0, NULL, AVX2_EXTENSIONS},
        {"neon_f64", ISA_NEON, 2, 32, 64, 32 << 10, 512 << 10, &rates, true, true, false, 0, NULL, "neon"},
        {"avx512_f64", ISA_AVX512, 8, 32, 64, 32 << 10, 1024 << 10, &rates, true, true, false, 0, NULL, AVX512_EXTENSIONS},
        {"wasm_f64", ISA_WASM, 2, 16, 64, 32 << 10, 256 << 10, &rates, false, false, false, 0, NULL, NULL},
    };
#define AVX2(dots) ISA_AVX2, 8, 16, 64, 32 << 10, 512 << 10, &rates, true, true, true, dots, &doubles[1]
#define AVX512(dots) ISA_AVX512, 16, 32, 64, 32 << 10, 1024 << 10, &rates, true, true, true, dots, &doubles[3]
#define NEON(dots) ISA_NEON, 4, 32, 64, 32 << 10, 512 << 10, &rates, true, true, false, dots, &doubles[2]
    static const Target table[TARGET_COUNT] = {
        {"generic", ISA_GENERIC, 1, 16, 64, 32 << 10, 256 << 10, &rates, false, false, false, 0, NULL, NULL},
        {"sse2", ISA_SSE2, 4, 16, 64, 32 << 10, 256 << 10, &rates, false, true, false, SSE2_DOTS, &doubles[0], NULL},
        {"avx2",        AVX2(AVX_DOTS),    AVX2_EXTENSIONS},
        {"avx512",      AVX512(AVX_DOTS),  AVX512_EXTENSIONS},
        {"neon",        NEON(0),           "neon"},
        {"wasm", ISA_WASM, 4, 16, 64, 32 << 10, 256 << 10, &rates, false, false, false, SSE2_DOTS, &doubles[4], NULL},
        {"avx_vnni",    AVX2(VNNI_DOTS),   AVX_VNNI_EXTENSIONS},
        {"avx512_vnni", AVX512(VNNI_DOTS), AVX512_VNNI_EXTENSIONS},
        {"neon_dot",    NEON(SDOT_DOTS),   "neon,dotprod"},
        {"neon_i8mm",   NEON(I8MM_DOTS),   "neon,dotprod,i8mm"},
    };
    // clang-format on
    return &table[number];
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

const Target *target_of_triple(const char *triple) {
    static const struct {
        const char *architecture;
        InstructionSet set;
    } known[] = {
        {"x86_64", ISA_SSE2}, {"amd64", ISA_SSE2}, {"aarch64", ISA_NEON}, {"arm64", ISA_NEON}};
    size_t length = strcspn(triple, "-");
    for (int i = 0; i < COUNT_OF(known); i++)
        if (strlen(known[i].architecture) == length &&
            !strncmp(triple, known[i].architecture, length))
            return target_for(known[i].set);
    return target_for(ISA_GENERIC);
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

const Target *platform_lead(const Platform *platform) {
    return platform->count ? platform->targets[0] : target_for(ISA_GENERIC);
}

bool platform_from_name(const char *name, Platform *platform, Error *error) {
    if (string_equal(name, "portable"))
        name = target_runs_here(target_for(ISA_SSE2)) ? "x86-64" : "native";
    if (string_equal(name, "native")) name = native_name();
    if (string_equal(name, "aarch64")) name = "neon";
    if (string_equal(name, "x86-64")) {
        *platform =
            (Platform){"x86-64",
                       3,
                       {target_for(TARGET_AVX512_VNNI), target_for(ISA_AVX2), target_for(ISA_SSE2)},
                       .panel = 16};
        return true;
    }
    for (int number = 0; number < TARGET_COUNT; number++) {
        const Target *target = target_for(number);
        if (!string_equal(name, target->name)) continue;
        /* A panel is a cache line, except where memory is scarce. */
        *platform = (Platform){target->name, 1, {target}, .panel = number == ISA_GENERIC ? 4 : 16};
        return true;
    }
    return fail_as(error, FAULT_USAGE,
                   "unknown target `%s`; the targets are native, portable, x86-64, sse2, avx2, "
                   "avx_vnni, avx512, avx512_vnni, aarch64, neon, neon_dot, neon_i8mm, wasm "
                   "and generic",
                   name);
}
