/* What the language's `print` shows. */
#ifndef SLUICE_COMPILER_PRINTS_H
#define SLUICE_COMPILER_PRINTS_H

#include "ir/interpret/interpret.h"

/* The first operation that is a print or holds one, or NULL. */
const Op *module_first_print(const Module *module);
/* The interpreter's Shower. It writes to standard error. */
void show_print(void *context, const Op *print, const Array *const *operands);

#endif
