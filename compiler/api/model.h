/* A sluice_model. Passes use a module up, so a model keeps only its source and its options, and
 * each job loads a module of its own from those. That is also why threads can share a model. */
#ifndef SLUICE_COMPILER_API_MODEL_H
#define SLUICE_COMPILER_API_MODEL_H

#include "compiler/api/options.h"
#include "compiler/load.h"

#include <stdatomic.h>

struct sluice_model {
    atomic_int references; /* the user's, and one from each handle that was made from it */
    sluice_model *origin;  /* the model whose source this one shares, or NULL */
    Arena arena;
    Source source;
    sluice_options options;
    const sluice_description *description;
    const char *text; /* in the language or the IR */
};

/* Adds a reference, which sluice_model_free gives up. */
sluice_model *model_retain(const sluice_model *model);

/* The settings for a job on the model, with its source translated if it is ONNX. */
bool model_settings(Settings *settings, const sluice_model *model, const sluice_options *more,
                    bool fixes_dimensions, Error *error);

/* The LoadFlags of a module that is described or compiled. */
enum { LIBRARY_LOAD_FLAGS = LOAD_FIXING_DIMENSIONS | LOAD_BESIDE_VJP };

#endif
