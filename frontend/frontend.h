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
 * differs from a real run in two ways. Extents that have to agree are assumed equal, and recorded.
 * And a loop's carries and the results of an `if` are never broadcast. */
typedef struct TrialRun {
    VECTOR(Equality) equalities;
    Map assigned;
    Map contents; /* by variable name, for each small, known tensor that is assigned once */
    /* After an error, an argument whose value was needed at compile time. */
    const char *deciding_argument;
} TrialRun;

/* The stream pass, for the language's `stream`: it fills in the streaming forms, by role. */
typedef bool StreamDeriver(const void *context, Module *module, Function *whole,
                           const Size *dimension, const Function **forms, Error *error);

/* Lets a model ask what its checkpoint holds. Zeroed, it stands for no checkpoint. */
typedef struct StoredWeights {
    /* Whether both tensors are stored, with different values. */
    bool (*differ)(const void *sources, const char *name, const char *other);
    const void *sources;
} StoredWeights;

/* In these options, a name that the model doesn't declare is an error. Of two values for one name,
 * the last counts. */
typedef struct FrontendOptions {
    Defines defines;          /* override constants */
    Defines fixed_dimensions; /* each of these dimensions becomes a constant size */
    /* A checkpoint's settings, which `defines` override. Module.settings tells which were taken. */
    Defines config;
    Names config_nulls;
    const char *config_path; /* NULL if there is no config */
    StoredWeights stored;
    /* `use` looks beside the importing file, then in these folders, then in `library_path`. */
    Names include_paths;
    const char *library_path; /* the folder that holds std/ */
    Names entries;            /* the entries to compile; all of them if this is empty */
    /* This dimension's lower bound becomes a requirement, and its upper bound becomes
     * Module.longest_push. */
    const char *streamed_dimension;
    /* Adds the entries `evaluate` and `sample` if the model has them, and last of all the function
     * `update` of compiler/training.h. Parameters that a `frozen` pattern matches become buffers.
     */
    bool is_training;
    Names frozen;
    bool prints;     /* Records `print`, which only the interpreter can run. */
    TrialRun *trial; /* or NULL */
    StreamDeriver *derive_stream;
    const void *stream_context;
} FrontendOptions;

/* Tells by the file's name, or for a pipe by its first bytes. */
bool is_onnx(const Source *model);

/* Both give one ROLE_WHOLE function for each entry, or NULL after an error. */
Module *frontend_load_slc(Arena *arena, const char *path, const FrontendOptions *options,
                          Error *error);
/* The source must last as long as the arena. */
Module *frontend_compile_slc(Arena *arena, const Source *source, const FrontendOptions *options,
                             Error *error);

/* Appends the `model_type`s of the configs that a model declares, without running it. */
bool frontend_model_types(const Source *source, Names *types, Error *error);

/* Writes a module that the ONNX importer's text gave as a model in the language, whose statements
 * keep the comments of the lines that they came from. Returns NULL if the language has no way to
 * say one of its operations. */
const char *frontend_write_slc(Module *module);

#endif
