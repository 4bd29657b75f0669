#include "ir/tensor/uses.h"

static void note_users(Arena *arena, Uses *uses, Values values, const Op *user) {
    EACH (i, values) {
        Users *users = map_get_pointer(&uses->users, values.items[i]);
        if (!users) {
            users = NEW(arena, Users);
            map_set_pointer(arena, &uses->users, values.items[i], users);
        }
        PUSH(arena, *users, user);
    }
}

static void note_block(Arena *arena, Uses *uses, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        note_users(arena, uses, op->operands, op);
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            note_block(arena, uses, op->regions[region]);
    }
    note_users(arena, uses, block->results, NULL);
}

Uses uses_find(Arena *arena, const Block *block) {
    Uses uses = {0};
    note_block(arena, &uses, block);
    return uses;
}

Users users_of(const Uses *uses, const Value *value) {
    const Users *users = map_get_pointer(&uses->users, value);
    return users ? *users : (Users){0};
}

bool set_has_any(const Map *set, Values values) {
    EACH (i, values)
        if (set_has(set, values.items[i])) return true;
    return false;
}

void set_add_all(Arena *arena, Map *set, Values values) {
    EACH (i, values)
        set_add(arena, set, values.items[i]);
}

static void mark_block(Arena *arena, Map *live, bool whole_scans, const Block *block);

static void mark_region(Arena *arena, Map *live, bool whole_scans, const Op *op,
                        const Block *region) {
    bool is_whole =
        op->kind == OP_THRESHOLD || op->kind == OP_CUSTOM_GRADIENT || op->kind == OP_GRAD;
    if (is_whole) set_add_all(arena, live, region->results);
    for (int i = 0; !is_whole && i < op->results.count; i++)
        if (set_has(live, op->results.items[i]) || (whole_scans && op->kind == OP_SCAN))
            set_add(arena, live, region->results.items[i % region->results.count]);
    if (op->kind == OP_WHILE) set_add(arena, live, region->arguments.items[0]);
    if (op->kind == OP_ATTEMPT) set_add(arena, live, LAST(region->results));
    for (bool changed = true; changed;) {
        mark_block(arena, live, whole_scans, region);
        changed = false;
        for (int i = 0; i < op->attributes.count; i++) {
            if (!set_has(live, region->arguments.items[i])) continue;
            changed |= !set_has(live, region->results.items[i]);
            set_add(arena, live, region->results.items[i]);
        }
    }
}

static void mark_block(Arena *arena, Map *live, bool whole_scans, const Block *block) {
    for (int i = block->ops.count - 1; i >= 0; i--) {
        const Op *op = block->ops.items[i];
        if (!set_has_any(live, op->results) && op_prints(op)) set_add(arena, live, op_result(op));
        if (!set_has_any(live, op->results)) continue;
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            mark_region(arena, live, whole_scans, op, op->regions[region]);
        bool by_part = op_has_plain_carries(op);
        EACH (j, op->operands)
            if (!by_part || set_has(live, op->regions[0]->arguments.items[j]) ||
                (j < op->attributes.count && set_has(live, op->results.items[j])))
                set_add(arena, live, op_operand(op, j));
    }
}

Map live_values(Arena *arena, const Block *block, bool whole_scans) {
    Map live = {0};
    set_add_all(arena, &live, block->results);
    mark_block(arena, &live, whole_scans, block);
    return live;
}
