/* The regular expressions of a tokenizer.json. They are written for Oniguruma, and other libraries
 * read some of them differently, so Oniguruma matches them. It is loaded when it is first used,
 * since Debian has no static archive of it to link into executables. */
#ifndef SLUICE_RUNTIME_TEXT_TOKENIZER_PATTERN_H
#define SLUICE_RUNTIME_TEXT_TOKENIZER_PATTERN_H

#include "runtime/text/tokenizer/bytes.h"
#include "support/diagnostic.h"

#include <stdint.h>

/* A text's spans follow each other without a gap. Only a match may be empty. */
typedef struct TextSpan {
    uint32_t start, end;
    bool is_match;
} TextSpan;
typedef VECTOR(TextSpan) Spans;

/* Adds what lies between the last span and `end`, if anything does. */
static inline void add_gap(Arena *arena, Spans *spans, size_t end) {
    uint32_t start = spans->count ? LAST(*spans).end : 0;
    if (start < end) PUSH(arena, *spans, (TextSpan){start, (uint32_t)end, false});
}

static inline void add_match(Arena *arena, Spans *spans, size_t start, size_t end) {
    add_gap(arena, spans, start);
    PUSH(arena, *spans, (TextSpan){(uint32_t)start, (uint32_t)end, true});
}

typedef struct Pattern Pattern;

/* `path` is the file that has the expression. Returns NULL after an error. */
Pattern *pattern_compile(const char *expression, const char *path, Error *error);
/* Takes NULL too. */
void pattern_release(Pattern *pattern);

/* Adds the matches that `tokenizers` finds in valid UTF-8 to an empty list. */
bool pattern_find(const Pattern *pattern, Bytes text, Arena *arena, Spans *spans, Error *error);

#endif
