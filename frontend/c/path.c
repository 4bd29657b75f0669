/* Forks and merges the control-flow paths through a function. */
#include "frontend/c/translator.h"

static Value **copy_slots(Translator *t, Path path) {
    int count = t->frame->function->slot_count;
    c_spend_steps(t, count / SLOTS_IN_A_STEP);
    return arena_copy(t->arena, path.slots, (size_t)count * sizeof *path.slots);
}

Path c_fork(Translator *t, Path path, Value *condition) {
    if (!path.is_taken || value_is_number(condition, 0)) return (Path){0};
    return (Path){c_and(t->builder, path.is_taken, condition), copy_slots(t, path)};
}

/* To read a variable where it was never assigned is undefined, so there any value will do. */
Path c_merge(Translator *t, Value *condition, Path first, Path second) {
    if (!first.is_taken || !second.is_taken) return first.is_taken ? first : second;
    for (int i = 0; i < t->frame->function->slot_count; i++) {
        Value *left = first.slots[i], *right = second.slots[i];
        if (right && left != right)
            first.slots[i] = left ? c_select(t->builder, condition, left, right) : right;
    }
    return (Path){c_or(t->builder, first.is_taken, second.is_taken), first.slots};
}
