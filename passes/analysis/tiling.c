#include "passes/analysis/tiling.h"

#include <string.h>

/* CHEAP_COST is a tuned break-even point between recomputing and storing, and DEEPEST_GENERATED
 * bounds a search to limit compile time. */
enum { CHEAP_COST = 2, DEEPEST_GENERATED = 6 };

static bool is_generated_within(const Value *value, int depth) {
    const Op *op = value->op;
    if (!op || !depth) return false;
    if (op->kind == OP_CONSTANT) return op_data_count(op) <= 1;
    bool is_cheap =
        op->kind == OP_ELEMENTWISE && scalar_info(op->attributes.scalar)->cost <= CHEAP_COST;
    if (!is_cheap && !op_info(op->kind)->is_view) return op->kind == OP_IOTA || op->kind == OP_SIZE;
    EACH (i, op->operands)
        if (!is_generated_within(op_operand(op, i), depth - 1)) return false;
    return true;
}

bool is_generated(const Value *value) {
    return is_generated_within(value, DEEPEST_GENERATED);
}

bool tiling_is_pairwise(Tiling tiling) {
    return tiling.axes[TILING_ROWS] >= 0 && tiling.axes[TILING_COLUMNS] >= 0;
}

static bool move_tiling(int (*move)(const Op *, int, int), const Op *op, int operand, Tiling from,
                        Tiling *to) {
    for (int i = 0; i < TILING_AXES; i++) {
        to->axes[i] = move(op, operand, from.axes[i]);
        if (to->axes[i] == AXIS_MIXED) return false;
    }
    return true;
}

bool tiling_of_domain(const Op *op, int operand, Tiling tiling, Tiling *domain) {
    return move_tiling(iterator_of_axis, op, operand, tiling, domain);
}

bool tiling_of_operand(const Op *op, int operand, Tiling domain, Tiling *tiling) {
    return move_tiling(operand_axis, op, operand, domain, tiling);
}

Tiling tiling_of_result(const Op *op, Tiling domain) {
    for (int i = 0; i < TILING_AXES; i++)
        if (domain.axes[i] >= value_rank(op_result(op))) domain.axes[i] = AXIS_ABSENT;
    return domain;
}

bool is_recomputed(const Value *value, Tiling tiling) {
    const Op *op = value->op;
    bool is_tiled = false;
    for (int i = 0; i < TILING_AXES; i++)
        is_tiled |= tiling.axes[i] >= 0;
    if (!op || !is_tiled ||
        !(tiling_is_pairwise(tiling) || op->kind == OP_BROADCAST || is_generated(value)))
        return false;
    EACH (i, op->operands)
        if (!tiling_of_operand(op, i, tiling, &(Tiling){0})) return false;
    return op->operands.count || op->kind == OP_IOTA;
}

bool reads_along_columns(const Op *op, Tiling operand, Tiling domain) {
    return op->kind == OP_CONTRACT && !tiling_is_pairwise(operand) &&
           operand.axes[TILING_COLUMNS] >= 0 &&
           domain.axes[TILING_COLUMNS] == value_rank(op_result(op)) - 1;
}

static void visit(Arena *arena, Leaves *leaves, Map *seen, const Op *op, int operand,
                  Tiling domain) {
    Leaf leaf = {.value = op_operand(op, operand)};
    tiling_of_operand(op, operand, domain, &leaf.tiling);
    leaf.wants_columns_last = reads_along_columns(op, leaf.tiling, domain);
    const int key[] = {leaf.value->id, leaf.wants_columns_last, leaf.tiling.axes[0],
                       leaf.tiling.axes[1], leaf.tiling.axes[2]};
    if (map_get(seen, key, sizeof key)) return;
    map_set(arena, seen, key, sizeof key, op);
    if (is_recomputed(leaf.value, leaf.tiling)) {
        EACH (i, leaf.value->op->operands)
            visit(arena, leaves, seen, leaf.value->op, i, leaf.tiling);
        return;
    }
    EACH (i, *leaves)
        if (leaves->items[i].value == leaf.value &&
            leaves->items[i].wants_columns_last == leaf.wants_columns_last &&
            !memcmp(&leaves->items[i].tiling, &leaf.tiling, sizeof leaf.tiling))
            return;

    PUSH(arena, *leaves, leaf);
}

bool add_leaves(Arena *arena, Leaves *leaves, const Op *op, int operand, Tiling domain) {
    if (!tiling_of_operand(op, operand, domain, &(Tiling){0})) return false;
    visit(arena, leaves, &(Map){0}, op, operand, domain);
    return true;
}
