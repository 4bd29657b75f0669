#include "ir/target/target.h"

#include "ir/target/features.h"

#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

const Target *target_for(InstructionSet instruction_set) {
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
        {"sse2_f64", ISA_SSE2, 2, 16, 64, 32 << 10, 256 << 10, &rates, false, true, false, NULL},
        {"avx2_f64", ISA_AVX2, 4, 16, 64, 32 << 10, 512 << 10, &rates, true, true, false, NULL},
        {"neon_f64", ISA_NEON, 2, 32, 64, 32 << 10, 512 << 10, &rates, true, true, false, NULL},
        {"avx512_f64", ISA_AVX512, 8, 32, 64, 32 << 10, 1024 << 10, &rates, true, true, false, NULL},
    };
    static const Target table[ISA_COUNT] = {
        {"generic", ISA_GENERIC, 1, 16, 64, 32 << 10, 256 << 10, &rates, false, false, false, NULL},
        {"sse2", ISA_SSE2, 4, 16, 64, 32 << 10, 256 << 10, &rates, false, true, false, &doubles[0]},
        {"avx2", ISA_AVX2, 8, 16, 64, 32 << 10, 512 << 10, &rates, true, true, true, &doubles[1]},
        {"avx512", ISA_AVX512, 16, 32, 64, 32 << 10, 1024 << 10, &rates, true, true, true, &doubles[3]},
        {"neon", ISA_NEON, 4, 32, 64, 32 << 10, 512 << 10, &rates, true, true, false, &doubles[2]},
    };
    // clang-format on
    return &table[instruction_set];
}

#if defined(__x86_64__)
#define AND_SUPPORTS(name, bit) &&__builtin_cpu_supports(name)

static bool has_f16c(void) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx >> F16C_CPUID_BIT & 1;
}
#endif

bool target_runs_here(const Target *target) {
    switch (target->instruction_set) {
#if defined(__x86_64__)
    case ISA_AVX512: return target_runs_here(target_for(ISA_AVX2)) AVX512_FEATURES(AND_SUPPORTS);
    case ISA_AVX2: return has_f16c() AVX2_FEATURES(AND_SUPPORTS);
    case ISA_SSE2:
#elif defined(__aarch64__)
    case ISA_NEON:
#endif
    case ISA_GENERIC: return true;
    default: return false;
    }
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
    return target_for(set == ISA_AVX2 || set == ISA_AVX512 ? ISA_SSE2 : set);
}

static const char *native_name(void) {
    int widest = ISA_COUNT - 1;
    while (!target_runs_here(target_for((InstructionSet)widest)))
        widest--;
    return target_for((InstructionSet)widest)->name;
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
        *platform = (Platform){"x86-64",
                               3,
                               {target_for(ISA_AVX512), target_for(ISA_AVX2), target_for(ISA_SSE2)},
                               .panel = 16};
        return true;
    }
    for (int set = 0; set < ISA_COUNT; set++) {
        const Target *target = target_for((InstructionSet)set);
        if (!string_equal(name, target->name)) continue;
        /* A panel is a cache line, except where memory is scarce. */
        *platform = (Platform){target->name, 1, {target}, .panel = set == ISA_GENERIC ? 4 : 16};
        return true;
    }
    return fail_as(error, FAULT_USAGE,
                   "unknown target `%s`; the targets are native, portable, x86-64, sse2, avx2, "
                   "avx512, aarch64, neon and generic",
                   name);
}
