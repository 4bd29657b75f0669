#include "support/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_SIZE = 1 << 16, EXIT_INTERNAL_FAULT = 3 };

typedef struct ArenaChunk {
    struct ArenaChunk *previous;
    max_align_t data[];
} ArenaChunk;

static char *add_chunk(Arena *arena, size_t size) {
    ArenaChunk *chunk = calloc(1, sizeof(ArenaChunk) + size);
    if (!chunk) {
        fputs("sluice: out of memory\n", stderr);
        exit(EXIT_INTERNAL_FAULT);
    }
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    return (char *)chunk->data;
}

void *arena_allocate(Arena *arena, size_t size) {
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size > CHUNK_SIZE / 4) return add_chunk(arena, size);
    if (!arena->next || size > arena->left) {
        arena->next = add_chunk(arena, CHUNK_SIZE);
        arena->left = CHUNK_SIZE;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_copy(Arena *arena, const void *data, size_t size) {
    void *copy = arena_allocate(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

void arena_adopt(Arena *arena, Arena *other) {
    while (other->chunks) {
        ArenaChunk *chunk = other->chunks;
        other->chunks = chunk->previous;
        chunk->previous = arena->chunks;
        arena->chunks = chunk;
    }
    *other = (Arena){0};
}

void arena_release(Arena *arena) {
    while (arena->chunks) {
        ArenaChunk *chunk = arena->chunks;
        arena->chunks = chunk->previous;
        free(chunk);
    }
    *arena = (Arena){0};
}
