/* Doubles as decimal text that reads back exactly, whatever the locale. */
#ifndef SLUICE_SUPPORT_REAL_H
#define SLUICE_SUPPORT_REAL_H

#include "support/text.h"

/* As in `0.1`, `-0.0`, `1.0e-7`, `inf` and `nan`. */
void text_append_real(Text *text, double value);
/* Reads those forms, and plain integers. False unless all `length` bytes make one number. */
bool real_parse(Arena *scratch, const char *bytes, size_t length, double *value);

#endif
