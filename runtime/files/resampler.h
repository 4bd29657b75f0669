/* Changes the sample rate of sound, through libsoxr. The result is aligned with the input and lasts
 * as long, however the input is cut into pieces. */
#ifndef SLUICE_RUNTIME_FILES_RESAMPLER_H
#define SLUICE_RUNTIME_FILES_RESAMPLER_H

#include "runtime/files/tensor.h"

typedef struct Resampler Resampler;

/* For sound like `sound`, which is time by channels. The store owns it. NULL after an error. */
Resampler *resampler_create(TensorStore *store, const HostTensor *sound, int64_t rate,
                            Error *error);
/* Replaces the next piece of the sound by the f32 samples that are ready, which last until the next
 * call. The filter holds some back until the piece that `is_last`. */
bool resampler_apply(Resampler *resampler, HostTensor *piece, bool is_last, Error *error);

/* Replaces a whole sound. */
bool tensor_resample(TensorStore *store, HostTensor *sound, int64_t rate, Error *error);

#endif
