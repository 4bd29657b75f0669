/* Runs model.slc, whole and streamed, as firmware would: with static buffers and embedded weights.
 * The exit status is 0 if both agree with the interpreter, and otherwise says which step failed. */
#include "model.h"

enum { LENGTH = 23, INPUTS = 3, WIDTH = 19, CHUNK = 7 };

static const float input[LENGTH * INPUTS] = {
#include "input.inc"
};
static const float expected[LENGTH * WIDTH] = {
#include "expected.inc"
};

static float
    output[(LENGTH + MODEL_FORWARD_PUSH_POSITIONS(CHUNK) + MODEL_FORWARD_FLUSH_POSITIONS) * WIDTH];
static unsigned char workspace[1 + MODEL_FORWARD_WORKSPACE_SIZE];
static unsigned char stream_workspace[1 + MODEL_FORWARD_STREAM_WORKSPACE_SIZE];
static int64_t state[MODEL_FORWARD_STATE_SIZE / sizeof(int64_t)];

/* Also clears the output, for the next run. */
static int output_is_right(void) {
    for (int i = 0; i < LENGTH * WIDTH; i++) {
        float error = output[i] - expected[i];
        if (!(error > -1e-5F && error < 1e-5F)) return 0;
        output[i] = 0;
    }
    return 1;
}

static int run_whole(const model_weights *weights) {
    model_context context = {sizeof context, workspace + 1, sizeof workspace - 1, NULL, NULL};
    model_forward_dims dims = {1, LENGTH};
    model_forward_args args = {input, output};
    if (model_forward(weights, &dims, &args, &context) != MODEL_OK) return 10;
    dims.T = MODEL_FORWARD_MAX_T + 1;
    if (model_forward(weights, &dims, &args, &context) != MODEL_BAD_DIMENSION) return 11;
    return output_is_right() ? 0 : 12;
}

static int run_streamed(const model_weights *weights) {
    model_context context = {sizeof context, stream_workspace + 1, sizeof stream_workspace - 1,
                             NULL, NULL};
    model_forward_dims dims = {1, 0};
    if (model_forward_reset(weights, &dims, NULL, &context, state, sizeof state, 0)) return 20;
    int64_t total = 0, written = 0;
    for (int64_t start = 0; start < LENGTH; start += CHUNK, total += written) {
        model_forward_push_args args = {input + start * INPUTS, output + total * WIDTH};
        dims.T = LENGTH - start < CHUNK ? LENGTH - start : CHUNK;
        if (model_forward_push(weights, &dims, &args, &context, state, sizeof state, &written))
            return 21;
        if (written > MODEL_FORWARD_PUSH_POSITIONS(dims.T)) return 22;
    }
    model_forward_flush_args tail = {output + total * WIDTH};
    if (model_forward_flush(weights, &dims, &tail, &context, state, sizeof state, &written))
        return 23;
    if (written > MODEL_FORWARD_FLUSH_POSITIONS || total + written != LENGTH) return 24;
    return output_is_right() ? 0 : 25;
}

int main(void) {
    int status = run_whole(model_embedded_weights());
    return status ? status : run_streamed(model_embedded_weights());
}
