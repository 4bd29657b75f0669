/* The C functions that a model calls but doesn't hold, and the --link items that define them. */
#ifndef SLUICE_COMPILER_EXTERNALS_H
#define SLUICE_COMPILER_EXTERNALS_H

#include "compiler/options.h"
#include "ir/tensor/tensor.h"

/* An item is a .c, .o or .a file, a shared library, -lNAME or -LFOLDER. */
typedef struct Links {
    Strings items;
    Strings include_paths; /* for the items that are compiled */
    bool uses_blas;
} Links;

static inline Links links_of(const CompileOptions *options) {
    return (Links){options->linked, options->include_paths, options->uses_blas};
}

typedef struct LinkedFunction {
    const External *external;
    Span span; /* of its first call */
    void *address;
} LinkedFunction;

typedef struct Externals {
    VECTOR(LinkedFunction) functions;
    const char *library; /* one shared library that stands for all the items, or NULL */
    const char *folder;  /* where that was made, if it had to be */
    void *handle;
} Externals;

/* Finds each of the module's external functions: in the items, or else in libm and libc. Release
 * `externals` even after an error. */
bool externals_load(Externals *externals, const Module *module, Links links, Error *error);
void externals_release(Externals *externals, Arena *arena);

/* Keeps the job from writing over the files that the toolchain will read for it. */
void links_note_read(Links links, Arena *job);

/* Adds the items to a command that links. */
bool links_append(Strings *command, Links links, Error *error);
/* Adds the items to a command that archives, compiling any source into the folder. */
bool links_append_objects(Strings *command, Links links, const char *folder, Error *error);

/* external_call.c: how the interpreter calls external functions. The context is the Externals. */
bool externals_check_callable(const Externals *externals, Error *error);
bool externals_call(void *context, const External *external, const Scalar *arguments,
                    Scalar *result);

#endif
