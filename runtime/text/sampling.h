/* The numbers that say how a token is drawn. The model does the drawing; see std/generation.slc. */
#ifndef SLUICE_RUNTIME_TEXT_SAMPLING_H
#define SLUICE_RUNTIME_TEXT_SAMPLING_H

#include "runtime/run/config.h"

/* An entry takes them all in a vector of this name, or some as scalars under their own names. */
#define SAMPLING_ARGUMENT "sampling"

/* In the vector's order. */
typedef enum SamplingOption {
    SAMPLING_TEMPERATURE,
    SAMPLING_TOP_K,
    SAMPLING_TOP_P,
    SAMPLING_MIN_P,
    SAMPLING_PENALTY,
    SAMPLING_SIZE,
} SamplingOption;

/* What the flags said. A number is text, and NULL if it wasn't given. */
typedef struct SamplingFlags {
    const char *numbers[SAMPLING_SIZE];
    bool follows_config;
} SamplingFlags;

typedef struct Sampling {
    float numbers[SAMPLING_SIZE];
    int64_t top_k;
} Sampling;

bool sampling_is_given(const SamplingFlags *flags);
bool is_sampling_argument(const ModelTensor *argument);
bool entry_takes_option(const ModelEntry *entry, SamplingOption option);

/* The flags come first, and then the checkpoint's decoding settings. */
bool sampling_choose(Sampling *sampling, const SamplingFlags *flags, const Config *decoding,
                     const ModelEntry *entry, Error *error);
/* The data of an argument for which is_sampling_argument holds. */
const void *sampling_argument(const Sampling *sampling, const char *name);

#endif
