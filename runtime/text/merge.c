/* Starts from a token for each byte, and keeps merging the pair of neighbours with the lowest rank,
 * the leftmost first. A heap of candidates keeps a long word from taking quadratic time. */
#include "runtime/text/vocabulary.h"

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

/* A byte without a token is dropped, as it was when the model was trained. */
static void spell_out(Word *word, Bytes bytes) {
    for (size_t i = 0; i < bytes.length; i++) {
        int32_t token = word->tokenizer->byte_tokens[(unsigned char)bytes.data[i]];
        int position = word->symbols.count;
        if (token == NO_TOKEN) continue;
        if (position) LAST(word->symbols).next = position;
        PUSH(&word->scratch, word->symbols, (Symbol){token, position - 1, NOWHERE});
    }
}

void merge_word(const Tokenizer *tokenizer, Bytes bytes, Arena *arena, Tokens *tokens) {
    const int32_t *whole = map_get(&tokenizer->whole_words, bytes.data, bytes.length);
    if (whole) {
        PUSH(arena, *tokens, *whole);
        return;
    }
    Word word = {.tokenizer = tokenizer};
    spell_out(&word, bytes);
    EACH (i, word.symbols)
        propose(&word, i);
    while (word.heap.count)
        apply(&word, heap_take(&word));
    EACH (i, word.symbols)
        if (word.symbols.items[i].token != NO_TOKEN)
            PUSH(arena, *tokens, word.symbols.items[i].token);
    arena_release(&word.scratch);
}
