/* From a model's source to a module of the tensor IR. */
#ifndef SLUICE_COMPILER_LOAD_H
#define SLUICE_COMPILER_LOAD_H

#include "compiler/options.h"
#include "ir/tensor/tensor.h"

typedef enum LoadFlags {
    /* The options' dimensions become constants. Without this flag they are only sizes to try. */
    LOAD_FIXING_DIMENSIONS = 1 << 0,
    /* If no entry is named, `forward` or the only entry is kept, rather than all of them. */
    LOAD_ONE_ENTRY = 1 << 1,
    /* Gradients are added beside their entries, rather than in their place. */
    LOAD_BESIDE_VJP = 1 << 2,
    /* This flag is for load_training_module. */
    LOAD_FOR_TRAINING = 1 << 3,
    /* The language's `print` is kept. If the module then has one, it is only fit to be interpreted
     * as it is. */
    LOAD_WITH_PRINTS = 1 << 4,
} LoadFlags;

/* Gives the model, with the entries that were asked for, or NULL. The module lives in the error's
 * arena. An ONNX model must have been through translate_if_onnx. */
Module *load_module(const CompileOptions *options, unsigned flags, Error *error);
/* Loads the same model afresh, with just this entry and no dimension fixed. Passes use a module up,
 * so each run of them needs its own. */
Module *reload_entry(const CompileOptions *options, const char *entry, const char *stream,
                     Error *error);

#endif
