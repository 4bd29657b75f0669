/* Strings built in an arena. */
#ifndef SLUICE_SUPPORT_TEXT_H
#define SLUICE_SUPPORT_TEXT_H

#include "support/vector.h"

#include <stdarg.h>
#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))

/* Start one as `Text text = {.arena = arena};`. */
typedef struct Text {
    Arena *arena;
    char *data;
    size_t length, capacity;
} Text;

void text_append(Text *text, const char *string);
void text_append_bytes(Text *text, const void *bytes, size_t length);
void text_format(Text *text, const char *format, ...) PRINTF_LIKE(2);
void text_format_list(Text *text, const char *format, va_list arguments);
/* In double quotes, with octal escapes: both a C string literal and an IR one. */
void text_append_quoted(Text *text, const char *string);
/* The contents so far, terminated. */
const char *text_string(const Text *text);

const char *string_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
const char *string_copy(Arena *arena, const char *bytes, size_t length);
bool string_equal(const char *left, const char *right);
/* What follows the prefix, or NULL if the name doesn't start with it. */
const char *after_prefix(const char *name, const char *prefix);
bool string_ends_with(const char *string, const char *suffix);
/* The same kinds of question, for bytes that aren't terminated. */
bool bytes_start_with(const void *bytes, size_t size, const char *text);
bool bytes_contain(const void *bytes, size_t size, const char *text);

static inline bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

typedef VECTOR(const char *) Strings;

/* The first place of the string in the list, or -1. */
int strings_find(Strings strings, const char *string);
bool strings_contain(Strings strings, const char *string);

#endif
