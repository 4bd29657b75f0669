/* What `-i` gives a trainer, and which of it is meant for an argument. */
#ifndef SLUICE_RUNTIME_TRAIN_DATA_FILES_H
#define SLUICE_RUNTIME_TRAIN_DATA_FILES_H

#include "runtime/run/sample_rate.h"
#include "runtime/train/batch.h"

typedef struct DataFile {
    const char *argument; /* the one that it was given for, or NULL */
    TensorFile file;
    bool is_used;         /* by some dataset */
    bool holds_sequences; /* each tensor is one example, with time as its first axis */
    Strings names;        /* of those sequences; there may be none */
    bool is_listed;       /* the user wrote their order down */
    bool is_gathered;     /* from many files */
} DataFile;

typedef VECTOR(DataFile) DataFiles;

/* `inputs` are FILE or NAME=FILE. All sound is resampled to the model's rate, or must agree with
 * `rate`. */
bool data_files_read(DataFiles *files, TensorStore *store, Strings inputs,
                     const WeightSources *sources, SampleRate *rate, Error *error);
/* Finds the archives that hold a tensor for each sequence, and returns whether any of the files
 * now holds sequences. `takes_lengths` says that the batch has an argument for their lengths. */
bool data_files_find_sequences(DataFiles *files, Arena *arena, const Batch *batch,
                               bool takes_lengths);
/* A file that has no names, and was given without one, serves every argument. */
bool data_file_is_shared(const DataFile *data);
/* Adds a note for data_files_report, unless the file has it already. */
void data_file_note(DataFile *data, Arena *arena, const char *note);
/* Once the datasets are made: refuses a file that gave nothing, and prints the others' notes. */
bool data_files_report(const DataFiles *files, Error *error);

/* The file that serves an argument best, and its tensor, or its first sequence. */
typedef struct Offer {
    DataFile *source;
    const HostTensor *tensor;
} Offer;

/* Leaves the offer zeroed if no file makes one. */
bool data_files_search(const DataFiles *files, const char *name, Offer *offer, Error *error);

#endif
