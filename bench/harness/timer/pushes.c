/* The pushes of an emitted model, for timer.c. The model has the prefix `model`, and an entry from
 * `x` to `y`, which have INPUT_FLOATS and RESULT_FLOATS floats at each position along T. */
#include "model.h"
#include "timer.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct Emitted {
    const model_weights *weights;
    model_forward_dims dims;
    model_context context;
    void *state;
    size_t state_size;
} Emitted;

static void check(model_status status) {
    if (status == MODEL_OK) return;
    fprintf(stderr, "%s\n", model_status_text(status));
    exit(1);
}

static void reset(void *self) {
    const Emitted *emitted = self;
    check(model_forward_reset(emitted->weights, &emitted->dims, NULL, &emitted->context,
                              emitted->state, emitted->state_size, 0));
}

static size_t push(void *self, const float *input, float *output) {
    const Emitted *emitted = self;
    model_forward_push_args args = {.x = input, .y = output};
    int64_t written = 0;
    check(model_forward_push(emitted->weights, &emitted->dims, &args, &emitted->context,
                             emitted->state, emitted->state_size, &written));
    return (size_t)written * RESULT_FLOATS;
}

bool subject_open(const char *job, const char *setting, long block, Subject *subject) {
    (void)job, (void)setting; /* The model is compiled in. */
    Emitted *emitted = timer_allocate(sizeof *emitted);
    *emitted = (Emitted){.weights = model_embedded_weights(),
                         .dims = {.T = block},
                         .context = {.size = sizeof(model_context)}};
    check(model_forward_stream_workspace_size(&emitted->dims, 0, &emitted->context.workspace_size));
    check(model_forward_state_size(&emitted->dims, 0, &emitted->state_size));
    emitted->context.workspace = timer_allocate(emitted->context.workspace_size);
    emitted->state = timer_allocate(emitted->state_size);
    reset(emitted);
    *subject = (Subject){.self = emitted,
                         .reads = (size_t)block * INPUT_FLOATS,
                         .most_written = MODEL_FORWARD_PUSH_POSITIONS(block) * RESULT_FLOATS,
                         .reset = reset,
                         .call = push};
    return true;
}
