/* Examples of unequal length. A batch holds them along its arguments' second axis, padded at the
 * end, and other arguments get their lengths or a mask. */
#ifndef SLUICE_RUNTIME_TRAIN_SEQUENCES_H
#define SLUICE_RUNTIME_TRAIN_SEQUENCES_H

#include "runtime/train/data_files.h"

/* A column that takes a sequence for each example. */
typedef struct Track {
    Column *column;
    DataFile *source;
    int64_t offset;      /* where it starts in each sequence; negative until that is settled */
    int64_t dropped;     /* how many positions it leaves out, at the two ends together */
    HostTensor *tensors; /* by example, from positions_convert */
    int dimension;       /* the one that each batch chooses to make room for it, or -1 */
} Track;

/* A column that the trainer fills with a track's lengths or, if it has two axes, with its mask. */
typedef struct Measure {
    Column *column;
    const Track *track;
} Measure;

typedef struct Sequences {
    VECTOR(Track) tracks;
    VECTOR(Measure) measures;
    int count;
    const int64_t *largest; /* the entry's dimensions, with room for any of the examples */
    VECTOR(int) chosen;     /* the examples of the current batch */
} Sequences;

static inline int64_t track_length(const Track *track, int example) {
    return track->tensors[example].shape[0] - track->dropped;
}

/* Whether the argument's name and rank are those of lengths or a mask. */
bool is_measure(const Batch *batch, const ModelTensor *argument);

/* Given the tracks' first three fields and the measures' columns, this fills in the rest, checks
 * every sequence, and gives the batch the dimensions that the longest ones need. */
bool sequences_complete(Sequences *sequences, Batch *batch, TensorStore *store, Error *error);
/* As in " (x of 3 to 90, labels of 1 to 12)". */
void sequences_describe(Text *text, const Sequences *sequences);

#endif
