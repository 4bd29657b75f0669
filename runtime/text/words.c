/* The splits that a tokenizer.json names without giving a pattern. They need only to know letters,
 * numbers and spaces apart, so the executables of most models do without Oniguruma. */
#include "runtime/text/vocabulary.h"

#include <string.h>
#include <utf8proc.h>

enum { NEXT_LINE = 0x85 };

static CharacterKind kind_of(utf8proc_int32_t code) {
    if ((code >= '\t' && code <= '\r') || code == NEXT_LINE) return CHARACTER_SPACE;
    switch (*utf8proc_category_string(code)) {
    case 'L': return CHARACTER_LETTER;
    case 'N': return CHARACTER_NUMBER;
    case 'Z': return CHARACTER_SPACE;
    default: return CHARACTER_OTHER;
    }
}

Character character_at(Bytes text, size_t at) {
    utf8proc_int32_t code;
    utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)text.data + at,
                                               (utf8proc_ssize_t)(text.length - at), &code);
    return length > 0 ? (Character){kind_of(code), (size_t)length} : (Character){0};
}

/* Where a run of characters of one kind ends. `last` gets the start of its last one. */
static size_t end_of_run(Bytes text, size_t at, CharacterKind kind, size_t *last) {
    while (at < text.length) {
        Character character = character_at(text, at);
        if (character.kind != kind) break;
        *last = at;
        at += character.length;
    }
    return at;
}

static size_t contraction_length(Bytes text, size_t at) {
    static const char *const ENDINGS[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (int i = 0; text.data[at] == '\'' && i < COUNT_OF(ENDINGS); i++) {
        size_t length = strlen(ENDINGS[i]);
        if (length <= text.length - at && !memcmp(text.data + at, ENDINGS[i], length))
            return length;
    }
    return 0;
}

/* A ByteLevel step stands for GPT-2's pattern:
 * 's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+ */
size_t end_of_word(Bytes text, size_t start) {
    size_t length = contraction_length(text, start), last = start;
    if (length) return start + length;
    size_t at = start + (text.data[start] == ' ' && start + 1 < text.length);
    CharacterKind kind = character_at(text, at).kind;
    size_t end = end_of_run(text, at, kind, &last);
    bool leaves_a_space = kind == CHARACTER_SPACE && end < text.length && last > start;
    return leaves_a_space ? last : end;
}

size_t end_of_digit(Bytes text, size_t start) {
    Character character = character_at(text, start);
    if (character.kind == CHARACTER_NUMBER) return start + character.length;
    for (; start < text.length; start += character.length) {
        character = character_at(text, start);
        if (character.kind == CHARACTER_NUMBER) break;
    }
    return start;
}

size_t end_of_digits(Bytes text, size_t start) {
    size_t last, end = end_of_run(text, start, CHARACTER_NUMBER, &last);
    return end > start ? end : end_of_digit(text, start);
}
