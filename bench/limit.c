/* What hand-fused kernels in portable 8-lane vector C reach: a yardstick, not a part of the
 * compiler. They do a little less than the workloads, having no biases and no `positive`
 * activation.
 *
 * Build: cc -O2 -march=native -ffp-contract=fast -fopenmp limit.c -o limit -lm
 * `limit WORKLOAD` prints its best time in seconds. */
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef float vf __attribute__((vector_size(32)));
typedef int vi __attribute__((vector_size(32)));
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

INLINE vf splat(float x) {
    return (vf){x, x, x, x, x, x, x, x};
}
INLINE vf pick(vi m, vf a, vf b) {
    return (vf)(((vi)a & m) | ((vi)b & ~m));
}
INLINE vf vexp(vf x) {
    x = pick(x > 87.f, splat(87.f), pick(x < -87.f, splat(-87.f), x));
    vf shifted = x * 1.44269504f + 12582912.f, n = shifted - 12582912.f;
    vf r = x - n * 0.693359375f + n * 2.12194440e-4f;
    vf p = ((((r * (1.f / 720) + 1.f / 120) * r + 1.f / 24) * r + 1.f / 6) * r + .5f) * r * r + r +
           1.f;
    return (vf)((vi)p + ((vi)shifted << 23));
}
INLINE vf vsigmoid(vf x) {
    return 1.f / (1.f + vexp(-x));
}

static float *noise(size_t n, float scale) {
    float *p = aligned_alloc(64, (n * sizeof *p + 63) / 64 * 64);
    for (size_t i = 0; i < n; i++)
        p[i] = scale * (2.f * rand() / RAND_MAX - 1);
    return p;
}

/* `rows` time steps of both gates for 8 channels, then the recurrence, without leaving registers.
 */
INLINE vf mingru_tile(int rows, int d, const float *x, const vf *w, vf h, float *y) {
    vf z[6] = {{0}}, c[6] = {{0}};
    _Pragma("GCC unroll 4") for (int k = 0; k < d; k++) UNROLL for (int r = 0; r < rows; r++) {
        vf xv = splat(x[r * d + k]);
        z[r] += xv * w[2 * k], c[r] += xv * w[2 * k + 1];
    }
    UNROLL for (int r = 0; r < rows; r++) * (vf *)(y + r * d) = h += vsigmoid(z[r]) * (c[r] - h);
    return h;
}

INLINE void mingru_row(int steps, int d, const float *x, const vf *w, float *y) {
    vf h[32] = {{0}};
    for (int t0 = 0; t0 < steps; t0 += 96)
        for (int j = 0; j < d / 8; j++) {
            int t = t0, end = t0 + 96 < steps ? t0 + 96 : steps;
            for (; t + 6 <= end; t += 6)
                h[j] = mingru_tile(6, d, x + t * d, w + 2 * d * j, h[j], y + t * d + 8 * j);
            for (; t < end; t += 2)
                h[j] = mingru_tile(2, d, x + t * d, w + 2 * d * j, h[j], y + t * d + 8 * j);
        }
}

static __attribute__((noinline)) void mingru_step64(const float *x, const vf *w, vf *h) {
    for (int half = 0; half < 2; half++) {
        vf acc[8] = {{0}};
        for (int k = 0; k < 64; k++)
            UNROLL for (int j = 0; j < 8; j++) acc[j] += splat(x[k]) * *w++;
        UNROLL for (int j = 0; j < 4; j++) h[4 * half + j] +=
            vsigmoid(acc[j]) * (acc[4 + j] - h[4 * half + j]);
    }
}

static __attribute__((noinline)) void lstm_step32(float x, const vf *w, vf *h, vf *c) {
    vf gate[16];
    for (int half = 0; half < 2; half++) {
        vf acc[8];
        UNROLL for (int j = 0; j < 8; j++) acc[j] = splat(x) * *w++;
        for (int k = 0; k < 32; k++)
            UNROLL for (int j = 0; j < 8; j++) acc[j] += splat(((float *)h)[k]) * *w++;
        UNROLL for (int j = 0; j < 8; j++) gate[8 * half + j] = vsigmoid(acc[j]);
    }
    UNROLL for (int j = 0; j < 4; j++) {
        c[j] = gate[4 + j] * c[j] + gate[j] * (2.f * gate[8 + j] - 1.f);
        h[j] = gate[12 + j] * (2.f * vsigmoid(2.f * c[j]) - 1.f);
    }
}

#define BEST(seconds, runs, ...)                                                                   \
    for (int run = 0; run < (runs); run++) {                                                       \
        double start = omp_get_wtime();                                                            \
        __VA_ARGS__;                                                                               \
        (seconds) = fmin(seconds, omp_get_wtime() - start);                                        \
    }

int main(int argc, char **argv) {
    enum { RUNS = 60, STEPS = 1000 };
    const char *workload = argc == 2 ? argv[1] : "";
    float *x = noise(1 << 20, 1), *y = noise(1 << 20, 1);
    vf *w = (vf *)noise(2 * 256 * 256, .06f), h[16] = {{0}}, c[4] = {{0}};
    double seconds = INFINITY;
    if (strcmp(workload, "mingru-seq") == 0) {
        BEST(seconds, RUNS,
             _Pragma("omp parallel for num_threads(2)") for (int b = 0; b < 8; b++)
                 mingru_row(512, 256, x + b * 512 * 256, w, y + b * 512 * 256));
    } else if (strcmp(workload, "mingru-narrow") == 0) {
        BEST(seconds, RUNS, mingru_row(65536, 16, x, w, y));
    } else if (strcmp(workload, "mingru-step") == 0) {
        BEST(
            seconds, RUNS, for (int t = 0; t < STEPS; t++) {
                mingru_step64(x + 64 * t, w, h);
                mingru_step64((float *)h, w + 1024, h + 8);
            });
        seconds /= STEPS;
    } else if (strcmp(workload, "lstm-step") == 0) {
        BEST(seconds, RUNS, for (int t = 0; t < STEPS; t++) lstm_step32(x[t], w, h, c));
        seconds /= STEPS;
    } else {
        fputs("usage: limit mingru-seq|mingru-narrow|mingru-step|lstm-step\n", stderr);
        return 2;
    }
    printf("%.6g\n", seconds);
    return !isfinite(y[777] + h[0][0] + h[8][0]);
}
