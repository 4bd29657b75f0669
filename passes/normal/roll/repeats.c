/* Finds the stretches of a block in which the same work comes again and again. Views and constants
 * don't count, since a model may make them anywhere: `unbind` cuts all its slices at once. */
#include "passes/normal/roll/roll.h"

#include <stdlib.h>

bool is_work(const Op *op) {
    return op->kind != OP_CONCAT && !op_info(op->kind)->is_view &&
           (op->operands.count || op->regions[0]);
}

int place_of(const Search *search, const Value *value) {
    const int *place = value->op ? map_get_pointer(&search->places, value->op) : NULL;
    return place ? *place : -1;
}

/* A list that is rebuilt in each step, as by `out = cat([out, y])`, nests to the left. */
static Values list_pieces(Arena *arena, const Op *concat, Map *nested) {
    Values pending = VALUES(op_result(concat)), pieces = {0};
    while (pending.count) {
        Value *piece = pending.items[--pending.count];
        const Op *inner = value_defined_by(piece, OP_CONCAT);
        if (!inner || inner->attributes.axis != concat->attributes.axis) {
            PUSH(arena, pieces, piece);
            continue;
        }
        set_add(arena, nested, inner);
        for (int i = inner->operands.count - 1; i >= 0; i--)
            PUSH(arena, pending, op_operand(inner, i));
    }
    return pieces;
}

void list_work(Search *search, const Rewriter *copier, const Block *block) {
    Arena *arena = search->arena;
    EACH (i, block->ops) {
        const Op *op = rewritten(copier, op_result(block->ops.items[i]))->op;
        if (!op || !is_work(op) || set_has(&search->places, op)) continue;
        map_set_pointer(arena, &search->places, op,
                        arena_copy(arena, &search->work.count, sizeof(int)));
        PUSH(arena, search->work, op);
    }
    Map nested = {0};
    for (int i = block->ops.count - 1; i >= 0; i--) {
        const Op *op =
            value_defined_by(rewritten(copier, op_result(block->ops.items[i])), OP_CONCAT);
        if (op && !set_has(&nested, op))
            PUSH(arena, search->stacks, (Stack){op, list_pieces(arena, op, &nested)});
    }
}

/* Layers look alike but for their weights, so those are part of an operation's look. */
static uint64_t look_of(const Op *op) {
    const Attributes *attributes = &op->attributes;
    uint64_t look = hash_mix(hash_mix(op->kind, attributes->scalar), (uint64_t)attributes->axis);
    look = hash_mix(look, hash_bytes(attributes->axes.items, (size_t)attributes->axes.count));
    const Shape *shape = &op_result(op)->type.shape;
    for (int axis = 0; axis < shape->rank; axis++)
        look = hash_mix(look, (uint64_t)shape->extents[axis]->id);
    EACH (i, op->operands) {
        const Value *source = beneath_views(op_operand(op, i));
        if (value_defined_by(source, OP_PARAMETER)) look = hash_mix(look, (uint64_t)source->id);
    }
    return look;
}

/* The period that brings the same look soonest. Most bodies have work that they do only once. */
static int *find_periods(Arena *arena, const uint64_t *looks, int count) {
    int *periods = NEW_ARRAY(arena, int, count + 1);
    Map later = {0};
    for (int i = count - 1; i >= 0; i--) {
        const uint64_t *next = map_get(&later, &looks[i], sizeof *looks);
        periods[i] = next ? (int)(next - &looks[i]) : 0;
        map_set(arena, &later, &looks[i], sizeof *looks, &looks[i]);
    }
    return periods;
}

static int by_length(const void *left_repeat, const void *right_repeat) {
    const Repeat *left = left_repeat, *right = right_repeat;
    int longer = (right->end - right->first) - (left->end - left->first);
    if (longer) return longer;
    return left->first != right->first ? left->first - right->first : left->period - right->period;
}

Repeats find_repeats(const Search *search, int fewest_periods) {
    Arena *arena = search->arena;
    int count = search->work.count;
    uint64_t *looks = NEW_ARRAY(arena, uint64_t, count + 1);
    EACH (i, search->work)
        looks[i] = look_of(search->work.items[i]);
    int *periods = find_periods(arena, looks, count), *searched = NEW_ARRAY(arena, int, count + 1);
    Repeats repeats = {0};
    for (int i = 0; i < count; i++) {
        int period = periods[i], first = i, end = i;
        if (!period || i < searched[period]) continue;
        while (first && looks[first - 1] == looks[first - 1 + period])
            first--;
        while (end + period < count && looks[end] == looks[end + period])
            end++;
        searched[period] = end;
        if ((end + period - first) / period >= fewest_periods)
            PUSH(arena, repeats, (Repeat){first, end + period, period});
    }
    if (repeats.count) qsort(repeats.items, (size_t)repeats.count, sizeof(Repeat), by_length);
    return repeats;
}
