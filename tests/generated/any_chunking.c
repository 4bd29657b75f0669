/* Pushes sequences in pieces of several lengths, and compares with whole runs. */
#include "tests/generated/user.h"

enum { BATCH = 2, INPUTS = 3, WIDTH = 19, DELAY = 6, LONGEST_PUSH = 334, PATTERN = 4 };

/* A piece is dense, so its rows are as long as the piece. */
static void check_piece(const float *piece, int64_t count, const float *whole, int64_t start,
                        int64_t length) {
    CHECK(start + count <= length);
    for (int64_t row = 0; row < BATCH; row++)
        for (int64_t i = 0; i < count * WIDTH; i++)
            CHECK_CLOSE(piece[row * count * WIDTH + i], whole[(row * length + start) * WIDTH + i],
                        2e-6);
}

static const float *cut(const float *x, int64_t start, int64_t count, int64_t length) {
    float *piece = floats(BATCH * count * INPUTS);
    for (int64_t row = 0; row < BATCH; row++)
        memcpy(piece + row * count * INPUTS, x + (row * length + start) * INPUTS,
               (size_t)count * INPUTS * sizeof(float));
    return piece;
}

static void check_stream(const model_forward_args *whole, int64_t length, const int *pattern) {
    Stream stream = stream_of((model_forward_dims){BATCH, LONGEST_PUSH}, NULL);
    CHECK_OK(model_forward_reset(ON(stream, NULL), 0));
    int64_t pushed = 0, done = 0, written = -1;
    for (int i = 0; pushed < length; i = (i + 1) % PATTERN) {
        int64_t count = stream.dims.T = pattern[i] < length - pushed ? pattern[i] : length - pushed;
        model_forward_push_args piece = {
            cut(whole->x, pushed, count, length),
            floats(BATCH * MODEL_FORWARD_PUSH_POSITIONS(count) * WIDTH)};
        /* Only the state may carry anything from one push to the next. */
        memset(stream.context.workspace, 0xff, stream.context.workspace_size);
        CHECK_OK(model_forward_push(ON(stream, &piece), &written));
        check_piece(piece.y, written, whole->y, done, length);
        pushed += count;
        done += written;
        CHECK(done == (pushed > DELAY ? pushed - DELAY : 0));
    }
    model_forward_flush_args tail = {floats(BATCH * MODEL_FORWARD_FLUSH_POSITIONS * WIDTH)};
    CHECK_OK(model_forward_flush(ON(stream, &tail), &written));
    CHECK(done + written == length);
    check_piece(tail.y, written, whole->y, done, length);

    model_forward_query_args summary = {floats(BATCH * WIDTH)};
    CHECK_OK(model_forward_query(ON(stream, &summary)));
    check_piece(summary.last, 1, whole->last, 0, 1);
}

int main(void) {
    const int64_t lengths[] = {0, 1, DELAY - 1, DELAY, DELAY + 1, 1000};
    const int patterns[][PATTERN] = {
        {1, 1, 1, 1}, {3, 3, 3, 3}, {334, 334, 334, 334}, {0, 1, 3, 334}};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        model_forward_dims dims = {BATCH, lengths[i]};
        model_forward_args whole = {random_floats(BATCH * dims.T * INPUTS, 2, i),
                                    floats(BATCH * dims.T * WIDTH), floats(BATCH * WIDTH)};
        model_context context = whole_context(&dims, NULL);
        CHECK_OK(model_forward(model_embedded_weights(), &dims, &whole, &context));
        for (size_t j = 0; j < sizeof patterns / sizeof *patterns; j++)
            check_stream(&whole, dims.T, patterns[j]);
    }
    return 0;
}
