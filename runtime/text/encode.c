/* Each stage cuts its text into parts, and hands those that aren't tokens yet to the next:
 * added tokens, the normaliser, more added tokens, each split, and last the merges. */
#include "runtime/text/pattern.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

/* Keeps every count of symbols and tokens within an int. */
enum { LONGEST_TEXT = 1 << 27 };

typedef struct Encoding {
    const Tokenizer *tokenizer;
    Arena scratch;
    Pattern **patterns; /* of each split, or NULL */
    Cuts *cuts;         /* of the word that each split has in hand */
    Tokens *tokens;
    Error *error;
} Encoding;

static Bytes part_of(Bytes text, size_t start, size_t end) {
    return (Bytes){text.data + start, end - start};
}

Bytes compose(Arena *arena, Bytes text) {
    utf8proc_uint8_t *composed = NULL;
    utf8proc_ssize_t length =
        utf8proc_map((const utf8proc_uint8_t *)text.data, (utf8proc_ssize_t)text.length, &composed,
                     UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    if (length < 0) abort(); /* out of memory, which ends the process in an arena too */
    Bytes copy = {string_copy(arena, (const char *)composed, (size_t)length), (size_t)length};
    free(composed);
    return copy;
}

static Bytes with_leading_space(Arena *arena, Bytes word) {
    if (*word.data == ' ') return word;
    Text text = {.arena = arena};
    text_append(&text, " ");
    text_append_bytes(&text, word.data, word.length);
    return (Bytes){text.data, text.length};
}

static bool find_cuts(Encoding *encoding, Bytes word, int stage) {
    Cuts *cuts = &encoding->cuts[stage];
    cuts->count = 0;
    if (encoding->patterns[stage])
        return pattern_find_cuts(encoding->patterns[stage], word, &encoding->scratch, cuts,
                                 encoding->error);
    PartEnd *rule = encoding->tokenizer->splits.items[stage].rule;
    for (size_t at = 0; rule && at < word.length; at = LAST(*cuts))
        PUSH(&encoding->scratch, *cuts, rule(word, at));
    return true;
}

static bool split_word(Encoding *encoding, Bytes word, int stage) {
    const Tokenizer *tokenizer = encoding->tokenizer;
    if (!word.length) return true;
    if (stage == tokenizer->splits.count) {
        merge_word(tokenizer, word, encoding->error->arena, encoding->tokens);
        return true;
    }
    if (tokenizer->splits.items[stage].adds_space)
        word = with_leading_space(&encoding->scratch, word);
    if (!find_cuts(encoding, word, stage)) return false;
    size_t done = 0;
    EACH (i, encoding->cuts[stage]) {
        size_t cut = encoding->cuts[stage].items[i];
        if (!split_word(encoding, part_of(word, done, cut), stage + 1)) return false;
        done = cut;
    }
    return split_word(encoding, part_of(word, done, word.length), stage + 1);
}

/* The longest one that the text starts with, or NULL. */
static const AddedToken *find_added(AddedTokens added, Bytes text) {
    const AddedToken *longest = NULL;
    EACH (i, added) {
        Bytes content = added.items[i].content;
        if (*content.data == *text.data && content.length <= text.length &&
            !memcmp(content.data, text.data, content.length) &&
            (!longest || content.length > longest->content.length))
            longest = &added.items[i];
    }
    return longest;
}

typedef bool Stage(Encoding *encoding, Bytes text);

static bool take_added(Encoding *encoding, AddedTokens added, Bytes text, Stage *next) {
    size_t done = 0;
    for (size_t at = 0; at < text.length;) {
        const AddedToken *found = find_added(added, part_of(text, at, text.length));
        if (!found) {
            at++;
            continue;
        }
        if (!next(encoding, part_of(text, done, at))) return false;
        PUSH(encoding->error->arena, *encoding->tokens, found->token);
        done = at += found->content.length;
    }
    return next(encoding, part_of(text, done, text.length));
}

static bool split_text(Encoding *encoding, Bytes text) {
    return split_word(encoding, text, 0);
}

static bool normalize(Encoding *encoding, Bytes text) {
    if (encoding->tokenizer->composes) text = compose(&encoding->scratch, text);
    return take_added(encoding, encoding->tokenizer->after_normalizing, text, split_text);
}

static bool check_text(const Source *text, Error *error) {
    if (text->length > LONGEST_TEXT)
        return fail_as(error, FAULT_INPUT, "%s is longer than %d MiB", text->path,
                       LONGEST_TEXT >> 20);
    for (size_t at = 0; at < text->length;) {
        size_t length = character_at((Bytes){text->text, text->length}, at).length;
        if (!length)
            return fail_as(error, FAULT_INPUT, "%s is not UTF-8, from byte %zu on", text->path,
                           at + 1);
        at += length;
    }
    return true;
}

static void append_tokens(Arena *arena, Tokens *tokens, Tokens more) {
    EACH (i, more)
        PUSH(arena, *tokens, more.items[i]);
}

static bool prepare_splits(Encoding *encoding) {
    const Tokenizer *tokenizer = encoding->tokenizer;
    encoding->cuts = NEW_ARRAY(&encoding->scratch, Cuts, tokenizer->splits.count + 1);
    encoding->patterns = NEW_ARRAY(&encoding->scratch, Pattern *, tokenizer->splits.count + 1);
    EACH (i, tokenizer->splits) {
        const char *expression = tokenizer->splits.items[i].pattern;
        if (!expression) continue;
        encoding->patterns[i] = pattern_compile(expression, tokenizer->path, encoding->error);
        if (!encoding->patterns[i]) return false;
    }
    return true;
}

bool tokenizer_encode(const Tokenizer *tokenizer, const Source *text, Tokens *tokens,
                      Error *error) {
    if (!check_text(text, error)) return false;
    Encoding encoding = {tokenizer, .tokens = tokens, .error = error};
    append_tokens(error->arena, tokens, tokenizer->leading);
    bool ok = prepare_splits(&encoding) && take_added(&encoding, tokenizer->before_normalizing,
                                                      (Bytes){text->text, text->length}, normalize);
    append_tokens(error->arena, tokens, tokenizer->trailing);
    EACH (i, tokenizer->splits)
        pattern_release(encoding.patterns[i]);
    arena_release(&encoding.scratch);
    return ok;
}
