/* Bump allocation: everything in an arena lives until the arena is released. */
#ifndef SLUICE_SUPPORT_ARENA_H
#define SLUICE_SUPPORT_ARENA_H

#include <stdbool.h>
#include <stddef.h>

/* A zeroed Arena is empty and ready. */
typedef struct Arena {
    struct ArenaChunk *chunks;
    char *next;
    size_t left, total;
    /* The files that the arena's job has read, which it must not write over (support/overwrite.h).
     */
    const struct FileRead *files_read;
} Arena;

/* Zeroed memory. The compiler's own structures are small, so a failure isn't returned, but goes to
 * run_out_of_memory. Tensor data, whose size the user decides, is allocated elsewhere and checked.
 */
void *arena_allocate(Arena *arena, size_t size);
void *arena_copy(Arena *arena, const void *data, size_t size);
/* Whether the pointer is to memory that releasing the arena would free. */
bool arena_holds(const Arena *arena, const void *pointer);
/* The bytes that it has handed out, or can no longer hand out. */
size_t arena_used(const Arena *arena);
/* Moves all of `other`'s memory into `arena`. */
void arena_adopt(Arena *arena, Arena *other);
void arena_release(Arena *arena);

/* Does the work, and returns false if it was abandoned for lack of memory. What the work had taken
 * is then lost, unless its caller can still reach it. Calls may be nested. */
bool try_allocating(void (*work)(void *context), void *context);
/* Abandons this thread's innermost try_allocating. Outside any, it ends the process. */
_Noreturn void run_out_of_memory(void);

#define NEW(arena, type) ((type *)arena_allocate(arena, sizeof(type)))
#define NEW_ARRAY(arena, type, count)                                                              \
    ((type *)arena_allocate(arena, sizeof(type) * (size_t)(count)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Large pages make a big block far quicker to touch, and spare the TLB when it is read across rows.
 */
enum { HUGE_PAGE = 2 << 20 };
void ask_for_huge_pages(void *block, size_t size);

#endif
