/* Nothing is resampled, so all the sound that a model gets must have one rate. */
#ifndef SLUICE_RUNTIME_RUN_SAMPLE_RATE_H
#define SLUICE_RUNTIME_RUN_SAMPLE_RATE_H

#include "runtime/files/tensor.h"

/* Start one with the model's own rate. If that is 0, the first sound sets it. */
typedef struct SampleRate {
    int64_t hertz;
    const char *origin; /* the file that set it, or NULL */
} SampleRate;

/* A tensor that isn't sound always agrees. */
bool sample_rate_agree(SampleRate *rate, const HostTensor *tensor, Error *error);

#endif
