/* What the tokenizer's files share. Every text here is valid UTF-8. */
#ifndef SLUICE_RUNTIME_TEXT_TOKENIZER_VOCABULARY_H
#define SLUICE_RUNTIME_TEXT_TOKENIZER_VOCABULARY_H

#include "runtime/text/tokenizer.h"
#include "runtime/text/tokenizer/index.h"
#include "runtime/text/tokenizer/step.h"
#include "support/map.h"

enum { BYTE_COUNT = 256, NO_TOKEN = -1 };

typedef struct Pair {
    int32_t left, right;
} Pair;

typedef struct Merge {
    int32_t rank, token; /* the lowest rank goes first */
} Merge;

/* Appends the tokens of a word, which isn't empty, to a list in `arena`. False if the word needs
 * the unknown token, and there is none. */
typedef bool WordModel(const Tokenizer *tokenizer, Bytes word, Arena *arena, Tokens *tokens);
WordModel encode_bpe, encode_unigram, encode_wordpiece;

/* Found in the text as it stands, before any split. */
typedef struct AddedToken {
    int32_t token;
    bool is_single_word;
    bool strips_left, strips_right; /* It takes the spaces on that side along. */
} AddedToken;

typedef enum DecodeKind {
    DECODE_STAND_INS,     /* turns the characters of byte-level BPE back into bytes */
    DECODE_UTF8,          /* joins bytes into characters */
    DECODE_BYTE_FALLBACK, /* the same, for tokens such as <0x0A> */
    DECODE_REPLACE,
    DECODE_METASPACE, /* replaces too, but by nothing in the first token */
    DECODE_STRIP,
    DECODE_STRIP_ONCE, /* from the start of the whole text */
    DECODE_SEPARATE,   /* puts a space between words */
} DecodeKind;

typedef struct DecodeStep {
    DecodeKind kind;
    Bytes sought, content; /* `content` takes the place of `sought` */
    size_t left, right;    /* how often it is stripped from each end, at most */
} DecodeStep;

struct Tokenizer {
    const char *path; /* of its file, for messages */
    VECTOR(AddedToken) added;
    Index before_normalizing, after_normalizing; /* to positions in `added` */
    VECTOR(Step) steps;
    int normalizer_count; /* The other steps are the pre-tokenizer's. */
    Tokens leading, trailing;

    WordModel *model;
    Map tokens;  /* a name to an int32_t */
    Index index; /* the same, for Unigram and WordPiece */
    int32_t unknown;
    int32_t byte_tokens[BYTE_COUNT]; /* all NO_TOKEN without byte fallback */
    Bytes prefix, suffix;            /* mark what doesn't begin a word, and what ends one */

    Map merges; /* BPE's: Pair to Merge */
    bool takes_whole_words, fuses_unknown, drops_unknown;
    VECTOR(double) scores; /* Unigram's, by token */
    double unknown_score;
    size_t longest_word; /* WordPiece's, in characters */

    VECTOR(Bytes) names; /* by token; without data where there is none */
    VECTOR(DecodeStep) decoding;
};

static inline int32_t token_named(const Tokenizer *tokenizer, Bytes name) {
    const int32_t *token = map_get(&tokenizer->tokens, name.data, name.length);
    return token ? *token : NO_TOKEN;
}

static inline bool has_byte_tokens(const Tokenizer *tokenizer, Bytes text) {
    for (size_t i = 0; i < text.length; i++)
        if (tokenizer->byte_tokens[(unsigned char)text.data[i]] == NO_TOKEN) return false;
    return true;
}

/* Runs the normaliser alone, on each of the texts in place. */
bool normalize_texts(const Tokenizer *tokenizer, Arena *arena, Bytes *texts, int count,
                     Error *error);

#endif
