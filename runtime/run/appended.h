/* Large weights follow an executable in its file, packed and ready to map. So no assembler or
 * linker copies them, and no relocation limits their size.
 *
 *     the program | zeros, to a page boundary | the weights | a mark */
#ifndef SLUICE_RUNTIME_RUN_APPENDED_H
#define SLUICE_RUNTIME_RUN_APPENDED_H

#include "runtime/files/tensor.h"

/* `file` has just been given the program. */
void append_weights(FILE *file, size_t program_size, const void *weights, size_t size);
/* Those of the running program, which the store keeps; or NULL. `program` is argv[0]. */
const void *find_appended_weights(TensorStore *store, const char *program, size_t size,
                                  Error *error);

#endif
