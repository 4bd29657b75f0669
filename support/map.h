/* A hash map from bytes to pointers, in an arena. A zeroed map is empty. It can't be iterated, so
 * no output depends on an address. */
#ifndef SLUICE_SUPPORT_MAP_H
#define SLUICE_SUPPORT_MAP_H

#include "support/arena.h"

#include <stdint.h>

typedef struct Map {
    struct MapEntry *entries;
    size_t count, capacity;
} Map;

/* NULL when the key is absent. Keys are copied. */
void *map_get(const Map *map, const void *key, size_t key_size);
void map_set(Arena *arena, Map *map, const void *key, size_t key_size, const void *value);

void *map_get_string(const Map *map, const char *key);
void map_set_string(Arena *arena, Map *map, const char *key, const void *value);
void *map_get_pointer(const Map *map, const void *key);
void map_set_pointer(Arena *arena, Map *map, const void *key, const void *value);

uint64_t hash_bytes(const void *data, size_t size);
/* The hash with one more word in it. */
uint64_t hash_mix(uint64_t hash, uint64_t word);

#endif
