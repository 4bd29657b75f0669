/* Prints the microseconds of a push of POSITIONS, in the fastest round, as stream.mjs does. */
#include "model.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PUSHES = 20, ROUNDS = 500, MOST_ELEMENTS = 1 << 16 };

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void check(model_status status) {
    if (status == MODEL_OK) return;
    fprintf(stderr, "%s\n", model_status_text(status));
    exit(1);
}

int main(void) {
    static float x[MOST_ELEMENTS], y[MOST_ELEMENTS], zeros[MOST_ELEMENTS];
    for (int i = 0; i < MOST_ELEMENTS; i++)
        x[i] = (float)sin(i);
    const model_weights *weights = model_embedded_weights();
    model_forward_dims dims = {.T = POSITIONS};
    model_context context = {.size = sizeof context};
    size_t size = 0;
    check(model_forward_stream_workspace_size(&dims, 0, &context.workspace_size));
    check(model_forward_state_size(&dims, 0, &size));
    context.workspace = malloc(context.workspace_size);
    void *state = malloc(size);
    const float *starts[] = {zeros, zeros}; /* These stand for any first states that it takes. */
    check(model_forward_reset(weights, &dims, (const void *)starts, &context, state, size, 0));

    model_forward_push_args args = {.x = x, .y = y};
    double fastest = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        double before = microseconds();
        for (int i = 0; i < PUSHES; i++)
            check(model_forward_push(weights, &dims, &args, &context, state, size, NULL));
        fastest = fmin(fastest, microseconds() - before);
    }
    printf("%.1f\n", fastest / PUSHES);
    free(state);
    free(context.workspace);
    return 0;
}
