/* One update of the parameters, and one validation, each shared out over the team. */
#ifndef SLUICE_RUNTIME_TRAIN_STEP_H
#define SLUICE_RUNTIME_TRAIN_STEP_H

#include "runtime/train/feed.h"

/* Named numbers, which are the same on every rank. The loss comes first. */
typedef struct Measures {
    Strings names;
    double *values;
} Measures;

/* A buffer that the loss replaces, which ranks have to agree on again after each step. */
typedef struct SharedBuffer {
    Variable *variable;
    void *before;
    double *sums; /* of the new values, then of how many ranks changed each */
} SharedBuffer;

typedef struct Stepper {
    const Team *team;
    int64_t accumulate;
    Machine machine;
    Feed training, validation;
    BoundCall update;
    VECTOR(SharedBuffer) buffers;
    Measures trained, validated; /* the second has no names without validation data */
} Stepper;

/* Set `team`, and the machine's engine and store, first. The state is left at zero. */
bool stepper_create(Stepper *stepper, const Model *model, const Model *weights,
                    const TrainSettings *settings, Error *error);
/* The examples of one step, on all ranks. */
int64_t stepper_batch_size(const Stepper *stepper);

/* Both fail on all ranks or on none. */
bool stepper_advance(Stepper *stepper, Error *error);
bool stepper_validate(Stepper *stepper, Error *error);

#endif
