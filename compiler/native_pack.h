/* Packs an executable's weights with its own prepare function, which is many times faster than the
 * interpreter. */
#ifndef SLUICE_COMPILER_NATIVE_PACK_H
#define SLUICE_COMPILER_NATIVE_PACK_H

#include "compiler/artifact.h"

/* `object` is the compiled artifact, and `folder` a private one. Gives the interface's
 * `packed_size` bytes in `store`, or NULL. */
const void *pack_natively(Artifact *artifact, const CompileOptions *options, const char *object,
                          const char *folder, TensorStore *store, Error *error);

#endif
