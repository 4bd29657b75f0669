/* What the tokenizer's files share. */
#ifndef SLUICE_RUNTIME_TEXT_VOCABULARY_H
#define SLUICE_RUNTIME_TEXT_VOCABULARY_H

#include "runtime/text/tokenizer.h"
#include "support/map.h"

enum { BYTE_COUNT = 256, NO_TOKEN = -1 };

typedef struct Bytes {
    const char *data;
    size_t length;
} Bytes;

typedef struct Pair {
    int32_t left, right;
} Pair;

typedef struct Merge {
    int32_t rank, token; /* the lowest rank goes first */
} Merge;

/* Found in the text as it stands, before any split. */
typedef struct AddedToken {
    Bytes content;
    int32_t token;
} AddedToken;
typedef VECTOR(AddedToken) AddedTokens;

/* The places at which a text is cut, in rising order. */
typedef VECTOR(size_t) Cuts;

/* Where the part of valid UTF-8 ends that begins at `start`. */
typedef size_t PartEnd(Bytes text, size_t start);
PartEnd end_of_word, end_of_digit, end_of_digits;

/* Cuts each word by a rule or by a pattern, if it has either. */
typedef struct Split {
    bool adds_space; /* first, in front of a word that has none */
    PartEnd *rule;
    const char *pattern;
} Split;

struct Tokenizer {
    const char *path; /* of its file, for messages */
    AddedTokens before_normalizing, after_normalizing;
    bool composes; /* normalises to NFC */
    VECTOR(Split) splits;

    int32_t byte_tokens[BYTE_COUNT];
    Map merges;      /* Pair to Merge */
    Map whole_words; /* bytes to an int32_t, for the words that skip the merges */
    Tokens leading, trailing;

    VECTOR(Bytes) spellings; /* by token */
};

typedef enum CharacterKind {
    CHARACTER_OTHER,
    CHARACTER_LETTER,
    CHARACTER_NUMBER,
    CHARACTER_SPACE
} CharacterKind;

typedef struct Character {
    CharacterKind kind;
    size_t length; /* in bytes; 0 if they aren't UTF-8 */
} Character;

Character character_at(Bytes text, size_t at);

/* The NFC form of valid UTF-8. */
Bytes compose(Arena *arena, Bytes text);

/* Appends the tokens of a word's bytes to a list in `arena`. */
void merge_word(const Tokenizer *tokenizer, Bytes bytes, Arena *arena, Tokens *tokens);

#endif
