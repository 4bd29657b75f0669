/* From a model's source to the tensor IR. */
#ifndef SLUICE_FRONTEND_FRONTEND_H
#define SLUICE_FRONTEND_FRONTEND_H

#include "ir/tensor/tensor.h"

/* NAME=VALUE, as on the command line. */
typedef struct Define {
    const char *name, *value;
} Define;
typedef VECTOR(Define) Defines;

typedef struct Equality {
    const Size *left, *right;
} Equality;

/* A trial run of text that was translated from a graph, to learn what the graph leaves unsaid. It
 * differs from a real run in two ways. Extents that have to agree are taken to, and noted. And a
 * loop's carries and the results of an `if` are never broadcast. */
typedef struct TrialRun {
    VECTOR(Equality) equalities;
    Map assigned;
    Map contents; /* of each small, known tensor that is assigned once, by its variable's name */
    const char *deciding_argument; /* after an error: one whose value would have been needed */
} TrialRun;

/* The stream pass, for the language's `stream`: it fills in the streaming forms, by role. */
typedef bool StreamDeriver(Module *module, Function *whole, const Size *dimension,
                           const Function **forms, Error *error);

/* Lets a model ask what its checkpoint holds. Zeroed, it stands for no checkpoint. */
typedef struct StoredWeights {
    /* Whether both tensors are stored, with different values. */
    bool (*differ)(const void *sources, const char *name, const char *other);
    const void *sources;
} StoredWeights;

/* A name that the model doesn't declare is an error. Of two for one name, the last counts. */
typedef struct FrontendOptions {
    Defines defines;          /* override constants */
    Defines fixed_dimensions; /* each of these dimensions becomes a constant size */
    /* A checkpoint's settings, which `defines` override. Module.settings tells which were taken. */
    Defines config;
    const char *config_path; /* NULL if there is no config */
    StoredWeights stored;
    /* `use` looks beside the importing file, then in these folders, then in `library_path`. */
    Names include_paths;
    const char *library_path; /* the folder that holds std/ */
    Names entries;            /* those to compile; all if there are none */
    /* This one's lower bound becomes a requirement, and its upper one Module.longest_push. */
    const char *streamed_dimension;
    /* Adds the entries `evaluate` and `sample` if the model has them, and last of all the function
     * `update` of driver/training.h. Parameters that a `frozen` pattern matches become buffers. */
    bool is_training;
    Names frozen;
    TrialRun *trial; /* or NULL */
    StreamDeriver *derive_stream;
} FrontendOptions;

/* Both give one ROLE_WHOLE function for each entry, or NULL after an error. */
Module *frontend_load_slc(Arena *arena, const char *path, const FrontendOptions *options,
                          Error *error);
/* The source must last as long as the arena. */
Module *frontend_compile_slc(Arena *arena, const Source *source, const FrontendOptions *options,
                             Error *error);

#endif
