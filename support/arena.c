#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier): for madvise */
#include "support/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* An arena that has come to hold a large chunk's worth goes on in those. */
enum { CHUNK_SIZE = 1 << 16, LARGE_CHUNK_SIZE = 16 << 20, EXIT_INTERNAL_FAULT = 3 };

typedef struct ArenaChunk {
    struct ArenaChunk *previous;
    max_align_t data[];
} ArenaChunk;

void ask_for_huge_pages(void *block, size_t size) {
#ifdef MADV_HUGEPAGE
    size_t gap = -(uintptr_t)block % HUGE_PAGE;
    if (size >= gap + HUGE_PAGE) madvise((char *)block + gap, size - gap, MADV_HUGEPAGE);
#else
    (void)block, (void)size;
#endif
}

static char *add_chunk(Arena *arena, size_t size) {
    ArenaChunk *chunk = calloc(1, sizeof(ArenaChunk) + size);
    if (!chunk) {
        fputs("sluice: out of memory\n", stderr);
        exit(EXIT_INTERNAL_FAULT);
    }
    ask_for_huge_pages(chunk, size);
    arena->total += size;
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    return (char *)chunk->data;
}

void *arena_allocate(Arena *arena, size_t size) {
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size > CHUNK_SIZE / 4) return add_chunk(arena, size);
    if (!arena->next || size > arena->left) {
        arena->left = arena->total < LARGE_CHUNK_SIZE ? CHUNK_SIZE : LARGE_CHUNK_SIZE;
        arena->next = add_chunk(arena, arena->left);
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
