/* What a training run was asked to do: the flags that `sluice train` and trainers share. */
#ifndef SLUICE_RUNTIME_TRAIN_SETTINGS_H
#define SLUICE_RUNTIME_TRAIN_SETTINGS_H

#include "runtime/run/request.h"

/* A field that no flag set is zero until settings_complete. */
typedef struct TrainSettings {
    Strings inputs, validation_inputs; /* FILE or NAME=FILE */
    Strings offsets;                   /* NAME=N */
    double validation_fraction;
    int64_t validation_size;

    int64_t steps, accumulate, validate_every, checkpoint_every;
    Strings stop_below, stop_above; /* METRIC=VALUE */
    double time_limit;

    const char *checkpoint, *best, *exported, *metrics, *plot;
    bool allows_changes;

    /* The caller has flags of its own for these. */
    Strings dimensions; /* NAME=SIZE */
    WeightSources weights;
} TrainSettings;

FlagGroup settings_flags(TrainSettings *settings);
/* Checks what can be checked without the model, and supplies the defaults. */
bool settings_complete(TrainSettings *settings, Error *error);

#endif
