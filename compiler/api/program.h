/* A sluice_program. Its code never changes, and each call brings its own scratch memory, so threads
 * share it with a lock on the weights alone. */
#ifndef SLUICE_COMPILER_API_PROGRAM_H
#define SLUICE_COMPILER_API_PROGRAM_H

#include "compiler/api/model.h"
#include "compiler/program.h"

#include <pthread.h>

/* One packing of a program's weights, with the memory that it takes. */
typedef struct PackedWeights {
    Arena arena;
    TensorStore store;
    const void *bytes;
} PackedWeights;

struct sluice_program {
    atomic_int references; /* the user's, and one from each stream */
    sluice_model *model;
    Arena arena;
    sluice_options options; /* the model's, and then those that it was compiled with */
    Settings settings;
    Program *code;
    const sluice_description *description;
    const char *note;

    pthread_rwlock_t weights_lock; /* A call holds it for reading. */
    PackedWeights *weights;
    _Atomic(struct Caller *) spare_caller; /* that of the last call, with its workspace; or NULL */
};

/* Adds a reference, which sluice_program_free gives up. */
sluice_program *program_retain(const sluice_program *program);

#endif
