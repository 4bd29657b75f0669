/* Takes the longest token that a word begins with, and so on with the rest. */
#include "runtime/text/tokenizer/vocabulary.h"

static bool is_too_long(const Tokenizer *tokenizer, Bytes word) {
    size_t characters = 0;
    for (size_t at = 0; at < word.length; at = next_character(word, at))
        characters++;
    return characters > tokenizer->longest_word;
}

static bool take_pieces(const Tokenizer *tokenizer, Bytes word, Arena *arena, Tokens *tokens) {
    Search first = search_begin(&tokenizer->index), later = first;
    for (size_t i = 0; i < tokenizer->prefix.length; i++)
        search_advance(&later, tokenizer->prefix.data[i]);
    for (size_t at = 0; at < word.length;) {
        Search search = at ? later : first;
        const IndexEntry *piece = search_longest(search, part_of(word, at, word.length));
        if (!piece) return false;
        PUSH(arena, *tokens, piece->number);
        at += piece->name.length - search.depth;
    }
    return true;
}

/* If any part of a word has no token, the whole word is unknown. */
bool encode_wordpiece(const Tokenizer *tokenizer, Bytes word, Arena *arena, Tokens *tokens) {
    int count = tokens->count;
    if (!is_too_long(tokenizer, word) && take_pieces(tokenizer, word, arena, tokens)) return true;
    tokens->count = count;
    PUSH(arena, *tokens, tokenizer->unknown);
    return tokenizer->unknown != NO_TOKEN;
}
