#include "support/text.h"

#include <stdio.h>
#include <string.h>

static void reserve(Text *text, size_t extra) {
    if (text->length + extra < text->capacity) return;
    text->capacity = 2 * (text->length + extra) + 32;
    char *grown = arena_allocate(text->arena, text->capacity);
    text->data = text->length ? memcpy(grown, text->data, text->length) : grown;
}

void text_append_bytes(Text *text, const void *bytes, size_t length) {
    reserve(text, length);
    if (length) memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_append(Text *text, const char *string) {
    text_append_bytes(text, string, strlen(string));
}

void text_format_list(Text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    reserve(text, 0);
    size_t room = text->capacity - text->length;
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): the caller started it */
    size_t length = (size_t)vsnprintf(text->data + text->length, room, format, arguments);
    if (length >= room) {
        reserve(text, length);
        vsnprintf(text->data + text->length, length + 1, format, again);
    }
    text->length += length;
    va_end(again);
}

void text_format(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_format_list(text, format, arguments);
    va_end(arguments);
}

void text_append_quoted(Text *text, const char *string) {
    text_append(text, "\"");
    for (const unsigned char *next = (const unsigned char *)string; *next; next++) {
        /* A question mark could start a trigraph. */
        if (*next < ' ' || *next > '~' || strchr("\"\\?", *next))
            text_format(text, "\\%03o", *next);
        else
            text_append_bytes(text, next, 1);
    }
    text_append(text, "\"");
}

const char *text_string(const Text *text) {
    return text->data ? text->data : "";
}

const char *string_format(Arena *arena, const char *format, ...) {
    Text text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&text, format, arguments);
    va_end(arguments);
    return text_string(&text);
}

const char *string_copy(Arena *arena, const char *bytes, size_t length) {
    char *copy = arena_allocate(arena, length + 1);
    return length ? memcpy(copy, bytes, length) : copy;
}

bool string_equal(const char *left, const char *right) {
    return left == right || (left && right && strcmp(left, right) == 0);
}

bool string_ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(string + length - suffix_length, suffix) == 0;
}

bool bytes_start_with(const void *bytes, size_t size, const char *text) {
    return size >= strlen(text) && !memcmp(bytes, text, strlen(text));
}

bool bytes_contain(const void *bytes, size_t size, const char *text) {
    const char *next = bytes, *end = next + size;
    for (; (next = memchr(next, *text, (size_t)(end - next))); next++)
        if (bytes_start_with(next, (size_t)(end - next), text)) return true;
    return false;
}

int strings_find(Strings strings, const char *string) {
    EACH (i, strings)
        if (string_equal(strings.items[i], string)) return i;
    return -1;
}

bool strings_contain(Strings strings, const char *string) {
    return strings_find(strings, string) >= 0;
}

const char *after_prefix(const char *name, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(name, prefix, length) == 0 ? name + length : NULL;
}
