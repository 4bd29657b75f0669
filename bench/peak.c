/* The machine's peak rate of float32 multiply-adds, at its widest vector.
 *
 * Build: cc -O2 -march=native -ffp-contract=fast -fopenmp peak.c -o peak
 * `peak THREADS` prints the lanes of a vector, then the floating-point operations per second. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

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

int main(int argc, char **argv) {
    int threads = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (threads < 1) {
        fputs("usage: peak THREADS\n", stderr);
        return 2;
    }
    double best = 0;
    for (int run = 0; run < RUNS; run++) {
        double start = omp_get_wtime();
#pragma omp parallel num_threads(threads)
        multiply_add();
        double rate = 2.0 * LANES * CHAINS * STEPS * threads / (omp_get_wtime() - start);
        if (rate > best) best = rate;
    }
    printf("%d %.6g\n", LANES, best);
    return 0;
}
