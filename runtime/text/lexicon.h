/* The files that give a checkpoint's tokens their meaning. */
#ifndef SLUICE_RUNTIME_TEXT_LEXICON_H
#define SLUICE_RUNTIME_TEXT_LEXICON_H

#include "runtime/run/config.h"
#include "runtime/text/tokenizer.h"

/* An executable holds one as constants. */
typedef struct Lexicon {
    Source tokenizer; /* without a path if there is none; without text for plain bytes */
    Tokens ends;      /* the tokens that end a text */
    Config decoding; /* the path and settings of generation_config.json, or of what serves for it */
} Lexicon;

/* From --tokenizer, or a folder of weights, or else the built-in one. The model, which may be
 * NULL, says which token ends a text if a config doesn't. */
bool lexicon_find(const WeightSources *sources, const Model *model, Lexicon *lexicon, Error *error);
/* NULL after an error. */
const Tokenizer *lexicon_open(const Lexicon *lexicon, Error *error);

/* Turns text into tokens, if the sources have a tokenizer. */
bool input_file_tokenize(TensorFile *file, const WeightSources *sources, Error *error);

#endif
