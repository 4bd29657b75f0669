/* How C writes types, numbers, comments and structures: what the header and the source share. */
#ifndef SLUICE_CODEGEN_C_SPELLING_H
#define SLUICE_CODEGEN_C_SPELLING_H

#include "ir/loop/loop.h"

enum { LINE_WIDTH = 100 };

/* Any type but a vector, as in `const float *`. */
const char *spell_type(Arena *arena, LoopType type);
/* `type name`, with no space after a star. */
const char *spell_declaration(Arena *arena, const char *type, const char *name);

/* The shortest decimal that reads back as this finite number, in any locale. */
const char *spell_real(Arena *arena, double value, Machine machine);
const char *spell_integer(Arena *arena, int64_t value);

/* Any text, changed just enough to stay on one line and inside a comment. */
const char *spell_comment(Arena *arena, const char *text);
/* `start(parameters)`, wrapped under its first parameter unless that takes more lines. Returns
 * the number of lines. */
int print_signature(Text *out, const char *start, const char *const *parameters, int count);
void print_record(Text *out, const Record *record);

#endif
