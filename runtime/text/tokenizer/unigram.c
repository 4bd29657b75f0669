/* Cuts a word into the tokens whose scores add up to the most, by Viterbi's algorithm. */
#include "runtime/text/tokenizer/vocabulary.h"

/* The best way to reach a position of the word, by its last token. */
typedef struct Path {
    double score;
    size_t start, next; /* `next` is set only along the best path through the whole word. */
    int32_t token;
    bool exists;
} Path;

static void offer(Path *paths, size_t start, size_t end, int32_t token, double score) {
    score += paths[start].score;
    if (!paths[end].exists || score > paths[end].score)
        paths[end] = (Path){score, start, .token = token, .exists = true};
}

/* A character that is no token of its own may be taken as the unknown one. */
static void extend_paths(const Tokenizer *tokenizer, Bytes word, size_t start, Path *paths) {
    size_t one_further = next_character(word, start);
    bool is_known = false;
    Search search = search_begin(&tokenizer->index);
    for (size_t at = start; at < word.length && search_advance(&search, word.data[at]); at++) {
        const IndexEntry *found = search_found(&search);
        if (!found) continue;
        offer(paths, start, at + 1, found->number, tokenizer->scores.items[found->number]);
        is_known |= at + 1 == one_further;
    }
    if (!is_known) offer(paths, start, one_further, tokenizer->unknown, tokenizer->unknown_score);
}

static bool encode_unknown(const Tokenizer *tokenizer, Bytes text, Arena *arena, Tokens *tokens) {
    int32_t token = token_named(tokenizer, text);
    if (token == NO_TOKEN && has_byte_tokens(tokenizer, text)) {
        for (size_t i = 0; i < text.length; i++)
            PUSH(arena, *tokens, tokenizer->byte_tokens[(unsigned char)text.data[i]]);
        return true;
    }
    PUSH(arena, *tokens, token == NO_TOKEN ? tokenizer->unknown : token);
    return LAST(*tokens) != NO_TOKEN;
}

/* A run of unknown tokens counts as one. */
static bool follow_path(const Tokenizer *tokenizer, Bytes word, const Path *paths, Arena *arena,
                        Tokens *tokens) {
    for (size_t at = 0, end; at < word.length; at = end) {
        end = paths[at].next;
        if (paths[end].token != tokenizer->unknown) {
            PUSH(arena, *tokens, paths[end].token);
            continue;
        }
        while (end < word.length && paths[paths[end].next].token == tokenizer->unknown)
            end = paths[end].next;
        if (!encode_unknown(tokenizer, part_of(word, at, end), arena, tokens)) return false;
    }
    return true;
}

bool encode_unigram(const Tokenizer *tokenizer, Bytes word, Arena *arena, Tokens *tokens) {
    Arena scratch = {0};
    Path *paths = NEW_ARRAY(&scratch, Path, word.length + 1);
    for (size_t at = 0; at < word.length; at = next_character(word, at))
        extend_paths(tokenizer, word, at, paths);
    for (size_t end = word.length; end; end = paths[end].start)
        paths[paths[end].start].next = end;
    bool ok = follow_path(tokenizer, word, paths, arena, tokens);
    arena_release(&scratch);
    return ok;
}
