/* Recognises the files that `emit` and `build` write, from this release or an earlier one. Each is
 * a Recogniser of support/overwrite.h. */
#ifndef SLUICE_COMPILER_OWN_FILES_H
#define SLUICE_COMPILER_OWN_FILES_H

#include "support/overwrite.h"

/* Recognises a C source or a header. */
Recogniser is_emitted_c;
/* Recognises LLVM IR or an object file. */
Recogniser is_emitted_code;
/* Recognises the file of weights beside a source. */
Recogniser is_emitted_weights;

#endif
