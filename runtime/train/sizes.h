/* Run-time dimensions that change from batch to batch, as the model's entry `sample_sizes` draws
 * them. */
#ifndef SLUICE_RUNTIME_TRAIN_SIZES_H
#define SLUICE_RUNTIME_TRAIN_SIZES_H

#include "runtime/train/call.h"

typedef struct DrawnSize {
    const char *name;
    const int64_t *value; /* of the last draw */
} DrawnSize;

typedef struct Sizes {
    BoundCall call;
    VECTOR(DrawnSize) drawn; /* not those that --dim gives */
    Strings first; /* NAME=SIZE: those of --dim, and a draw of the others, to set up with */
} Sizes;

/* `loss` is the entry whose batches they are. Without `sample_sizes`, nothing is drawn. */
bool sizes_create(Sizes *sizes, Machine *machine, const Model *model, const ModelEntry *loss,
                  Strings given, Error *error);
/* Fails if the shape of one of the batch's columns would change. */
bool sizes_check_columns_fixed(const Sizes *sizes, const Batch *batch, Error *error);

bool sizes_draw(Sizes *sizes, Machine *machine, int64_t key, Error *error);
/* Sets those of the entry's dimensions that were drawn, and checks that it takes them. */
bool sizes_apply(const Sizes *sizes, const ModelEntry *entry, int64_t *dimensions, Error *error);

#endif
