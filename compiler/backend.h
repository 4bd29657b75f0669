/* The back ends: the ways from the loop IR to machine code, and the interpreter. */
#ifndef SLUICE_COMPILER_BACKEND_H
#define SLUICE_COMPILER_BACKEND_H

#include "compiler/externals.h"
#include "ir/interface/interface.h"

/* The interpreter has a name and nothing else. */
typedef struct Backend {
    const char *name;
    bool (*is_available)(void); /* NULL if it always is */
    /* Code in this process, or NULL; one of its functions, or NULL; and its end. */
    void *(*open)(const LoopModule *loops, const Externals *externals, Error *error);
    void *(*find)(void *code, const char *symbol);
    void (*close)(void *code);
    /* Makes a position-independent object file in the folder, and gives its path or NULL. `weights`
     * are the packed ones to embed, or NULL. Afterwards only the module's interface is of use. */
    const char *(*compile)(LoopModule *loops, const void *weights, const char *folder,
                           Error *error);
} Backend;

extern const Backend c_backend, llvm_backend;

/* In order of preference; NULL past the end. */
const Backend *backend_at(int index);
bool backend_is_available(const Backend *backend);
/* Without a name, the first that is available; one that isn't says why when it is used. NULL after
 * an error. */
const Backend *backend_find(const char *name, Error *error);

#endif
