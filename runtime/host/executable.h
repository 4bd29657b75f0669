/* The command line of a standalone executable. `sluice build` writes the `main` that calls it. */
#ifndef SLUICE_RUNTIME_HOST_EXECUTABLE_H
#define SLUICE_RUNTIME_HOST_EXECUTABLE_H

#include "runtime/host/compiled.h"

/* Returns the exit status. */
int executable_main(const Model *model, const ModelFunctions *functions, int argc, char **argv);

#endif
