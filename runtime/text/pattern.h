/* The regular expressions of a tokenizer.json. They are written for Oniguruma, and other libraries
 * read some of them differently, so Oniguruma matches them. It is loaded when it is first used,
 * since Debian has no static archive of it to link into executables. */
#ifndef SLUICE_RUNTIME_TEXT_PATTERN_H
#define SLUICE_RUNTIME_TEXT_PATTERN_H

#include "runtime/text/vocabulary.h"

typedef struct Pattern Pattern;

/* `path` is the file that has the expression. Returns NULL after an error. */
Pattern *pattern_compile(const char *expression, const char *path, Error *error);
/* Takes NULL too. */
void pattern_release(Pattern *pattern);

/* Appends both ends of each match in valid UTF-8, in the order in which `tokenizers` finds them. */
bool pattern_find_cuts(const Pattern *pattern, Bytes text, Arena *arena, Cuts *cuts, Error *error);

#endif
