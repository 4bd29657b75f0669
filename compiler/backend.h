/* The back ends: the ways from the loop IR to machine code, and the interpreter. */
#ifndef SLUICE_COMPILER_BACKEND_H
#define SLUICE_COMPILER_BACKEND_H

#include "compiler/externals.h"
#include "ir/interface/interface.h"

/* The interpreter's row has a name and no functions. */
typedef struct Backend {
    const char *name;
    bool (*is_available)(void); /* NULL if the back end is always available */
    /* `open` loads the module's code into this process, from the cache if it can, or gives NULL.
     * `find` gives one of that code's functions, or NULL. `close` unloads the code. */
    void *(*open)(const LoopModule *loops, const Externals *externals, Error *error);
    void *(*find)(void *code, const char *symbol);
    void (*close)(void *code);
    /* Makes a position-independent object file in the folder, and gives its path or NULL. `weights`
     * are the packed ones to embed, or NULL. Afterwards only the module's interface is of use. */
    const char *(*compile)(LoopModule *loops, const void *weights, const char *folder,
                           Error *error);
} Backend;

extern const Backend c_backend, llvm_backend;

/* Writes the C back end's files in the folder, and gives the source's path or NULL. */
const char *write_c_sources(const LoopModule *loops, const void *weights, const char *folder,
                            Error *error);

/* Gives the back ends in order of preference, and NULL past the end. */
const Backend *backend_at(int index);
bool backend_is_available(const Backend *backend);
/* Without a name, this gives the first back end that is available. A named one that isn't available
 * says why when it is used. Gives NULL after an error. */
const Backend *backend_find(const char *name, Error *error);

#endif
