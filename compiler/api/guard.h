/* The boundary of the library, where the compiler's errors become those of sluice.h. */
#ifndef SLUICE_COMPILER_API_GUARD_H
#define SLUICE_COMPILER_API_GUARD_H

#include "include/sluice.h"
#include "support/diagnostic.h"

typedef bool Work(void *context, Error *error);

/* Does the work and gives its error, if any. Running out of memory is such an error. The work
 * allocates in `arena`, or if that is NULL in an arena that lasts only as long as the work. */
sluice_error *guard(Arena *arena, Work *work, void *context);
/* The same for work that compiles or packs, whose results must not depend on the calling thread's
 * locale or floating-point environment. */
sluice_error *guard_compiler(Arena *arena, Work *work, void *context);

sluice_error *out_of_memory_error(void);

#endif
