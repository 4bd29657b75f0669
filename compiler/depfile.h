/* The list of files that an output was made from, as Make and Ninja read it. */
#ifndef SLUICE_COMPILER_DEPFILE_H
#define SLUICE_COMPILER_DEPFILE_H

#include "compiler/artifact.h"

/* `store` is the one that the artifact's weights were read into. */
bool stage_depfile(Outputs *outputs, const char *path, const char *target, const Artifact *artifact,
                   const TensorStore *store, Error *error);

#endif
