/* Growable arrays in an arena. A zeroed vector is empty. */
#ifndef SLUICE_SUPPORT_VECTOR_H
#define SLUICE_SUPPORT_VECTOR_H

#include "support/arena.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        int count, capacity;                                                                       \
    }

/* The item is evaluated before the count grows, and must not itself push to the same vector. */
#define PUSH(arena, vector, ...)                                                                   \
    ((vector).items = vector_reserve(arena, (vector).items, (vector).count, &(vector).capacity,    \
                                     sizeof(*(vector).items)),                                     \
     (vector).items[(vector).count] = (__VA_ARGS__), (void)(vector).count++)

#define LAST(vector) ((vector).items[(vector).count - 1])
#define EACH(index, vector) for (int index = 0; index < (vector).count; index++)

/* Returns `items`, moved if need be, with room for one more than `count`. */
void *vector_reserve(Arena *arena, void *items, int count, int *capacity, size_t item_size);

#endif
