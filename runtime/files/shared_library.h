/* Loads a library of the system when it is first needed, so that programs start without it. */
#ifndef SLUICE_RUNTIME_FILES_SHARED_LIBRARY_H
#define SLUICE_RUNTIME_FILES_SHARED_LIBRARY_H

#include "support/diagnostic.h"

typedef struct SharedLibrary {
    const char *title, *file, *debian_package;
} SharedLibrary;

typedef struct SharedSymbol {
    const char *name;
    void *pointer; /* to the pointer that gets its address */
} SharedSymbol;

/* The library stays loaded. `reason` starts the error, as in "a.flac is a FLAC file". */
bool shared_library_load(SharedLibrary library, const SharedSymbol *symbols, int count,
                         const char *reason, Error *error);

#endif
