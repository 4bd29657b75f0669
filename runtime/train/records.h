/* The files that a run leaves. Only rank 0 has them. */
#ifndef SLUICE_RUNTIME_TRAIN_RECORDS_H
#define SLUICE_RUNTIME_TRAIN_RECORDS_H

#include "runtime/train/checkpoint.h"
#include "runtime/train/journal.h"

/* Set the first two fields, and zero the rest. */
typedef struct Records {
    const TrainSettings *settings;
    Identity identity;
    Journal journal;
    int64_t saved_step; /* of the checkpoint on the disk, or 0 */
} Records;

/* Checks that no file holds anything else, and resumes the state if there is a checkpoint. */
bool records_resume(Records *records, State *state, Error *error);
/* For when the run has read all its inputs. Neither of these changes anything on the disk. */
bool records_check_writable(const Records *records, Error *error);

/* The metrics, the checkpoint and the plot. */
bool records_save(Records *records, const State *state, Error *error);
/* `path` may be NULL. */
bool records_save_weights(const Records *records, const char *path, const State *state,
                          Error *error);
bool records_plot(const Records *records, Error *error);

#endif
