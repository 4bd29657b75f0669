/* How a front end stops at its first error. All that it allocates is in an arena, so
 * nothing needs unwinding: it records the error and jumps to its entry point, which returns it. */
#ifndef SLUICE_FRONTEND_SLC_BAILOUT_H
#define SLUICE_FRONTEND_SLC_BAILOUT_H

#include "support/diagnostic.h"

#include <setjmp.h>

typedef struct Bailout {
    Error *error;
    jmp_buf target;
} Bailout;

_Noreturn void bail_out(Bailout *bailout, Span span, const char *format, ...) PRINTF_LIKE(3);

#endif
