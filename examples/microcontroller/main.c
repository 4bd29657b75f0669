/* Firmware that scores a sensor's readings as they arrive, a block at a time, in static memory. */
#include "model.h"

#include <stdio.h>

enum { BLOCK = MODEL_FORWARD_MAX_T, AXES = 3, BLOCK_COUNT = 4 };

static unsigned char workspace[MODEL_FORWARD_STREAM_WORKSPACE_SIZE];
static int64_t state[MODEL_FORWARD_STATE_SIZE / sizeof(int64_t)];
static float readings[BLOCK * AXES], scores[MODEL_FORWARD_PUSH_POSITIONS(BLOCK)];

/* Stands in for a sensor's driver, with a sawtooth. */
static void read_sensor(int block) {
    for (int i = 0; i < BLOCK * AXES; i++)
        readings[i] = (float)((block * BLOCK * AXES + i) % 11 - 5) / 4;
}

int main(void) {
    const model_weights *weights = model_embedded_weights();
    const model_context context = {sizeof context, workspace, sizeof workspace, NULL, NULL};
    const model_forward_dims dims = {BLOCK};
    const model_forward_push_args args = {readings, scores};

    model_status status =
        model_forward_reset(weights, &dims, NULL, &context, state, sizeof state, 0);
    for (int block = 0; status == MODEL_OK && block < BLOCK_COUNT; block++) {
        int64_t written = 0;
        read_sensor(block);
        status = model_forward_push(weights, &dims, &args, &context, state, sizeof state, &written);
        for (int i = 0; i < written; i++)
            printf("%.6f\n", (double)scores[i]);
    }
    if (status != MODEL_OK) puts(model_status_text(status));
    return status != MODEL_OK;
}
