/* utf8proc tells characters apart, so the executables of most models do without Oniguruma. */
#include "runtime/text/tokenizer/characters.h"

#include <utf8proc.h>

enum { NEXT_LINE = 0x85, REPLACEMENT_CHARACTER = 0xfffd };

typedef struct CodeRange {
    int32_t first, last;
} CodeRange;

size_t valid_length(Bytes text) {
    size_t at = 0;
    for (utf8proc_int32_t code; at < text.length;) {
        utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)text.data + at,
                                                   (utf8proc_ssize_t)(text.length - at), &code);
        if (length <= 0) break;
        at += (size_t)length;
    }
    return at;
}

int32_t character_at(Bytes text, size_t at) {
    utf8proc_int32_t code;
    utf8proc_iterate((const utf8proc_uint8_t *)text.data + at, (utf8proc_ssize_t)(text.length - at),
                     &code);
    return code;
}

static bool is_among(int32_t code, const CodeRange *ranges, int count) {
    for (int i = 0; i < count; i++)
        if (ranges[i].first <= code && code <= ranges[i].last) return true;
    return false;
}

/* The first letter of the general category. */
static char class_of(int32_t code) {
    return *utf8proc_category_string(code);
}

static bool is_letter(int32_t code) {
    return class_of(code) == 'L';
}

bool is_numeral(int32_t code) {
    return class_of(code) == 'N';
}

bool is_mark(int32_t code) {
    return class_of(code) == 'M';
}

bool is_nonspacing_mark(int32_t code) {
    return utf8proc_category(code) == UTF8PROC_CATEGORY_MN;
}

bool is_white_space(int32_t code) {
    return (code >= '\t' && code <= '\r') || code == NEXT_LINE || class_of(code) == 'Z';
}

/* ASCII's symbols count too. */
bool is_punctuation(int32_t code) {
    return class_of(code) == 'P' || (code <= '~' && class_of(code) == 'S');
}

/* The `\w` of Unicode's regular expressions also has the two joiners, and letters in circles and
 * squares. */
bool is_word_character(int32_t code) {
    static const CodeRange OTHERS[] = {{0x200c, 0x200d},
                                       {0x24b6, 0x24e9},
                                       {0x1f130, 0x1f149},
                                       {0x1f150, 0x1f169},
                                       {0x1f170, 0x1f189}};
    utf8proc_category_t category = utf8proc_category(code);
    return is_letter(code) || is_mark(code) || category == UTF8PROC_CATEGORY_ND ||
           category == UTF8PROC_CATEGORY_NL || category == UTF8PROC_CATEGORY_PC ||
           is_among(code, OTHERS, COUNT_OF(OTHERS));
}

bool is_ideograph(int32_t code) {
    static const CodeRange BLOCKS[] = {{0x3400, 0x4dbf},   {0x4e00, 0x9fff},   {0xf900, 0xfaff},
                                       {0x20000, 0x2a6df}, {0x2a700, 0x2b81f}, {0x2b920, 0x2ceaf},
                                       {0x2f800, 0x2fa1f}};
    return is_among(code, BLOCKS, COUNT_OF(BLOCKS));
}

bool is_unprintable(int32_t code) {
    if (code == '\t' || code == '\n' || code == '\r') return false;
    return code == REPLACEMENT_CHARACTER ||
           (class_of(code) == 'C' && utf8proc_category(code) != UTF8PROC_CATEGORY_CN);
}

static size_t end_of_run(Bytes text, size_t at, CharacterTest *test) {
    while (at < text.length && test(character_at(text, at)))
        at = next_character(text, at);
    return at;
}

size_t skip_spaces(Bytes text, size_t at) {
    return end_of_run(text, at, is_white_space);
}

size_t skip_spaces_back(Bytes text, size_t at) {
    while (at && is_white_space(character_at(text, previous_character(text, at))))
        at = previous_character(text, at);
    return at;
}

static bool is_other(int32_t code) {
    return !is_letter(code) && !is_numeral(code) && !is_white_space(code);
}

static size_t contraction_length(Bytes text, size_t at) {
    static const char *const ENDINGS[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (int i = 0; text.data[at] == '\'' && i < COUNT_OF(ENDINGS); i++)
        if (occurs_at(text, at, bytes_of(ENDINGS[i]))) return strlen(ENDINGS[i]);
    return 0;
}

/* A ByteLevel step stands for GPT-2's pattern:
 * 's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+ */
size_t end_of_word(Bytes text, size_t start) {
    size_t length = contraction_length(text, start);
    if (length) return start + length;
    size_t at = start + (text.data[start] == ' ' && start + 1 < text.length);
    int32_t code = character_at(text, at);
    if (!is_white_space(code))
        return end_of_run(text, at,
                          is_letter(code)    ? is_letter
                          : is_numeral(code) ? is_numeral
                                             : is_other);
    size_t end = skip_spaces(text, at), last = previous_character(text, end);
    return end < text.length && last > start ? last : end;
}
