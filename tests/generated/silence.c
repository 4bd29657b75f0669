/* Feeds an impulse and then zeros. SETS_THE_MODE is 0 for the generic target, which runs in the
 * caller's floating-point environment. */
#include "tests/generated/user.h"

#include <fenv.h>
#include <float.h>
#include <pthread.h>

enum { BATCH = 8, LENGTH = 1500, WIDTH = 70, LANES = BATCH * WIDTH };

static void set_unusual_environment(void) {
    CHECK(fesetenv(FE_DFL_ENV) == 0);
    CHECK(fesetround(SETS_THE_MODE ? FE_UPWARD : FE_TONEAREST) == 0);
    CHECK(feclearexcept(FE_ALL_EXCEPT) == 0 && feraiseexcept(FE_DIVBYZERO) == 0);
}

static void check_environment(void) {
    CHECK(fetestexcept(SETS_THE_MODE ? FE_ALL_EXCEPT : FE_DIVBYZERO) == FE_DIVBYZERO);
    volatile float smallest_normal = FLT_MIN, one = 1;
    volatile float denormal = smallest_normal / 4, sum = one + smallest_normal;
    CHECK(denormal * 4 == FLT_MIN);
    CHECK((sum > 1) == SETS_THE_MODE);
}

typedef struct Job {
    void (*task)(void *argument, int index);
    void *argument;
    int count;
} Job;

static void *work(void *argument) {
    const Job *job = argument;
    for (int i = 0; i < job->count; i++) {
        set_unusual_environment();
        job->task(job->argument, i);
        check_environment();
    }
    return NULL;
}

/* No task runs on the calling thread, where the entry has set the mode already. */
static void run_elsewhere(void *self, void (*task)(void *, int), void *argument, int count) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, &(Job){task, argument, count}) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    ++*(int *)self;
}

static int four_threads(void *self) {
    (void)self;
    return 4;
}

static void check_zeros(const float *values) {
    static const float zeros[LANES];
    CHECK(same_bits(values, zeros, LANES));
}

static void run_whole(const model_forward_args *args, const sluice_pool *pool) {
    model_forward_dims dims = {BATCH, LENGTH};
    model_context context = whole_context(&dims, pool);
    set_unusual_environment();
    CHECK_OK(model_forward(model_embedded_weights(), &dims, args, &context));
    check_environment();
    CHECK_CLOSE(args->y[10 * WIDTH], 2 * pow(0.9, 10), 1e-6);
    check_zeros(args->linear);
    check_zeros(args->bent);

    dims.B = -1;
    set_unusual_environment();
    CHECK(model_forward(model_embedded_weights(), &dims, args, &context) == MODEL_BAD_DIMENSION);
    check_environment();
}

static void run_streamed(const float *x, float *y, const sluice_pool *pool) {
    Stream stream = stream_of((model_forward_dims){BATCH, LENGTH}, pool);
    model_forward_push_args piece = {x, y};
    model_forward_query_args state = {floats(LANES), floats(LANES)};
    set_unusual_environment();
    CHECK_OK(model_forward_reset(ON(stream, NULL), 0));
    CHECK_OK(model_forward_push(ON(stream, &piece), NULL));
    CHECK_OK(model_forward_query(ON(stream, &state)));
    check_environment();
    check_zeros(state.linear);
    check_zeros(state.bent);
}

int main(void) {
    float *x = memset(floats(LANES * LENGTH), 0, sizeof(float) * LANES * LENGTH);
    for (int i = 0; i < LANES; i++)
        x[i / WIDTH * LENGTH * WIDTH + i % WIDTH] = 1;
    int launches = 0;
    const sluice_pool pool = {SLUICE_POOL_VERSION, &launches, four_threads, run_elsewhere};
    for (int threaded = 0; threaded < 2; threaded++) {
        model_forward_args args = {x, floats(LANES * LENGTH), floats(LANES), floats(LANES)};
        run_whole(&args, threaded ? &pool : NULL);
        CHECK((launches > 0) == threaded);
        run_streamed(x, args.y, threaded ? &pool : NULL);
    }
    return 0;
}
