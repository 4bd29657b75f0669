#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier): for madvise */
#include "support/arena.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SMALLEST_CHUNK = 1 << 16, LARGEST_CHUNK = 16 << 20, EXIT_INTERNAL_FAULT = 3 };

typedef struct ArenaChunk {
    struct ArenaChunk *previous;
    size_t size;
    max_align_t data[];
} ArenaChunk;

/* It belongs to the thread, since scratch arenas are made far from whoever could handle a failure.
 */
static _Thread_local jmp_buf *rescue;

bool try_allocating(void (*work)(void *context), void *context) {
    jmp_buf own, *const outer = rescue;
    if (setjmp(own)) {
        rescue = outer;
        return false;
    }
    rescue = &own;
    work(context);
    rescue = outer;
    return true;
}

void run_out_of_memory(void) {
    if (rescue) longjmp(*rescue, 1);
    fputs("sluice: out of memory\n", stderr);
    exit(EXIT_INTERNAL_FAULT);
}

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
    if (!chunk) run_out_of_memory();
    ask_for_huge_pages(chunk, size);
    arena->total += size;
    chunk->size = size;
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    return (char *)chunk->data;
}

/* Chunks grow with the arena, so that there are few of them and little of the last is unused. */
static size_t next_chunk_size(const Arena *arena) {
    size_t size = SMALLEST_CHUNK;
    while (size < LARGEST_CHUNK && 2 * size < arena->total)
        size *= 2;
    return size;
}

void *arena_allocate(Arena *arena, size_t size) {
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (!arena->next || size > arena->left) {
        size_t chunk_size = next_chunk_size(arena);
        if (size > chunk_size / 4) return add_chunk(arena, size);
        arena->left = chunk_size;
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

bool arena_holds(const Arena *arena, const void *pointer) {
    for (const ArenaChunk *chunk = arena->chunks; chunk && pointer; chunk = chunk->previous)
        if ((uintptr_t)pointer - (uintptr_t)chunk->data < chunk->size) return true;
    return false;
}

size_t arena_used(const Arena *arena) {
    return arena->total - arena->left;
}

void arena_adopt(Arena *arena, Arena *other) {
    arena->total += other->total;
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
