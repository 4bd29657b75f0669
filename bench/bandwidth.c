/* How fast the machine reads memory that no cache holds.
 *
 * Build: cc -O2 -march=native -fopenmp bandwidth.c -o bandwidth
 * `bandwidth THREADS` prints the bytes per second. */
#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier): for madvise */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SIZE = 1 << 29, HUGE_PAGE = 1 << 21, MOST_STREAMS = 16, AHEAD = 16, RUNS = 3 };

/* A sum that is wider than a register would live in memory. */
typedef long Vector __attribute__((vector_size(16)));
typedef struct Line {
    Vector parts[4];
} Line;

/* Reads several stretches side by side, since the prefetcher follows each on its own. */
static void read_lines(const Line *lines, size_t count, size_t streams) {
    Vector total = {0};
    size_t length = count / streams - AHEAD - 1; /* odd, to fall in different sets of the cache */
    for (size_t i = 0; i < length; i++)
        for (size_t stream = 0; stream < streams; stream++) {
            const Vector *parts = lines[stream * length + i].parts;
            __builtin_prefetch(&lines[stream * length + i + AHEAD]);
            total += (parts[0] + parts[1]) + (parts[2] + parts[3]);
        }
    volatile Vector kept = total;
    (void)kept;
}

int main(int argc, char **argv) {
    int threads = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    Line *lines = threads > 0 ? aligned_alloc(HUGE_PAGE, SIZE) : NULL;
    if (!lines) {
        fputs("usage: bandwidth THREADS\n", stderr);
        return 2;
    }
    madvise(lines, SIZE, MADV_HUGEPAGE);
    memset(lines, 1, SIZE);
    size_t share = SIZE / sizeof *lines / (size_t)threads;
    double best = 0;
    for (size_t streams = 1; streams <= MOST_STREAMS; streams *= 2) {
        for (int run = 0; run < RUNS; run++) {
            double start = omp_get_wtime();
#pragma omp parallel num_threads(threads)
            read_lines(lines + share * (size_t)omp_get_thread_num(), share, streams);
            double rate = SIZE / (omp_get_wtime() - start);
            if (rate > best) best = rate;
        }
    }
    printf("%.6g\n", best);
    free(lines);
    return 0;
}
