#include "user.h"

enum { LENGTH = 12000, LONGEST_PUSH = 1300, STEP = ROWS * CHANNELS };

static model_status push(Stream stream, const float *x, float *y, int64_t count) {
    stream.dims.T = count;
    model_forward_push_args args = {x, y};
    return model_forward_push(ON(stream, &args), NULL);
}

static float *run_whole(const float *x) {
    model_forward_dims dims = {LENGTH};
    model_context context = whole_context(&dims, NULL);
    float *y = floats(LENGTH * STEP);
    CHECK(model_forward(model_embedded_weights(), &dims, &(model_forward_args){y, y}, &context) ==
          MODEL_BAD_ARGUMENT);
    CHECK_OK(model_forward(model_embedded_weights(), &dims, &(model_forward_args){x, y}, &context));
    return y;
}

static int64_t draw_length(uint64_t *seed) {
    static const int64_t lengths[] = {0, 1, 1, 1, 1, 2, 3, 4, 5, 17, 18, 19, 64, 1024, 1025, 1300};
    return lengths[(int)((draw(seed) + 1) * 8)];
}

/* Each row is at a position of its own. */
static void push_and_compare(Stream stream, const float *x, const float *wanted,
                             const int64_t *positions, int64_t count, bool in_place) {
    static float piece[LONGEST_PUSH * STEP], apart[LONGEST_PUSH * STEP];
    float *y = in_place ? piece : apart;
    for (int64_t i = 0; i < count * STEP; i++)
        piece[i] = 1e9F;
    CHECK(!count || push(stream, piece, y, count) == MODEL_FAILED);
    for (int row = 0; row < ROWS; row++)
        memcpy(piece + row * count * CHANNELS, x + (row * LENGTH + positions[row]) * CHANNELS,
               (size_t)count * CHANNELS * sizeof *x);
    CHECK_OK(push(stream, piece, y, count));
    for (int row = 0; row < ROWS; row++)
        for (int64_t i = 0; i < count * CHANNELS; i++)
            CHECK_CLOSE(y[row * count * CHANNELS + i],
                        wanted[(row * LENGTH + positions[row]) * CHANNELS + i], 1e-5);
}

static void check_overlaps(Stream stream) {
    float *memory = floats(4 * STEP);
    CHECK(push(stream, memory, memory + 1, 2) == MODEL_BAD_ARGUMENT);
    CHECK(push(stream, memory + 2 * STEP - 1, memory, 2) == MODEL_BAD_ARGUMENT);
    CHECK(push(stream, memory, (float *)stream.state + 32, 1) == MODEL_BAD_ARGUMENT);
    stream.context.workspace = stream.state;
    CHECK(push(stream, memory, memory + STEP, 1) == MODEL_BAD_ARGUMENT);
}

int main(void) {
    const float *x = random_floats(LENGTH * STEP, 1, 1), *wanted = run_whole(x);
    Stream stream = stream_of((model_forward_dims){LONGEST_PUSH}, NULL);
    CHECK_OK(model_forward_reset(ON(stream, NULL), 0));
    check_overlaps(stream);
    int64_t positions[ROWS] = {0};
    uint64_t seed = 2;
    for (int turn = 0; turn < 300; turn++) {
        int64_t count = turn % 3 ? turn % 4 : draw_length(&seed);
        for (int row = 0; row < ROWS; row++) {
            if (positions[row] + count <= LENGTH && (row || turn != 100)) continue;
            CHECK_OK(model_forward_reset_row(ON(stream, NULL), row));
            positions[row] = 0;
        }
        push_and_compare(stream, x, wanted, positions, count, draw(&seed) < 0);
        for (int row = 0; row < ROWS; row++)
            positions[row] += count;
    }
    return 0;
}
