/* An entry with each of its tensors bound, by name, to where the trainer keeps it. */
#ifndef SLUICE_RUNTIME_TRAIN_CALL_H
#define SLUICE_RUNTIME_TRAIN_CALL_H

#include "runtime/train/batch.h"
#include "runtime/train/gradients.h"

/* What all of a run's calls share. */
typedef struct Machine {
    const Engine *engine;
    TensorStore *store;
    Workspace workspace;
    State state;
    Gradients gradients;
    int64_t key, steps;
} Machine;

typedef struct Metric {
    const char *name;
    const float *value; /* of the last call */
} Metric;

typedef struct BoundCall {
    Job job;
    void ***places; /* for each input, then each output: where its address is */
    void **tensors;
    void **results;              /* in the entry's order: those that only this call holds */
    int64_t *capacities;         /* of those, in elements */
    VECTOR(Metric) metrics;      /* its f32 scalars; the loss comes first */
    VECTOR(Variable *) replaced; /* what it gives successors of */
} BoundCall;

/* `batch` may be NULL. `dimensions` are read at every call; call_reshape must follow if one grows.
 */
bool call_bind(BoundCall *call, Machine *machine, const ModelEntry *entry,
               const int64_t *dimensions, Batch *batch, Error *error);
bool call_reshape(BoundCall *call, TensorStore *store, Error *error);
/* Successors take their variables' places. Only the first call of a shape can allocate. */
bool call_run(BoundCall *call, Machine *machine, Error *error);

#endif
