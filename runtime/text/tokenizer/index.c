#include "runtime/text/tokenizer/index.h"

#include <stdlib.h>

static int compare_entries(const void *first, const void *second) {
    const IndexEntry *left = first, *right = second;
    bool is_shorter = left->name.length < right->name.length;
    int order = memcmp(left->name.data, right->name.data, (is_shorter ? left : right)->name.length);
    if (order) return order;
    if (left->name.length == right->name.length) return right->number - left->number;
    return is_shorter ? -1 : 1;
}

void index_sort(Index *index) {
    if (index->count)
        qsort(index->items, (size_t)index->count, sizeof(IndexEntry), compare_entries);
}

Search search_begin(const Index *index) {
    return (Search){index->items, 0, index->count, 0};
}

/* The first entry in the range whose next byte is at least this one. */
static int first_with(const Search *search, int byte) {
    int low = search->low, high = search->high;
    while (low < high) {
        int middle = low + (high - low) / 2;
        Bytes name = search->entries[middle].name;
        if (name.length > search->depth && (unsigned char)name.data[search->depth] >= byte)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool search_advance(Search *search, char byte) {
    search->low = first_with(search, (unsigned char)byte);
    search->high = first_with(search, (unsigned char)byte + 1);
    search->depth++;
    return search->low < search->high;
}

const IndexEntry *search_found(const Search *search) {
    if (search->low == search->high) return NULL;
    const IndexEntry *first = &search->entries[search->low];
    return first->name.length == search->depth ? first : NULL;
}

const IndexEntry *search_longest(Search search, Bytes text) {
    const IndexEntry *longest = NULL;
    for (size_t at = 0; at < text.length && search_advance(&search, text.data[at]); at++)
        if (search_found(&search)) longest = search_found(&search);
    return longest;
}
