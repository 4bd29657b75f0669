/* The functions of C's library that the IR can express. The others are external calls. */
#ifndef SLUICE_FRONTEND_C_LIBM_H
#define SLUICE_FRONTEND_C_LIBM_H

#include "frontend/c/arithmetic.h"

/* Translates a call of such a function, whose name may have the suffix `f` or the prefix
 * `__builtin_`. Returns NULL if the name or the arguments match none. The caller converts the
 * result to the declared type. */
Value *c_call_library(Builder *builder, const char *name, const CValue *arguments, int count);

#endif
