/* The machine's peak rate of float32 or 8-bit multiply-adds, at its widest vector.
 *
 * Build: cc -O2 -march=native -ffp-contract=fast -fopenmp peak.c -o peak
 * `peak THREADS` prints the lanes of a vector, then the floating-point operations per second.
 * `peak THREADS int8` prints the bytes of a vector, then the integer operations per second.
 * A multiply-add counts as two operations. */
#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Enough independent chains to cover the latency of every unit, and few enough for the registers.
 */
#if defined(__AVX512F__)
enum { LANES = 16, CHAINS = 24 };
#elif defined(__AVX__)
enum { LANES = 8, CHAINS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, CHAINS = 24 };
#else
enum { LANES = 4, CHAINS = 12 };
#endif
enum { STEPS = 200000, RUNS = 200 };

/* `dot` adds four products of bytes to each 32-bit sum, as libraries usually do on this processor.
 * On x86 without VNNI, that sequence can saturate in its first step. */
#if defined(__SSSE3__)
#include <immintrin.h>
#define VECTOR_REGISTER "+v"
#if defined(__AVX512BW__)
typedef __m512i Integers;
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
typedef __m256i Integers;
#define X86(name) _mm256_##name
#else
typedef __m128i Integers;
#define X86(name) _mm_##name
#endif

static inline Integers dot(Integers sums, Integers a, Integers b) {
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
    return X86(dpbusd_epi32)(sums, a, b);
#else
    return X86(add_epi32)(sums, X86(madd_epi16)(X86(maddubs_epi16)(a, b), X86(set1_epi16)(1)));
#endif
}
#elif defined(__aarch64__)
#include <arm_neon.h>
#define VECTOR_REGISTER "+w"
typedef int32x4_t Integers;

static inline Integers dot(Integers sums, Integers a, Integers b) {
    int8x16_t x = vreinterpretq_s8_s32(a), y = vreinterpretq_s8_s32(b);
#if defined(__ARM_FEATURE_DOTPROD)
    return vdotq_s32(sums, x, y);
#else
    return vpadalq_s16(sums, vmlal_high_s8(vmull_s8(vget_low_s8(x), vget_low_s8(y)), x, y));
#endif
}
#endif

typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));

/* Every loop over the chains is unrolled: one that isn't keeps them all in memory. */
#define UNROLL _Pragma("GCC unroll 32")

__attribute__((noinline)) static void multiply_add(void) {
    volatile Vector opaque = (Vector){0} + 0.5f;
    Vector factor = opaque, term = opaque, chains[CHAINS];
    UNROLL for (int i = 0; i < CHAINS; i++) chains[i] = opaque;
    for (int step = 0; step < STEPS; step++) {
        UNROLL for (int i = 0; i < CHAINS; i++) chains[i] = chains[i] * factor + term;
    }
    UNROLL for (int i = 0; i < CHAINS; i++) opaque = chains[i];
}

#ifdef VECTOR_REGISTER
__attribute__((noinline)) static void multiply_add_bytes(void) {
    volatile Integers opaque = (Integers){0} + 1;
    Integers a = opaque, b = opaque, chains[CHAINS];
    UNROLL for (int i = 0; i < CHAINS; i++) chains[i] = opaque;
    for (int step = 0; step < STEPS; step++) {
        UNROLL for (int i = 0; i < CHAINS; i++) {
            chains[i] = dot(chains[i], a, b);
            /* The compiler must take the operand to have changed, or it would multiply once. */
            __asm__ volatile("" : VECTOR_REGISTER(a), VECTOR_REGISTER(chains[i]));
        }
    }
}
#endif

int main(int argc, char **argv) {
    bool on_bytes = argc == 3 && strcmp(argv[2], "int8") == 0;
    int threads = argc == 2 || on_bytes ? (int)strtol(argv[1], NULL, 10) : 0;
    if (threads < 1) {
        fputs("usage: peak THREADS [int8]\n", stderr);
        return 2;
    }
    void (*kernel)(void) = multiply_add;
    int lanes = LANES;
    if (on_bytes) {
#ifdef VECTOR_REGISTER
        kernel = multiply_add_bytes;
        lanes = (int)sizeof(Integers);
#else
        fputs("peak: int8 needs SSSE3 or AArch64\n", stderr);
        return 1;
#endif
    }
    double best = 0;
    for (int run = 0; run < RUNS; run++) {
        double start = omp_get_wtime();
#pragma omp parallel num_threads(threads)
        kernel();
        double rate = 2.0 * lanes * CHAINS * STEPS * threads / (omp_get_wtime() - start);
        if (rate > best) best = rate;
    }
    printf("%d %.6g\n", lanes, best);
    return 0;
}
