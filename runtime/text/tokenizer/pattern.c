#include "runtime/text/tokenizer/pattern.h"

#include "runtime/files/shared_library.h"

#include <oniguruma.h>
#include <stdlib.h>
#include <string.h>

/* What is used of the library, under its names there. */
// clang-format off
#define SYMBOLS(X) \
    X(onig_initialize) X(onig_new) X(onig_free) X(onig_search) X(onig_region_new) \
    X(onig_region_free) X(onig_error_code_to_str) X(OnigEncodingUTF8) X(OnigSyntaxOniguruma)
// clang-format on

struct Pattern {
#define DECLARE(name) __typeof__(name) *(name);
    SYMBOLS(DECLARE)
#undef DECLARE
    OnigRegex regex;
    OnigRegion *match;
};

static bool load_library(Pattern *pattern, const char *path, Error *error) {
#define FIND(name) {#name, (void *)&pattern->name},
    const SharedSymbol symbols[] = {SYMBOLS(FIND)};
#undef FIND
    return shared_library_load((SharedLibrary){"Oniguruma", "libonig.so.5", "libonig5"}, symbols,
                               COUNT_OF(symbols),
                               string_format(error->arena, "%s has a pattern", path), error);
}

static const char *describe(const Pattern *pattern, int status, OnigErrorInfo *cause,
                            Arena *arena) {
    OnigUChar *text = arena_allocate(arena, ONIG_MAX_ERROR_MESSAGE_LEN);
    pattern->onig_error_code_to_str(text, status, cause);
    return (const char *)text;
}

/* In the Oniguruma that `tokenizers` has, the class `punct` includes symbols. Before 6.9.9 it
 * didn't, so it is spelled out. */
static const char *spell_out_punct(Arena *arena, const char *expression) {
    static const char *const CLASSES[][2] = {{"[:punct:]", "[\\p{P}\\p{S}]"},
                                             {"[:^punct:]", "[^\\p{P}\\p{S}]"}};
    for (int i = 0; i < COUNT_OF(CLASSES); i++)
        for (const char *found; (found = strstr(expression, CLASSES[i][0]));)
            expression = string_format(arena, "%.*s%s%s", (int)(found - expression), expression,
                                       CLASSES[i][1], found + strlen(CLASSES[i][0]));
    return expression;
}

Pattern *pattern_compile(const char *expression, const char *path, Error *error) {
    Pattern *pattern = NEW(error->arena, Pattern);
    if (!load_library(pattern, path, error)) return NULL;
    OnigEncoding encoding = pattern->OnigEncodingUTF8;
    const char *spelled = spell_out_punct(error->arena, expression);
    const OnigUChar *start = (const OnigUChar *)spelled;
    OnigErrorInfo cause = {0};
    pattern->onig_initialize(&encoding, 1);
    int status =
        pattern->onig_new(&pattern->regex, start, start + strlen(spelled), ONIG_OPTION_NONE,
                          encoding, pattern->OnigSyntaxOniguruma, &cause);
    if (status != ONIG_NORMAL) {
        fail_as(error, FAULT_INPUT, "%s has the pattern `%s`, which isn't valid: %s", path,
                expression, describe(pattern, status, &cause, error->arena));
        return NULL;
    }
    pattern->match = pattern->onig_region_new();
    if (!pattern->match) abort(); /* out of memory, which ends the process in an arena too */
    return pattern;
}

void pattern_release(Pattern *pattern) {
    if (!pattern) return;
    pattern->onig_region_free(pattern->match, true);
    pattern->onig_free(pattern->regex);
}

static bool is_inside_character(Bytes text, size_t at) {
    return at < text.length && continues_character(text.data[at]);
}

/* An empty match counts too, unless it is where the last match ended. The search then goes
 * on from the next character. */
bool pattern_find(const Pattern *pattern, Bytes text, Arena *arena, Spans *spans, Error *error) {
    const OnigUChar *first = (const OnigUChar *)text.data, *last = first + text.length;
    for (size_t from = 0; from <= text.length;) {
        int status = pattern->onig_search(pattern->regex, first, last, first + from, last,
                                          pattern->match, ONIG_OPTION_NONE);
        if (status == ONIG_MISMATCH) break;
        if (status < 0)
            return fail_as(error, FAULT_INPUT, "the tokenizer's pattern fails on this text: %s",
                           describe(pattern, status, &(OnigErrorInfo){0}, error->arena));
        size_t start = (size_t)pattern->match->beg[0], end = (size_t)pattern->match->end[0];
        if (spans->count && end <= LAST(*spans).end) {
            from = next_character(text, from);
            continue;
        }
        if (start < from || start > end || is_inside_character(text, start) ||
            is_inside_character(text, end))
            return fail_as(
                error, FAULT_INPUT,
                "the tokenizer's pattern has matches that overlap, or that cut a character");
        add_match(arena, spans, start, end);
        from = end;
    }
    return true;
}
