/* The functions of C's library that the IR can express. The others are external calls. */
#ifndef SLUICE_FRONTEND_C_LIBM_H
#define SLUICE_FRONTEND_C_LIBM_H

#include "frontend/c/arithmetic.h"

/* NULL unless the name, with or without `f` and `__builtin_`, and the arguments are of one of them.
 * The caller converts the result to the declared type. */
Value *c_call_library(Builder *builder, const char *name, const CValue *arguments, int count);

#endif
