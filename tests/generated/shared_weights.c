/* Each thread runs the model whole and as a stream, and must get what one thread alone does. */
#include "runtime/core/sluice_threads.h"
#include "tests/generated/user.h"

#include <pthread.h>

enum { THREADS = 8, BATCH = 4, LENGTH = 24, WIDTH = 64, COUNT = BATCH * LENGTH * WIDTH };

typedef struct Job {
    const sluice_pool *pool;
    const float *x;
    float *y, *last, *streamed_last;
} Job;

static Job job_of(const sluice_pool *pool, const float *x) {
    return (Job){pool, x, floats(COUNT), floats(BATCH * WIDTH), floats(BATCH * WIDTH)};
}

static void *run(void *argument) {
    const Job *job = argument;
    model_forward_dims dims = {BATCH, LENGTH};
    model_context context = whole_context(&dims, job->pool);
    model_forward_args args = {job->x, job->y, job->last};
    CHECK_OK(model_forward(model_embedded_weights(), &dims, &args, &context));

    Stream stream = stream_of(dims, job->pool);
    model_forward_push_args piece = {job->x, floats(COUNT)};
    model_forward_query_args query = {job->streamed_last};
    CHECK_OK(model_forward_reset(ON(stream, NULL), 0));
    CHECK_OK(model_forward_push(ON(stream, &piece), NULL));
    CHECK_OK(model_forward_query(ON(stream, &query)));
    return NULL;
}

int main(void) {
    const float *x = random_floats(BATCH * LENGTH * 3, 1, 1);
    const sluice_pool *pool = sluice_threads_create(3);
    CHECK(pool);
    pthread_t threads[THREADS];
    Job jobs[THREADS];
    for (int i = 0; i < THREADS; i++) {
        jobs[i] = job_of(i % 2 ? pool : NULL, x);
        CHECK(!pthread_create(&threads[i], NULL, run, &jobs[i]));
    }
    Job alone = job_of(NULL, x);
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], NULL));
    run(&alone);
    for (int i = 0; i < THREADS; i++) {
        CHECK(same_bits(jobs[i].y, alone.y, COUNT));
        CHECK(same_bits(jobs[i].streamed_last, alone.streamed_last, BATCH * WIDTH));
    }
    sluice_threads_destroy(pool);
    return 0;
}
