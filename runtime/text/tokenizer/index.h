/* Finds the names that a text begins with. They are sorted, so each further byte narrows a range.
 */
#ifndef SLUICE_RUNTIME_TEXT_TOKENIZER_INDEX_H
#define SLUICE_RUNTIME_TEXT_TOKENIZER_INDEX_H

#include "runtime/text/tokenizer/bytes.h"

#include <stdint.h>

typedef struct IndexEntry {
    Bytes name;
    int32_t number; /* Of equal names, the one with the highest number is found. */
} IndexEntry;
typedef VECTOR(IndexEntry) Index;

/* Comes between the last entry and the first search. */
void index_sort(Index *index);

/* The entries from `low` up to `high` begin with the `depth` bytes so far. */
typedef struct Search {
    const IndexEntry *entries;
    int low, high;
    size_t depth;
} Search;

Search search_begin(const Index *index);
/* False once no name goes on that way. */
bool search_advance(Search *search, char byte);
/* The entry whose name is the bytes so far, or NULL. */
const IndexEntry *search_found(const Search *search);
/* The last entry that is found on the way through the text, or NULL. */
const IndexEntry *search_longest(Search search, Bytes text);

#endif
