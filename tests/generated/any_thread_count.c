/* Compares runs on real pools, and on one that takes its tasks backwards, with a run on none. */
#include "tests/generated/user.h"

#include "runtime/core/sluice_threads.h"

enum { INPUTS = 20, WIDTH = 70, OUTPUTS = 2 };

typedef struct Backwards {
    int threads, launches;
} Backwards;

static int claimed_threads(void *self) {
    return ((Backwards *)self)->threads;
}

static void run_backwards(void *self, void (*task)(void *, int), void *argument, int count) {
    ((Backwards *)self)->launches++;
    while (count > 0)
        task(argument, --count);
}

static model_forward_args run(model_forward_dims dims, const sluice_pool *pool) {
    model_forward_args args = {random_floats(dims.B * dims.T * INPUTS, 2, 1),
                               floats(dims.B * dims.T * OUTPUTS), floats(WIDTH)};
    model_context context = whole_context(&dims, pool);
    CHECK_OK(model_forward(model_embedded_weights(), &dims, &args, &context));
    return args;
}

static void check_same(model_forward_dims dims, model_forward_args alone, const sluice_pool *pool) {
    model_forward_args args = run(dims, pool);
    CHECK(same_bits(args.y, alone.y, dims.B * dims.T * OUTPUTS));
    CHECK(same_bits(args.total, alone.total, WIDTH) && isfinite(args.total[0]));
}

int main(void) {
    const model_forward_dims shapes[] = {{1, 5000}, {13, 101}, {67, 5}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        model_forward_args alone = run(shapes[i], NULL);
        for (int threads = 2; threads <= 3; threads++) {
            const sluice_pool *pool = sluice_threads_create(threads);
            check_same(shapes[i], alone, pool);
            sluice_threads_destroy(pool);
        }
        for (Backwards self = {2, 0}; self.threads < 200; self.threads = 2 * self.threads + 1) {
            check_same(shapes[i], alone,
                       &(sluice_pool){SLUICE_POOL_VERSION, &self, claimed_threads, run_backwards});
            CHECK(self.launches > 0);
        }
    }
    return 0;
}
