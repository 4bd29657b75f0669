/* Interleaves the independent chains of arithmetic in a stretch of straight-line code.
 *
 *     i = sigmoid(a); f = sigmoid(b)     ->     clamp a; clamp b; reduce a; reduce b; ...
 *
 * A processor only looks so far ahead for work that is ready. When a recurrence's next step waits
 * for this one, a chain that starts late delays every step. So what has furthest to go goes first.
 */
#include "passes/lower/emitter.h"
#include "support/integer.h"

#include <stdlib.h>

typedef struct Ranked {
    LoopOp *op;
    int place;
    int height; /* the cycles from its start to the end of the stretch */
} Ranked;

static bool is_write(const LoopOp *op) {
    return op->kind == LOOP_STORE || op->kind == LOOP_ASSIGN;
}

static bool is_access(const LoopOp *op) {
    return is_write(op) || op->kind == LOOP_READ || (op->kind == LOOP_LOAD && !op->is_invariant);
}

/* What a kernel writes through one of its pointers, no other reaches. */
static bool must_follow(const LoopOp *later, const LoopOp *earlier) {
    EACH (i, later->operands)
        if (later->operands.items[i] == earlier) return true;
    return is_access(later) && is_access(earlier) && (is_write(later) || is_write(earlier)) &&
           base_of(later) == base_of(earlier);
}

static int by_height(const void *left_item, const void *right_item) {
    const Ranked *left = left_item, *right = right_item;
    return left->height != right->height ? right->height - left->height
                                         : left->place - right->place;
}

static void interleave_stretch(Arena *arena, LoopOp **ops, int count) {
    Ranked *ranked = NEW_ARRAY(arena, Ranked, count);
    for (int i = count - 1; i >= 0; i--) {
        ranked[i] = (Ranked){ops[i], i, 0};
        for (int later = i + 1; later < count; later++)
            if (must_follow(ops[later], ops[i]))
                ranked[i].height = (int)larger(ranked[i].height, ranked[later].height);
        ranked[i].height += latency_of(ops[i]);
    }
    qsort(ranked, (size_t)count, sizeof *ranked, by_height);
    for (int i = 0; i < count; i++)
        ops[i] = ranked[i].op;
}

void interleave_chains(LoopBuilder *builder, int first) {
    /* Longer chains have more values than the registers could hold at once. */
    enum { LONGEST_STRETCH = 256 };
    const LoopOps *block = builder->scope->block;
    int start = block->count;
    while (start > first &&
           (loop_is_pure(block->items[start - 1]) || is_access(block->items[start - 1]) ||
            block->items[start - 1]->kind == LOOP_LOAD))
        start--;
    if (block->count > start && block->count - start <= LONGEST_STRETCH)
        interleave_stretch(builder->arena, block->items + start, block->count - start);
}
