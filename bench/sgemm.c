/* Times OpenBLAS on one product, with its own threads: sgemm M K N THREADS. It prints the kernel
 * that OpenBLAS chose, and the least time of either layout of the weights, by sgemv for one row. */
#include <cblas.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct Product {
    int m, k, n;
    float *x, *weights, *y;
} Product;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static float *filled(int rows, int columns) {
    size_t count = (size_t)rows * (size_t)columns;
    float *data = aligned_alloc(64, (count * sizeof *data + 63) / 64 * 64);
    if (!data) abort();
    for (size_t i = 0; i < count; i++)
        data[i] = (float)(i % 17) / 17;
    return data;
}

static void multiply(const Product *p, int transposed) {
    if (p->m == 1 && transposed)
        cblas_sgemv(CblasRowMajor, CblasNoTrans, p->n, p->k, 1, p->weights, p->k, p->x, 1, 0, p->y,
                    1);
    else if (p->m == 1)
        cblas_sgemv(CblasRowMajor, CblasTrans, p->k, p->n, 1, p->weights, p->n, p->x, 1, 0, p->y,
                    1);
    else
        cblas_sgemm(CblasRowMajor, CblasNoTrans, transposed ? CblasTrans : CblasNoTrans, p->m, p->n,
                    p->k, 1, p->x, p->k, p->weights, transposed ? p->k : p->n, 0, p->y, p->n);
}

static double least_time(const Product *product, int transposed) {
    int calls = 1 + (int)(2e7 / product->m / product->k / product->n);
    double least = INFINITY, end = now() + 0.25;
    while (now() < end) {
        double start = now();
        for (int call = 0; call < calls; call++)
            multiply(product, transposed);
        least = fmin(least, (now() - start) / calls);
    }
    return least;
}

int main(int count, char **words) {
    if (count != 5) return 2;
    int numbers[4];
    for (int i = 0; i < 4; i++)
        numbers[i] = (int)strtol(words[i + 1], NULL, 10);
    int m = numbers[0], k = numbers[1], n = numbers[2];
    Product product = {m, k, n, filled(m, k), filled(k, n), filled(m, n)};
    openblas_set_num_threads(numbers[3]);
    printf("%s %.9f\n", openblas_get_corename(),
           fmin(least_time(&product, 0), least_time(&product, 1)));
    free(product.x), free(product.weights), free(product.y);
    return 0;
}
