/* The state of a run as a safetensors file, in the format of docs/training.md. */
#ifndef SLUICE_RUNTIME_TRAIN_CHECKPOINT_H
#define SLUICE_RUNTIME_TRAIN_CHECKPOINT_H

#include "runtime/train/state.h"

/* What a checkpoint must share with the run that resumes it. */
typedef struct Identity {
    const char *fingerprint; /* of the model */
    int64_t seed;
} Identity;

typedef enum Contents { WHOLE_STATE, WEIGHTS_ALONE } Contents;

/* The file takes its name only once it is whole and on the disk. */
bool checkpoint_write(const char *path, Contents contents, const State *state, Identity identity,
                      Error *error);
/* Leaves the state as it is if there is no such file. */
bool checkpoint_resume(const char *path, State *state, Identity identity, bool allows_changes,
                       Error *error);
/* Fails if there is a file other than the weights of such a run. */
bool checkpoint_check_replaceable(const char *path, Identity identity, bool allows_changes,
                                  Error *error);

#endif
