/* Everything that a run carries from step to step, which is what a checkpoint holds. */
#ifndef SLUICE_RUNTIME_TRAIN_STATE_H
#define SLUICE_RUNTIME_TRAIN_STATE_H

#include "runtime/run/request.h"
#include "runtime/train/team.h"

/* A tensor that a call reads at `now` and writes at `next`. */
typedef struct Variable {
    HostTensor tensor; /* under its name in checkpoints; without data */
    size_t size;
    void *now, *next;
    bool is_updated; /* by the optimiser */
} Variable;

typedef struct Position {
    int64_t step;     /* updates made */
    int64_t drawn;    /* examples used: the number of the next one */
    double best_loss; /* the lowest of any validation, or infinity */
} Position;

typedef struct State {
    Position position;
    int parameter_count;
    VECTOR(Variable *) variables; /* the parameters, then the optimiser's */
    Map by_argument;              /* "parameter.NAME" and "optimizer.SLOT.NAME" */
    const sluice_device *device;  /* the GPU that holds the variables, or NULL */
} State;

/* At step 0 and all zeros. `weights` lists the parameters, and `update` names the rest. */
bool state_create(State *state, TensorStore *store, const Model *weights, const ModelEntry *update,
                  Error *error);
bool state_initialise(State *state, const Model *weights, const WeightSources *sources,
                      Error *error);
/* Gives every rank the state of rank 0. */
void state_share(State *state, const Team *team);
/* Leaves on the device the variables that only its calls change, until state_fetch brings them
 * back. */
bool state_keep(State *state, const sluice_device *device, Error *error);
bool state_fetch(const State *state, Error *error);
/* The first variable with a NaN or an infinity, or NULL. A buffer, such as a mask, may be infinite.
 */
const Variable *state_find_broken(const State *state);

void variable_advance(Variable *variable);

#endif
