/* A normaliser and a pre-tokenizer are both lists of steps, and each step rewrites a text or splits
 * it. Metaspace, for one, replaces the spaces, adds a prefix, and splits. */
#ifndef SLUICE_RUNTIME_TEXT_TOKENIZER_STEP_H
#define SLUICE_RUNTIME_TEXT_TOKENIZER_STEP_H

#include "runtime/text/tokenizer/characters.h"
#include "runtime/text/tokenizer/pattern.h"

typedef struct Stage Stage;

/* Appends the new form of a text to the stage's. */
typedef void Rewrite(Stage *stage, Bytes text);
Rewrite to_nfc, to_nfd, to_nfkc, to_nfkd, to_lowercase, to_stand_ins;
Rewrite strip_left, strip_right;
Rewrite replace_matches, space_out_matches;
Rewrite add_prefix, add_missing_prefix, apply_character_map;

/* What a split does with its matches. */
typedef enum Behavior {
    MATCHES_ISOLATED,
    MATCHES_REMOVED,
    MATCHES_CONTIGUOUS,
    MATCHES_MERGED_WITH_PREVIOUS,
    MATCHES_MERGED_WITH_NEXT,
} Behavior;

typedef struct Step {
    Rewrite *rewrite; /* NULL for a split */
    Bytes content;    /* the replacement, the prefix or the character map */
    Behavior behavior;
    bool is_for_start; /* It passes over all but the beginning of the whole text. */

    /* At most one of these four says what matches. */
    Bytes literal;
    const char *expression;
    CharacterTest *test;
    bool matches_words;
    bool inverts;
} Step;

/* A step at work. Its buffers serve for one piece of text after another. */
struct Stage {
    const Step *step;
    Pattern *pattern;
    Spans spans;
    Text text;
    size_t room; /* A rewrite may give up once its text is longer than this. */
};

/* Sets the stage's spans, if its step matches anything. */
bool find_spans(Stage *stage, Bytes text, Error *error);

/* Whether a Precompiled normaliser's map has the form that apply_character_map needs. */
bool is_character_map(Bytes map);

#endif
