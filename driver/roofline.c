/* This file is compiled with contraction, so that its multiply-adds are fused. */
#include "driver/roofline.h"

#include "ir/target/features.h"
#include "ir/target/target.h"
#include "support/clock.h"

#include <stdlib.h>
#include <string.h>

enum {
    CHAINS = 12,
    STEPS = 100000,
    RUNS = 20,
    STREAMS = 8,
    LINE_BYTES = 64,
    MEMORY_BYTES = 1 << 28
};

/* Every loop over the chains is unrolled: one that isn't keeps them all in memory. */
#define UNROLL _Pragma("GCC unroll 16")

/* A probe without memory multiplies and adds. A probe with memory reads its share in several
 * streams. */
#define DEFINE_PROBE(name, lanes, attributes)                                                      \
    attributes static void name(void *argument, int index) {                                       \
        typedef float Vector __attribute__((vector_size((lanes) * sizeof(float)), aligned(4)));    \
        const Probe *probe = argument;                                                             \
        volatile Vector opaque = (Vector){0} + 0.5F;                                               \
        Vector half = opaque, chains[CHAINS];                                                      \
        UNROLL for (int i = 0; i < CHAINS; i++) chains[i] = opaque;                                \
        size_t length = probe->memory ? probe->share / sizeof(Vector) / STREAMS : 0;               \
        for (int step = 0; step < (probe->memory ? 0 : STEPS); step++) {                           \
            UNROLL for (int i = 0; i < CHAINS; i++) chains[i] = chains[i] * half + half;           \
        }                                                                                          \
        for (size_t at = 0; at < length; at++) {                                                   \
            const Vector *own = (const Vector *)(probe->memory + (size_t)index * probe->share);    \
            UNROLL for (size_t i = 0; i < STREAMS; i++) chains[i] += own[i * length + at];         \
        }                                                                                          \
        UNROLL for (int i = 0; i < CHAINS; i++) opaque = chains[i];                                \
    }

typedef struct Probe {
    void (*task)(void *argument, int index);
    int lanes;
    const char *memory;
    size_t share; /* of each thread, in bytes */
} Probe;

DEFINE_PROBE(probe_narrow, 4, )
#if defined(__x86_64__)
DEFINE_PROBE(probe_avx2, 8, __attribute__((target(AVX2_EXTENSIONS))))
DEFINE_PROBE(probe_avx512, 16, __attribute__((target(AVX512_EXTENSIONS))))
#endif

static Probe widest_probe(void) {
#if defined(__x86_64__)
    if (target_runs_here(target_for(ISA_AVX512))) return (Probe){probe_avx512, .lanes = 16};
    if (target_runs_here(target_for(ISA_AVX2))) return (Probe){probe_avx2, .lanes = 8};
#endif
    return (Probe){probe_narrow, .lanes = 4};
}

static double least_seconds(const sluice_pool *pool, int threads, Probe *probe, int runs) {
    double least = 0;
    for (int run = 0; run < runs; run++) {
        double start = clock_seconds();
        if (pool)
            pool->run(pool->self, probe->task, probe, threads);
        else
            probe->task(probe, 0);
        double seconds = clock_seconds() - start;
        if (!run || seconds < least) least = seconds;
    }
    return least;
}

Limits measure_limits(const sluice_pool *pool) {
    int threads = pool ? pool->thread_count(pool->self) : 1;
    Probe probe = widest_probe();
    Limits limits = {.flops = 2.0 * probe.lanes * CHAINS * STEPS * threads /
                              least_seconds(pool, threads, &probe, RUNS)};
    char *memory = malloc(MEMORY_BYTES);
    if (!memory) return limits;
    ask_for_huge_pages(memory, MEMORY_BYTES);
    probe.memory = memset(memory, 0x3c, MEMORY_BYTES);
    /* A share is a little short of a power of two, so that the streams fall in different sets of
     * the cache. */
    probe.share = (MEMORY_BYTES / (size_t)threads / LINE_BYTES - (size_t)STREAMS * 9) * LINE_BYTES;
    limits.bytes = (double)probe.share * threads / least_seconds(pool, threads, &probe, 3);
    free(memory);
    return limits;
}
