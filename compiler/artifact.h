/* A model that is compiled for another process, and written to files. */
#ifndef SLUICE_COMPILER_ARTIFACT_H
#define SLUICE_COMPILER_ARTIFACT_H

#include "compiler/options.h"
#include "ir/interface/interface.h"
#include "runtime/text/generate.h"
#include "runtime/train/train.h"

/* What to write. A zeroed field stands for its default, and messages name a field by its flag. */
typedef struct ArtifactOptions {
    const char *output;
    /* These are for emit_artifact. */
    const char *to, *triple, *cpu, *depfile;
    bool inlines_weights;
    /* These are for build_artifact. */
    bool is_shared, is_static, is_trainer, uses_mpi;
} ArtifactOptions;

/* emit.c writes source or object code, with its header. build.c makes an executable, or a library
 * and its header. Each writes all its files or none, and may leave a sentence for the user in
 * `note`. */
bool emit_artifact(const CompileOptions *options, const ArtifactOptions *wanted, const char **note,
                   Error *error);
bool build_artifact(const CompileOptions *options, const ArtifactOptions *wanted, const char **note,
                    Error *error);

/* build_web.c does the work of build_artifact for the target wasm. */
bool build_for_web(const CompileOptions *options, const ArtifactOptions *wanted, const char **note,
                   Error *error);

/* The rest is what those share. */

typedef struct Artifact {
    const Model *model;
    LoopModule *loops;
    const void *weights;      /* packed; NULL unless the options gave weights to embed */
    bool appends_weights;     /* The caller packs them instead, to append to an executable. */
    Lexicon lexicon;          /* an executable's; zeroed if it has none */
    bool tokenizes;           /* It has a tokenizer, or may be given one with a prompt. */
    Strings defaulted_inputs; /* as in a Request */
    const char *note;         /* for the user, or NULL */
    Trainable trainable;      /* zeroed, unless the options ask for a trainer */
} Artifact;

typedef enum ArtifactKind { ARTIFACT_LIBRARY, ARTIFACT_EXECUTABLE, ARTIFACT_TRAINER } ArtifactKind;

/* Lowers the model, by default for the `portable` target. The weights are left in `store`. */
bool make_artifact(const CompileOptions *options, ArtifactKind kind, TensorStore *store,
                   Artifact *artifact, Error *error);

bool stage_bytes(Outputs *outputs, const char *path, const void *bytes, size_t size, Error *error);
/* The file of packed weights that a source includes. */
bool stage_weights(Outputs *outputs, const char *path, const Interface *interface,
                   const void *weights, Error *error);
bool stage_header(Outputs *outputs, const char *path, const Artifact *artifact, Error *error);

#endif
