/* Byte-level BPE, as a Hugging Face tokenizer.json describes it.
 *
 *   tokenizer_file.c   reads the description, and refuses whatever it can't follow
 *   encode.c           text to words: added tokens, the normaliser, the splits
 *   words.c            the splits that a file only names
 *   pattern.c          the splits that it gives a regular expression for
 *   merge.c            a word to tokens
 *   decode.c           tokens to text */
#ifndef SLUICE_RUNTIME_TEXT_TOKENIZER_H
#define SLUICE_RUNTIME_TEXT_TOKENIZER_H

#include "support/diagnostic.h"
#include "support/vector.h"

#include <stdint.h>

typedef struct Tokenizer Tokenizer;
typedef VECTOR(int64_t) Tokens;

/* Lives in the arena. NULL after an error. */
const Tokenizer *tokenizer_parse(Arena *arena, const Source *json, Error *error);
/* Each byte is the token of that number. */
const Tokenizer *tokenizer_of_bytes(Arena *arena);

/* Appends the tokens of UTF-8 text, with any that the tokenizer puts around a sequence. */
bool tokenizer_encode(const Tokenizer *tokenizer, const Source *text, Tokens *tokens, Error *error);

/* A token may end inside a character, whose first bytes then wait here. Zero all but the first
 * field. */
typedef struct Decoder {
    const Tokenizer *tokenizer;
    unsigned char held[4];
    int held_count;
} Decoder;

/* Both append whole characters only, with U+FFFD for bytes that can't be part of one. A token that
 * the tokenizer lacks has no text: models pad their vocabularies. */
void decoder_push(Decoder *decoder, int64_t token, Text *out);
void decoder_flush(Decoder *decoder, Text *out);

#endif
