/* The whole calls of an emitted model, for timer.c. The model has the prefix `model`, and an entry
 * from `x` to `y`, which both have INPUT_FLOATS floats at each position along T. With GRADIENT
 * defined, a call takes `x` as the cotangent too, and gives the gradient of `x`. */
#include "model.h"
#include "timer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef GRADIENT
#define ENTRY(suffix) model_forward_vjp##suffix
#else
#define ENTRY(suffix) model_forward##suffix
#endif

typedef struct Emitted {
    ENTRY(_dims) dims;
    ENTRY(_args) args;
    model_context context;
} Emitted;

static void check(model_status status) {
    if (status == MODEL_OK) return;
    fprintf(stderr, "%s\n", model_status_text(status));
    exit(1);
}

#ifdef GRADIENT
/* The parameters' gradients are the last fields, in the order of the parameter table. */
static void allocate_results(Emitted *emitted, size_t floats) {
    float *gradients[MODEL_PARAMETER_COUNT];
    for (int i = 0; i < MODEL_PARAMETER_COUNT; i++) {
        const model_parameter *parameter = &model_parameters()[i];
        size_t bytes = sizeof(float);
        for (int axis = 0; axis < parameter->rank; axis++)
            bytes *= (size_t)parameter->shape[axis];
        gradients[i] = timer_allocate(bytes);
    }
    memcpy((char *)(&emitted->args + 1) - sizeof gradients, gradients, sizeof gradients);
    emitted->args.y = timer_allocate(floats * sizeof(float));
}
#endif

static size_t call(void *self, const float *input, float *output) {
    Emitted *emitted = self;
    emitted->args.x = input;
#ifdef GRADIENT
    emitted->args.cotangent_y = input;
    emitted->args.grad_x = output;
#else
    emitted->args.y = output;
#endif
    check(ENTRY()(model_embedded_weights(), &emitted->dims, &emitted->args, &emitted->context));
    return (size_t)emitted->dims.T * INPUT_FLOATS;
}

bool subject_open(const char *job, const char *setting, long block, Subject *subject) {
    (void)job, (void)setting; /* The model is compiled in. */
    size_t floats = (size_t)block * INPUT_FLOATS;
    Emitted *emitted = timer_allocate(sizeof *emitted);
    *emitted = (Emitted){.dims = {.T = block}, .context = {.size = sizeof(model_context)}};
    check(ENTRY(_workspace_size)(&emitted->dims, &emitted->context.workspace_size));
    emitted->context.workspace = timer_allocate(emitted->context.workspace_size);
#ifdef GRADIENT
    allocate_results(emitted, floats);
#endif
    *subject = (Subject){.self = emitted, .reads = floats, .most_written = floats, .call = call};
    return true;
}
