/* The command line of a standalone executable. `sluice build` writes the `main` that calls it. */
#ifndef SLUICE_RUNTIME_RUN_EXECUTABLE_H
#define SLUICE_RUNTIME_RUN_EXECUTABLE_H

#include "runtime/run/compiled.h"
#include "runtime/text/lexicon.h"

typedef struct Executable {
    const Model *model;
    const ModelFunctions *functions;
    size_t appended_size;     /* of the weights at the end of its file, or 0 */
    Lexicon lexicon;          /* zeroed if none is built in */
    Strings defaulted_inputs; /* as in a Request */
} Executable;

/* Returns the exit status. */
int executable_main(const Executable *executable, int argc, char **argv);

#endif
