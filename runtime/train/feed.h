/* An entry that computes the loss, together with the examples that it is given. */
#ifndef SLUICE_RUNTIME_TRAIN_FEED_H
#define SLUICE_RUNTIME_TRAIN_FEED_H

#include "runtime/train/dataset.h"
#include "runtime/train/generator.h"
#include "runtime/train/settings.h"
#include "runtime/train/sizes.h"

typedef enum FeedKind { FEED_NOTHING, FEED_FILES, FEED_GENERATOR } FeedKind;

typedef struct Feed {
    FeedKind kind;
    bool is_validation, has_checked_padding;
    int64_t seed;
    int64_t count; /* examples in an epoch, or in a validation; 0 for training without end */
    Batch batch;
    BoundCall call;
    Dataset dataset;
    Generator generator;
    Sizes sizes;
} Feed;

/* Without validation data, `validation` is left zeroed. */
bool feeds_create(Feed *training, Feed *validation, Machine *machine, const Model *model,
                  const TrainSettings *settings, Error *error);
/* Calls the entry on `count` examples, from the number `first` on. */
bool feed_run(Feed *feed, Machine *machine, int64_t first, int64_t count, Error *error);
/* As in "900 windows (tokens 0..64, targets 1..65)". */
const char *feed_text(Arena *arena, const Feed *feed);

#endif
