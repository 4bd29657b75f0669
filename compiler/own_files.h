/* Recognises the files that `emit` and `build` write, from this release or an earlier one. Each is
 * a Recogniser of support/overwrite.h. */
#ifndef SLUICE_COMPILER_OWN_FILES_H
#define SLUICE_COMPILER_OWN_FILES_H

#include "support/overwrite.h"

/* A source or a header. */
Recogniser is_emitted_c;
/* LLVM IR or an object file. */
Recogniser is_emitted_code;
/* The weights beside a source. */
Recogniser is_emitted_weights;

#endif
