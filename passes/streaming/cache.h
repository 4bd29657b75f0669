/* The part of a stream's state that keeps every position of a sequence, such as attention's keys.
 */
#ifndef SLUICE_PASSES_STREAMING_CACHE_H
#define SLUICE_PASSES_STREAMING_CACHE_H

#include "ir/tensor/uses.h"
#include "passes/attention/score_tiler.h"

typedef struct Cache {
    Leaf leaf;
    int slot;        /* its first in the state */
    Element element; /* what it is held as */
    /* If floats are held as i8, a second slot has a scale for each vector along this axis. It is -1
     * otherwise. */
    int scaled_axis;
} Cache;

/* Only vectors of f32 that products read are held as `element`. Gates and positions stay exact. */
Cache cache_for(const Uses *uses, Leaf leaf, Element element, int slot);

static inline int cache_parts(const Cache *cache) {
    return cache->scaled_axis < 0 ? 1 : 2;
}

/* Writes a piece from position `start` on. Empty slots first get `room` positions of zeros. */
void cache_append(Builder *builder, const Cache *cache, Values state, Value *piece,
                  const Size *start, const Size *room);
/* Returns the positions of the tiler's tile, in the sequence's own type. */
Value *cache_read(Builder *builder, const Cache *cache, Values state, const ScoreTiler *tiler,
                  Tiling tiling);

#endif
