/* From the command line to a module, and to the options of its passes. */
#ifndef SLUICE_DRIVER_LOAD_H
#define SLUICE_DRIVER_LOAD_H

#include "driver/options.h"
#include "passes/pipeline.h"

typedef enum LoadFlags {
    LOAD_FIXING_DIMENSIONS = 1 << 0, /* --dim is for compile time, rather than a size to try */
    LOAD_ONE_ENTRY = 1 << 1,         /* without -e, `forward` or the only one, rather than all */
    LOAD_BESIDE_VJP =
        1 << 2, /* with --vjp, the entries stay, rather than give way to their gradients */
    LOAD_FOR_TRAINING = 1 << 3, /* for load_training_module */
} LoadFlags;

/* The model, with the entries that were asked for; or NULL. */
Module *load_module(const Options *options, unsigned flags, Error *error);
/* The same model afresh, with just this entry and no dimension fixed. Passes use a module up. */
Module *reload_entry(const Options *options, const char *entry, const char *stream, Error *error);

bool get_pass_options(const Options *options, const char *default_target, PassOptions *passes,
                      Error *error);

#endif
