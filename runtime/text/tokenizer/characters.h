/* The classes of characters that a tokenizer.json names without giving a pattern. */
#ifndef SLUICE_RUNTIME_TEXT_TOKENIZER_CHARACTERS_H
#define SLUICE_RUNTIME_TEXT_TOKENIZER_CHARACTERS_H

#include "runtime/text/tokenizer/bytes.h"

#include <stdint.h>

/* The length of the text's longest beginning that is UTF-8. The other functions need all of it to
 * be. */
size_t valid_length(Bytes text);
int32_t character_at(Bytes text, size_t at);

typedef bool CharacterTest(int32_t code);
CharacterTest is_white_space, is_numeral, is_punctuation, is_word_character;
CharacterTest is_mark, is_nonspacing_mark;
/* As BERT defines them. */
CharacterTest is_ideograph, is_unprintable;

/* Where the spaces end that begin at `at`, and where those begin that end there. */
size_t skip_spaces(Bytes text, size_t at);
size_t skip_spaces_back(Bytes text, size_t at);

/* Where the word ends that begins at `start`, by the pattern of GPT-2. */
size_t end_of_word(Bytes text, size_t start);

#endif
