/* Pieces of text, which may hold the byte 0 and aren't terminated. */
#ifndef SLUICE_RUNTIME_TEXT_TOKENIZER_BYTES_H
#define SLUICE_RUNTIME_TEXT_TOKENIZER_BYTES_H

#include "support/text.h"

#include <string.h>

typedef struct Bytes {
    const char *data;
    size_t length;
} Bytes;

static inline Bytes bytes_of(const char *string) {
    return (Bytes){string, strlen(string)};
}

static inline Bytes contents_of(const Text *text) {
    return (Bytes){text->length ? text->data : "", text->length};
}

static inline Bytes part_of(Bytes text, size_t start, size_t end) {
    return (Bytes){text.data + start, end - start};
}

static inline bool occurs_at(Bytes text, size_t at, Bytes part) {
    return part.length <= text.length - at && !memcmp(text.data + at, part.data, part.length);
}

static inline void append_bytes(Text *out, Bytes bytes) {
    text_append_bytes(out, bytes.data, bytes.length);
}

static inline bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

static inline size_t next_character(Bytes text, size_t at) {
    for (at++; at < text.length && continues_character(text.data[at]);)
        at++;
    return at;
}

static inline size_t previous_character(Bytes text, size_t at) {
    for (at--; at && continues_character(text.data[at]);)
        at--;
    return at;
}

#endif
