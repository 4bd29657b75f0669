/* An LV2 plug-in around the model that `sluice emit --stream T -o amp` wrote. All its memory is
 * allocated when the host creates it. */
#include "amp.h"

#include <lv2/core/lv2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INPUT_PORT, OUTPUT_PORT };

/* The workspace is made for a push of this many samples, and a longer block takes several. */
enum { LONGEST_PUSH = 512 };

typedef struct Amplifier {
    const float *input;
    float *output; /* which may be the input's buffer */
    const amp_weights *weights;
    amp_context context;
    void *state;
    size_t state_size;
} Amplifier;

static void cleanup(LV2_Handle instance) {
    Amplifier *self = instance;
    free(self->context.workspace);
    free(self->state);
    free(self);
}

static LV2_Handle instantiate(const LV2_Descriptor *descriptor, double rate, const char *bundle,
                              const LV2_Feature *const *features) {
    (void)bundle, (void)features;
    if (rate != AMP_FORWARD_SAMPLE_RATE) {
        fprintf(stderr, "%s: the model is for %d Hz, and the host runs at %g Hz\n", descriptor->URI,
                AMP_FORWARD_SAMPLE_RATE, rate);
        return NULL;
    }
    Amplifier *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    self->weights = amp_embedded_weights();
    self->context.size = sizeof self->context;
    amp_forward_dims dims = {.T = LONGEST_PUSH};
    if (amp_forward_stream_workspace_size(&dims, 0, &self->context.workspace_size) == AMP_OK &&
        amp_forward_state_size(&dims, 0, &self->state_size) == AMP_OK) {
        self->context.workspace = malloc(self->context.workspace_size + 1);
        self->state = malloc(self->state_size);
    }
    if (self->context.workspace && self->state) return self;
    cleanup(self);
    return NULL;
}

static void connect_port(LV2_Handle instance, uint32_t port, void *buffer) {
    Amplifier *self = instance;
    if (port == INPUT_PORT) self->input = buffer;
    if (port == OUTPUT_PORT) self->output = buffer;
}

/* The model is causal, so a push gives as many samples as it takes. If it fails, they are silent.
 */
static void push(Amplifier *self, const float *input, float *output, uint32_t count) {
    amp_forward_dims dims = {.T = count};
    amp_forward_push_args args = {.x = input, .y = output};
    if (amp_forward_push(self->weights, &dims, &args, &self->context, self->state, self->state_size,
                         NULL) != AMP_OK)
        memset(output, 0, count * sizeof *output);
}

/* Silence replaces the padding in the convolutions' histories, which would sound as a click. */
static void activate(LV2_Handle instance) {
    Amplifier *self = instance;
    amp_forward_dims dims = {.T = LONGEST_PUSH};
    amp_forward_reset(self->weights, &dims, NULL, &self->context, self->state, self->state_size, 0);
    const float silence[LONGEST_PUSH] = {0};
    float unheard[LONGEST_PUSH];
    for (int64_t left = AMP_FORWARD_WARM_UP_POSITIONS; left > 0; left -= LONGEST_PUSH)
        push(self, silence, unheard, LONGEST_PUSH);
}

static void run(LV2_Handle instance, uint32_t count) {
    Amplifier *self = instance;
    for (uint32_t done = 0; done < count;) {
        uint32_t piece = count - done < LONGEST_PUSH ? count - done : LONGEST_PUSH;
        push(self, self->input + done, self->output + done, piece);
        done += piece;
    }
}

LV2_SYMBOL_EXPORT const LV2_Descriptor *lv2_descriptor(uint32_t index) {
    static const LV2_Descriptor descriptor = {.URI = "urn:sluice:amplifier",
                                              .instantiate = instantiate,
                                              .connect_port = connect_port,
                                              .activate = activate,
                                              .run = run,
                                              .cleanup = cleanup};
    return index == 0 ? &descriptor : NULL;
}
