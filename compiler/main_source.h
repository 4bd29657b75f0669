/* The C source of a standalone executable's `main`. */
#ifndef SLUICE_COMPILER_MAIN_SOURCE_H
#define SLUICE_COMPILER_MAIN_SOURCE_H

#include "compiler/artifact.h"

/* The source includes the generated header as `header_name`. */
void emit_main(Text *out, const Artifact *artifact, const char *header_name, bool uses_mpi);

#endif
