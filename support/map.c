#include "support/map.h"

#include <stdbool.h>
#include <string.h>

typedef struct MapEntry {
    uint64_t hash;
    const void *key;
    size_t key_size;
    const void *value;
} MapEntry;

uint64_t hash_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 29);
}

uint64_t hash_bytes(const void *data, size_t size) {
    const unsigned char *bytes = data;
    uint64_t hash = size, word = 0;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_mix(hash, word);
    }
    for (word = 0; size; size--)
        word = word << 8 | bytes[size - 1];
    return hash_mix(hash, word);
}

/* Each step of the hash can be undone, so a key of one word or less is known by its hash and size.
 */
static bool is_short(size_t key_size) {
    return key_size <= sizeof(uint64_t);
}

/* The entry that holds the key, or the free one where it belongs. */
static MapEntry *find(const Map *map, uint64_t hash, const void *key, size_t key_size) {
    for (size_t slot = hash;; slot++) {
        MapEntry *entry = &map->entries[slot & (map->capacity - 1)];
        if (!entry->key) return entry;
        if (entry->hash == hash && entry->key_size == key_size &&
            (is_short(key_size) || memcmp(entry->key, key, key_size) == 0))
            return entry;
    }
}

static void grow(Arena *arena, Map *map) {
    Map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    grown.entries = NEW_ARRAY(arena, MapEntry, grown.capacity);
    for (size_t slot = 0; slot < map->capacity; slot++) {
        const MapEntry *entry = &map->entries[slot];
        if (entry->key) *find(&grown, entry->hash, entry->key, entry->key_size) = *entry;
    }
    *map = grown;
}

void *map_get(const Map *map, const void *key, size_t key_size) {
    if (!map->count) return NULL;
    return (void *)find(map, hash_bytes(key, key_size), key, key_size)->value;
}

void map_set(Arena *arena, Map *map, const void *key, size_t key_size, const void *value) {
    if (4 * map->count >= 3 * map->capacity) grow(arena, map);
    uint64_t hash = hash_bytes(key, key_size);
    MapEntry *entry = find(map, hash, key, key_size);
    if (!entry->key) {
        *entry = (MapEntry){hash, is_short(key_size) ? "" : arena_copy(arena, key, key_size),
                            key_size, NULL};
        map->count++;
    }
    entry->value = value;
}

void *map_get_string(const Map *map, const char *key) {
    return map_get(map, key, strlen(key));
}

void map_set_string(Arena *arena, Map *map, const char *key, const void *value) {
    map_set(arena, map, key, strlen(key), value);
}

void *map_get_pointer(const Map *map, const void *key) {
    return map_get(map, &key, sizeof key);
}

void map_set_pointer(Arena *arena, Map *map, const void *key, const void *value) {
    map_set(arena, map, &key, sizeof key, value);
}
