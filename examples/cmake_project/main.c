/* Prints the envelope of a short burst. */
#include "envelope.h"
#include "sluice_threads.h"

#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = 4 };

int main(void) {
    const float signal[LENGTH] = {4, -4, 0, 0};
    float level[LENGTH];
    const envelope_forward_dims dims = {.T = LENGTH};
    const envelope_forward_args args = {.x = signal, .level = level};

    envelope_context context = {.size = sizeof context, .pool = sluice_threads_create(0)};
    envelope_status status = envelope_forward_workspace_size(&dims, &context.workspace_size);
    if (status == ENVELOPE_OK) {
        context.workspace = malloc(context.workspace_size + 1);
        status = envelope_forward(envelope_embedded_weights(), &dims, &args, &context);
    }
    free(context.workspace);
    sluice_threads_destroy(context.pool);

    if (status != ENVELOPE_OK) {
        fprintf(stderr, "follow: %s\n", envelope_status_text(status));
        return 1;
    }
    for (int t = 0; t < LENGTH; t++)
        printf("%g%s", level[t], t + 1 < LENGTH ? " " : "\n");
    return 0;
}
