/* All the sound that a model gets has one rate. Data is resampled to the model's own, if it has
 * one. Any other mismatch is an error, since nothing says which rate is the right one. */
#ifndef SLUICE_RUNTIME_RUN_SAMPLE_RATE_H
#define SLUICE_RUNTIME_RUN_SAMPLE_RATE_H

#include "runtime/run/runner.h"

/* Start one with the model's own rate. If that is 0, the first sound sets it. */
typedef struct SampleRate {
    int64_t hertz;
    const char *origin; /* the file that set it, or NULL */
} SampleRate;

/* A tensor that isn't sound always agrees. */
bool sample_rate_agree(SampleRate *rate, const HostTensor *tensor, Error *error);
/* What to tell the user of sound that needs resampling to a model's rate, which may be 0; or NULL
 * if the tensor doesn't need it. */
const char *resampling_note(Arena *arena, const char *path, const HostTensor *tensor,
                            int64_t model_rate);

/* The rate of a job's sound: the model's, or else that of its inputs, or else 0. */
int job_sample_rate(const Job *job);
/* The rate at which a result lasts as long as the sound that came in. It differs from the job's if
 * the model gives more positions than it takes, or fewer. */
int rate_of_equal_duration(const Job *job, const ModelTensor *result);

#endif
