/* Stands in for OpenBLAS. It has no way to set the number of threads, so code that tried to would
 * not link. */
#include "tests/generated/user.h"

static int library_threads, products, pool_runs;

int openblas_get_num_threads(void) {
    return library_threads;
}

void cblas_sgemm() {
    products++;
}

static int thread_count(void *self) {
    (void)self;
    return 4;
}

static void run(void *self, void (*task)(void *argument, int index), void *argument, int count) {
    (void)self;
    pool_runs++;
    for (int i = 0; i < count; i++)
        task(argument, i);
}

static void call_with(int threads) {
    const sluice_pool pool = {SLUICE_POOL_VERSION, NULL, thread_count, run};
    model_forward_dims dims = {1024};
    model_forward_args args = {random_floats(dims.T * 256, 1, 1), floats(dims.T * 256)};
    model_context context = whole_context(&dims, &pool);
    library_threads = threads;
    products = pool_runs = 0;
    CHECK_OK(model_forward(model_embedded_weights(), &dims, &args, &context));
}

int main(void) {
    call_with(1);
    int blocks = products, runs = pool_runs;
    CHECK(blocks > 1);
    call_with(8);
    CHECK(products == blocks && pool_runs == runs - 1);
    return 0;
}
