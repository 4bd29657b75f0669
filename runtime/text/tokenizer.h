/* A tokenizer, as a Hugging Face tokenizer.json describes it. The code is in tokenizer/:
 *
 *   read*.c      read the description, and refuse whatever they can't follow
 *   encode.c     text to words: added tokens, and the steps of step.h
 *   merge.c, unigram.c, wordpiece.c    a word to tokens
 *   decode.c     tokens to text */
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

/* Bytes wait here while later tokens may change their meaning, as when a token ends inside a
 * character. Zero all but the first field; the rest lives in the arena of the text. */
typedef struct Decoder {
    const Tokenizer *tokenizer;
    struct DecodeState *states;
} Decoder;

/* Both append whole characters only, with U+FFFD for bytes that can't be part of one. A token that
 * the tokenizer lacks has no text: models pad their vocabularies. */
void decoder_push(Decoder *decoder, int64_t token, Text *out);
void decoder_flush(Decoder *decoder, Text *out);
/* Appends the bytes that wait, if they are whole characters, and keeps them waiting. */
void decoder_peek(const Decoder *decoder, Text *out);

#endif
