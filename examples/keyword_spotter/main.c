/* Firmware that listens in blocks of 40 ms, and prints each word's score after every block. */
#include "model.h"

#include <stdio.h>

enum { BLOCK = 640, WORDS = 12, BLOCK_COUNT = 25 };

static unsigned char workspace[40 << 10];
static int64_t state[MODEL_FORWARD_STATE_SIZE / sizeof(int64_t)];
static int16_t samples[BLOCK];
static float scores[MODEL_FORWARD_PUSH_POSITIONS(BLOCK) * WORDS];

/* Stands in for a microphone's driver, with the sawtooth that sound.slc makes. */
static void record(int block) {
    for (int i = 0; i < BLOCK; i++)
        samples[i] = (int16_t)((block * BLOCK + i) * (block + 7) * 37 % 16001 - 8000);
}

int main(void) {
    const model_weights *weights = model_embedded_weights();
    const model_context context = {sizeof context, workspace, sizeof workspace, NULL, NULL};
    const model_forward_dims dims = {BLOCK};
    const model_forward_push_args args = {samples, scores};

    model_status status =
        model_forward_reset(weights, &dims, NULL, &context, state, sizeof state, 0);
    for (int block = 0; status == MODEL_OK && block < BLOCK_COUNT; block++) {
        int64_t written = 0;
        record(block);
        status = model_forward_push(weights, &dims, &args, &context, state, sizeof state, &written);
        for (int i = 0; i < written * WORDS; i++)
            printf("%.6f%c", (double)scores[i], (i + 1) % WORDS ? ',' : '\n');
    }
    if (status != MODEL_OK) puts(model_status_text(status));
    return status != MODEL_OK;
}
