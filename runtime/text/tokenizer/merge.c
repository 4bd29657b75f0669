/* Byte-pair encoding starts from a token for each character, and keeps merging the pair of
 * neighbours with the lowest rank, the leftmost first. A heap of candidates keeps a long word from
 * taking quadratic time. */
#include "runtime/text/tokenizer/vocabulary.h"

enum { NOWHERE = -1 };

typedef struct Symbol {
    int32_t token; /* NO_TOKEN once it is merged into the one before */
    int previous, next;
} Symbol;

typedef struct Candidate {
    Merge merge;
    int position;
    Pair pair; /* as it was: an earlier merge may take either half */
} Candidate;

typedef struct Word {
    const Tokenizer *tokenizer;
    Arena scratch;
    VECTOR(Symbol) symbols;
    VECTOR(Candidate) heap;
} Word;

static bool goes_before(const Candidate *left, const Candidate *right) {
    return left->merge.rank != right->merge.rank ? left->merge.rank < right->merge.rank
                                                 : left->position < right->position;
}

static void heap_add(Word *word, Candidate candidate) {
    int at = word->heap.count;
    PUSH(&word->scratch, word->heap, candidate);
    Candidate *heap = word->heap.items;
    for (; at && goes_before(&candidate, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = candidate;
}

static Candidate heap_take(Word *word) {
    Candidate *heap = word->heap.items;
    int count = --word->heap.count, at = 0;
    Candidate first = heap[0], last = heap[count];
    for (int child = 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && goes_before(&heap[child + 1], &heap[child])) child++;
        if (!goes_before(&heap[child], &last)) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static Pair pair_at(const Word *word, int position) {
    const Symbol *left = &word->symbols.items[position];
    return (Pair){left->token,
                  left->next == NOWHERE ? NO_TOKEN : word->symbols.items[left->next].token};
}

static void propose(Word *word, int position) {
    if (position == NOWHERE) return;
    Pair pair = pair_at(word, position);
    const Merge *merge = map_get(&word->tokenizer->merges, &pair, sizeof pair);
    if (merge) heap_add(word, (Candidate){*merge, position, pair});
}

static void apply(Word *word, Candidate candidate) {
    Pair pair = pair_at(word, candidate.position);
    if (pair.left != candidate.pair.left || pair.right != candidate.pair.right) return;
    Symbol *symbols = word->symbols.items;
    Symbol *left = &symbols[candidate.position], *right = &symbols[left->next];
    left->token = candidate.merge.token;
    left->next = right->next;
    right->token = NO_TOKEN;
    if (left->next != NOWHERE) symbols[left->next].previous = candidate.position;
    propose(word, left->previous);
    propose(word, candidate.position);
}

static void add_symbol(Word *word, int32_t token) {
    int position = word->symbols.count;
    if (position) LAST(word->symbols).next = position;
    PUSH(&word->scratch, word->symbols, (Symbol){token, position - 1, NOWHERE});
}

/* The character's name in the vocabulary, which may say where in a word it stands. */
static Bytes name_character(const Tokenizer *tokenizer, Bytes text, size_t at, Text *name) {
    size_t end = next_character(text, at);
    name->length = 0;
    if (at) append_bytes(name, tokenizer->prefix);
    append_bytes(name, part_of(text, at, end));
    if (end == text.length) append_bytes(name, tokenizer->suffix);
    return contents_of(name);
}

/* A character without a token becomes its bytes, or else the unknown token. If the file names
 * none, the character is dropped, as it was when the model was trained. */
static bool spell_out(Word *word, Bytes text) {
    const Tokenizer *tokenizer = word->tokenizer;
    Text buffer = {.arena = &word->scratch};
    bool owes_unknown = false;
    for (size_t at = 0; at < text.length; at = next_character(text, at)) {
        Bytes name = name_character(tokenizer, text, at, &buffer);
        int32_t token = token_named(tokenizer, name);
        if (token != NO_TOKEN) {
            if (owes_unknown) add_symbol(word, tokenizer->unknown);
            owes_unknown = false;
            add_symbol(word, token);
        } else if (has_byte_tokens(tokenizer, name)) {
            for (size_t i = 0; i < name.length; i++)
                add_symbol(word, tokenizer->byte_tokens[(unsigned char)name.data[i]]);
        } else if (!tokenizer->drops_unknown) {
            if (tokenizer->unknown == NO_TOKEN) return false;
            if (owes_unknown && !tokenizer->fuses_unknown) add_symbol(word, tokenizer->unknown);
            owes_unknown = true;
        }
    }
    if (owes_unknown) add_symbol(word, tokenizer->unknown);
    return true;
}

bool encode_bpe(const Tokenizer *tokenizer, Bytes text, Arena *arena, Tokens *tokens) {
    int32_t whole = tokenizer->takes_whole_words ? token_named(tokenizer, text) : NO_TOKEN;
    if (whole != NO_TOKEN) {
        PUSH(arena, *tokens, whole);
        return true;
    }
    Word word = {.tokenizer = tokenizer};
    bool ok = spell_out(&word, text);
    EACH (i, word.symbols)
        propose(&word, i);
    while (word.heap.count)
        apply(&word, heap_take(&word));
    EACH (i, word.symbols)
        if (word.symbols.items[i].token != NO_TOKEN)
            PUSH(arena, *tokens, word.symbols.items[i].token);
    arena_release(&word.scratch);
    return ok;
}
