/* Finds the sums that gated regions can add into, and the families of regions that can share one
 * loop. */
#include "passes/sparsity/sparsify/routing.h"

#include <stdlib.h>
#include <string.h>

/* The addition that is the value's only reader, if there is one. */
static Value *only_sum(const Routing *routing, const Value *value) {
    const Users *readers = map_get_pointer(&routing->readers, value);
    const Op *op = readers->count == 1 ? readers->items[0] : NULL;
    return op && op->kind == OP_ELEMENTWISE && op->attributes.scalar == SCALAR_ADD ? op_result(op)
                                                                                   : NULL;
}

static Total *total_above(Routing *routing, Value *value) {
    Value *root = value;
    Total *total = NULL;
    while (!total && only_sum(routing, root)) {
        root = only_sum(routing, root);
        total = map_get_pointer(&routing->totals_by_sum, root);
    }
    if (!total) {
        total = NEW(routing->arena, Total);
        total->root = root;
    }
    for (Value *sum = value; sum && !set_has(&routing->totals_by_sum, sum);
         sum = only_sum(routing, sum))
        map_set_pointer(routing->arena, &routing->totals_by_sum, sum, total);
    return total;
}

static bool is_term(const Routing *routing, const Route *route, const Exit *exit) {
    const Node *node = exit->node;
    if (sums_over_group(member_of(routing, node->value), node->value->op)) return true;
    return route->group == WHOLE && scalar_to_double(node->value->type.element, exit->fill) == 0 &&
           only_sum(routing, node->value);
}

void find_totals(Routing *routing) {
    EACH (i, routing->regions) {
        GatedRegion *region = routing->regions.items[i];
        EACH (j, region->exits) {
            Exit *exit = &region->exits.items[j];
            if (is_term(routing, region->route, exit))
                exit->total = total_above(routing, exit->node->value);
        }
    }
}

static void append_word(Text *key, intptr_t word) {
    text_append_bytes(key, &word, sizeof word);
}

static void append_axes(Text *key, const Axes *axes) {
    append_word(key, axes->count);
    text_append_bytes(key, axes->items, (size_t)axes->count);
}

static void append_type(Text *key, const Type *type) {
    append_word(key, type->element);
    append_word(key, type->shape.rank);
    for (int axis = 0; axis < type->shape.rank; axis++)
        append_word(key, type->shape.extents[axis]->id);
}

static void append_op(Text *key, const Op *op) {
    const Attributes *a = &op->attributes;
    const intptr_t words[] = {op->kind,
                              a->scalar,
                              a->axis,
                              a->count,
                              a->step,
                              a->dilation,
                              (intptr_t)a->start,
                              (intptr_t)a->external,
                              (intptr_t)op->regions[0]};
    text_append_bytes(key, words, sizeof words);
    append_axes(key, &a->axes);
    append_axes(key, &a->left);
    append_axes(key, &a->right);
}

static void append_gate(Text *key, const Gate *gate) {
    append_type(key, &gate->value->type);
    for (int axis = 0; axis < value_rank(gate->value); axis++)
        append_word(key, gate->positions[axis] < 0 ? gate->positions[axis] : 0);
}

/* A key that is equal for two gated regions if they differ only in their inputs. */
static Text describe_region(Arena *arena, const GatedRegion *region) {
    Text key = {.arena = arena};
    Map numbers = {0};
    append_word(&key, region->level);
    append_word(&key, region->route->group == WHOLE ? 0 : (intptr_t)region);
    append_gate(&key, region->route->gate);
    EACH (i, region->nodes) {
        const Node *node = region->nodes.items[i];
        map_set_pointer(arena, &numbers, node, &region->nodes.items[i]);
        append_word(&key, node->kind);
        append_word(&key, node->kind == NODE_GATE ? node->open.integer : node->operands.count);
        append_type(&key, &node->value->type);
        text_append_bytes(&key, &node->gate_axes, sizeof node->gate_axes);
        if (node->kind == NODE_OPERATION) append_op(&key, node->value->op);
        EACH (j, node->operands)
            append_word(&key, (Node **)map_get_pointer(&numbers, node->operands.items[j]) -
                                  region->nodes.items);
    }
    EACH (i, region->exits) {
        const Exit *exit = &region->exits.items[i];
        append_word(&key, (Node **)map_get_pointer(&numbers, exit->node) - region->nodes.items);
        append_word(&key, exit->fill.integer);
        append_word(&key, (intptr_t)exit->total);
    }
    EACH (i, region->guards) {
        const Guard *guard = &region->guards.items[i];
        append_word(&key, (Node **)map_get_pointer(&numbers, guard->input) - region->nodes.items);
        append_word(&key, guard->use);
    }
    return key;
}

static int by_gate(const void *left_item, const void *right_item) {
    const Gate *left = (*(GatedRegion *const *)left_item)->route->gate,
               *right = (*(GatedRegion *const *)right_item)->route->gate;
    if (left->value != right->value) return left->value->id - right->value->id;
    for (int axis = 0; axis < MAX_RANK; axis++)
        if (left->positions[axis] != right->positions[axis])
            return left->positions[axis] < right->positions[axis] ? -1 : 1;
    return (int)(left->is_negated - right->is_negated);
}

void find_families(Routing *routing) {
    Map families = {0};
    EACH (i, routing->regions) {
        GatedRegion *region = routing->regions.items[i];
        Text key = describe_region(routing->arena, region);
        region->family = map_get(&families, key.data, key.length);
        if (!region->family) {
            region->family = NEW(routing->arena, GatedRegions);
            map_set(routing->arena, &families, key.data, key.length, region->family);
        }
        PUSH(routing->arena, *region->family, region);
    }
    EACH (i, routing->regions) {
        GatedRegions *family = routing->regions.items[i]->family;
        if (family->items[0] == routing->regions.items[i])
            qsort(family->items, (size_t)family->count, sizeof *family->items, by_gate);
    }
}
