/* The dependence graph, which has a cycle for each carry. A value is active if it is reachable both
 * forwards from the arguments and backwards from the outputs. */
#include "passes/autodiff/activity.h"

#include "ir/tensor/uses.h"

typedef struct Dependence {
    Arena *arena;
    Map readers, sources; /* each maps a value to a list of values */
} Dependence;

static void add_to_list(Arena *arena, Map *lists, const Value *key, Value *item) {
    Values *list = map_get_pointer(lists, key);
    if (!list) {
        list = NEW(arena, Values);
        map_set_pointer(arena, lists, key, list);
    }
    PUSH(arena, *list, item);
}

static void connect(Dependence *graph, Value *from, Value *to) {
    if (!value_is_float(from) || !value_is_float(to)) return;
    add_to_list(graph->arena, &graph->readers, from, to);
    add_to_list(graph->arena, &graph->sources, to, from);
}

static void connect_pairs(Dependence *graph, Values from, Values to, int count) {
    for (int i = 0; i < count; i++)
        connect(graph, from.items[i], to.items[i]);
}

static bool is_locally_constant(const Op *op) {
    return op->kind == OP_STOP_GRADIENT ||
           (op->kind == OP_ELEMENTWISE &&
            scalar_is_stepped(op->attributes.scalar, op_result(op)->type.element));
}

static void connect_block(Dependence *graph, const Block *block);

static void connect_region(Dependence *graph, const Op *op, const Block *region) {
    connect_block(graph, region);
    connect_pairs(graph, region->results, op->results, region->results.count);
}

static void connect_op(Dependence *graph, const Op *op) {
    if (op->kind == OP_CUSTOM_GRADIENT) connect_region(graph, op, op->regions[0]);
    if (op->kind == OP_IF || op->kind == OP_ATTEMPT) {
        connect_region(graph, op, op->regions[0]);
        connect_region(graph, op, op->regions[1]);
    } else if (op->kind == OP_BIND) {
        connect_region(graph, op, op->regions[0]);
    } else if (op_has_plain_carries(op)) {
        const Block *body = op->regions[0];
        connect_region(graph, op, body);
        connect_pairs(graph, op->operands, body->arguments, op->operands.count);
        connect_pairs(graph, body->results, body->arguments, op->attributes.count);
        connect_pairs(graph, op->operands, op->results, op->attributes.count);
    } else if (!is_locally_constant(op)) {
        EACH (i, op->operands)
            EACH (j, op->results)
                connect(graph, op_operand(op, i), op->results.items[j]);
    }
}

static void connect_block(Dependence *graph, const Block *block) {
    EACH (i, block->ops)
        connect_op(graph, block->ops.items[i]);
}

/* The floats that are reachable from `starts`. Unless `within` is NULL, paths stay inside that
 * set. */
static Map reach(Arena *arena, const Map *arrows, Values starts, const Map *within) {
    Map reached = {0};
    Values pending = {0};
    values_append(arena, &pending, starts);
    while (pending.count) {
        const Value *value = pending.items[--pending.count];
        if (!value_is_float(value) || set_has(&reached, value) ||
            (within && !set_has(within, value)))
            continue;
        set_add(arena, &reached, value);
        const Values *next = map_get_pointer(arrows, value);
        if (next) values_append(arena, &pending, *next);
    }
    return reached;
}

Map active_values(Arena *arena, const Block *block, Values outputs) {
    Dependence graph = {.arena = arena};
    connect_block(&graph, block);
    Map varied = reach(arena, &graph.readers, block->arguments, NULL);
    return reach(arena, &graph.sources, outputs, &varied);
}
