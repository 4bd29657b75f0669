/* Replaces the allocator with one that can be closed, and then runs blocks of every size. */
#include "tests/generated/user.h"

#include "runtime/core/sluice_threads.h"

#include <stdatomic.h>

enum { BATCH = 2, LONGEST = 600, INPUTS = 3, WIDTH = 40, HEAP_SIZE = 16 << 20, GRAIN = 16 };

static _Alignas(GRAIN) char heap[HEAP_SIZE];
static atomic_size_t used;
static atomic_bool is_closed;

void *malloc(size_t size) {
    size_t start = atomic_fetch_add(&used, (size / GRAIN + 1) * GRAIN);
    if (is_closed || start + size > HEAP_SIZE) abort();
    return heap + start;
}

void *calloc(size_t count, size_t size) {
    return malloc(count * size);
}

void free(void *memory) {
    (void)memory;
    if (is_closed) abort();
}

static void run_blocks(const sluice_pool *pool) {
    Stream stream = stream_of((model_forward_dims){BATCH, LONGEST}, pool);
    model_context context = whole_context(&stream.dims, pool);
    model_forward_args args = {random_floats(BATCH * LONGEST * INPUTS, 1, 1),
                               floats(BATCH * LONGEST * WIDTH), floats(BATCH * WIDTH)};
    is_closed = true;
    CHECK_OK(model_forward_reset(ON(stream, NULL), 0));
    for (stream.dims.T = 0; stream.dims.T <= LONGEST; stream.dims.T += 1 + stream.dims.T / 3) {
        CHECK_OK(
            model_forward_push(ON(stream, (&(model_forward_push_args){args.x, args.y})), NULL));
        CHECK_OK(model_forward(model_embedded_weights(), &stream.dims, &args, &context));
    }
    CHECK_OK(model_forward_flush(ON(stream, &(model_forward_flush_args){args.y}), NULL));
    CHECK_OK(model_forward_query(ON(stream, &(model_forward_query_args){args.last})));
    is_closed = false;
    CHECK(used > 0 && isfinite(args.last[0]));
}

int main(void) {
    run_blocks(NULL);
    const sluice_pool *pool = sluice_threads_create(3);
    CHECK(pool);
    run_blocks(pool);
    sluice_threads_destroy(pool);
    return 0;
}
