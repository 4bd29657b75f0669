/* Gathers the members of each route into gated regions.
 *
 * A region's exits are the members that something needs whole, and it holds all the masked work
 * that leads to them. If the path from one member to another leaves the route, as the path from a
 * result to its cotangent does, the second member goes in a region at a later level. That region
 * recomputes the earlier members, since saving one takes room for every row of every branch. Only
 * long products are saved. */
#include "passes/analysis/work.h"
#include "passes/sparsity/sparsify/routing.h"
#include "support/integer.h"

#include <string.h>

/* Multiply-adds that take as long as filling, scattering and gathering one element. */
enum { COST_OF_KEEPING = 16 };
/* This bounds a search, and only limits compile time. */
enum { DEEPEST_NORMALIZER = 8 };

static bool is_exit(const Routing *routing, const Value *value) {
    const Member *member = member_of(routing, value);
    return member && member->is_exit;
}

static bool is_view_of_gate(const Routing *routing, const Route *route, Node *node) {
    const Value *source = beneath_views(node->value);
    if (source != route->gate->value || source->type.element != ELEMENT_BOOL) return false;
    for (int axis = 0; axis < value_rank(source); axis++)
        if (route->gate->positions[axis] == POSITION_ANY) return false;
    Fills fills = fills_of(&routing->masks, node->value);
    node->open.integer = !route->gate->is_negated;
    EACH (i, fills)
        if (gate_axes_follow(&node->gate_axes, route, &fills.items[i].mask)) return true;
    return false;
}

static bool continues_member(const Member *member, const Route *route, const Node *node) {
    if (!member || member->route != route || sums_over_group(member, node->value->op)) return false;
    GateAxes gate_axes = gate_axes_of_result(&member->gate_axes, node->value->op);
    return !memcmp(&gate_axes, &node->gate_axes, sizeof gate_axes) &&
           (gate_axes_row_count(&gate_axes, route) || !route->rows.count);
}

static bool is_masked(const Routing *routing, const Route *route, const Node *node) {
    MaskList idle = idle_of(&routing->masks, node->value);
    EACH (i, idle)
        if (gate_axes_follow(&node->gate_axes, route, &idle.items[i])) return true;
    Fills fills = fills_of(&routing->masks, node->value);
    EACH (i, fills)
        if (gate_axes_follow(&node->gate_axes, route, &fills.items[i].mask))
            return outgrows_gate(node->value, &node->gate_axes, route);
    return false;
}

/* Whether the value is computed from the gate through tensors no larger than the gate, as the
 * gate's total is. */
static bool is_made_of_gate(const Routing *routing, const Value *gate, const Value *value,
                            int depth) {
    Sizes *sizes = &routing->module->sizes;
    if (value == gate) return true;
    if (!depth || !value->op || member_of(routing, value) ||
        !size_at_most(shape_count(sizes, &value->type.shape),
                      shape_count(sizes, &gate->type.shape)))
        return false;
    EACH (i, value->op->operands)
        if (is_made_of_gate(routing, gate, op_operand(value->op, i), depth - 1)) return true;
    return false;
}

/* Whether a value that leads to the members is better computed on the open positions than gathered.
 * A slice of one position stays an input, so that a family can tell that it steps along that axis.
 * So does a per-row number that is computed from the gate, so that a guard can test it. */
static bool is_better_computed(const Routing *routing, const Route *route, const Node *node) {
    const Op *op = node->value->op;
    if (!op || !has_domain(op) || node->value == route->gate->value ||
        is_exit(routing, node->value) || !gate_axes_suit(&node->gate_axes, route, op))
        return false;
    if (op->kind == OP_BROADCAST) return true;
    if (is_fixed(routing->weights, node->value)) return false;
    if (op->kind == OP_SLICE && size_is(value_extent(node->value, op->attributes.axis), 1))
        return false;
    if (op_info(op->kind)->is_view) return true;
    if (origin_of(routing->masks.origins, node->value) == ORIGIN_POSITIONS)
        return gate_axes_row_count(&node->gate_axes, route) > 0;
    if (!outgrows_gate(node->value, &node->gate_axes, route) && value_is_float(node->value) &&
        is_made_of_gate(routing, route->gate->value, node->value, DEEPEST_NORMALIZER))
        return false;
    return set_has(&routing->own_ops, op) && is_masked(routing, route, node);
}

static Node *node_for(Routing *routing, Route *route, Value *value, GateAxes gate_axes);

static void add_operands(Routing *routing, Route *route, Node *node, const GateAxes *domain) {
    const Op *op = node->value->op;
    node->kind = NODE_OPERATION;
    EACH (i, op->operands) {
        Axes iterators = operand_iterators(op, i);
        Node *operand =
            node_for(routing, route, op_operand(op, i), gate_axes_at(domain, &iterators));
        PUSH(routing->arena, node->operands, operand);
    }
}

static Node *new_node(Routing *routing, Value *value, GateAxes gate_axes) {
    Node *node = NEW(routing->arena, Node);
    *node = (Node){NODE_INPUT, value, gate_axes, .level = -1};
    return node;
}

static Node *node_for(Routing *routing, Route *route, Value *value, GateAxes gate_axes) {
    const struct {
        const void *route, *value;
        GateAxes gate_axes;
    } key = {route, value, gate_axes};
    Node *node = map_get(&routing->nodes, &key, sizeof key);
    if (node) return node;
    node = new_node(routing, value, gate_axes);
    map_set(routing->arena, &routing->nodes, &key, sizeof key, node);
    const Member *member = member_of(routing, value);
    if (is_view_of_gate(routing, route, node))
        node->kind = NODE_GATE;
    else if (continues_member(member, route, node))
        add_operands(routing, route, node, &member->gate_axes);
    else if (is_better_computed(routing, route, node))
        add_operands(routing, route, node, &gate_axes);
    return node;
}

/* The node that computes a member. Readers in the region share that node, unless they must wait for
 * the whole value. */
static Node *exit_node(Routing *routing, Value *value) {
    Node *node = map_get_pointer(&routing->nodes, value);
    if (node) return node;
    const Member *member = member_of(routing, value);
    node = new_node(routing, value, gate_axes_of_result(&member->gate_axes, value->op));
    if (continues_member(member, member->route, node))
        node = node_for(routing, member->route, value, node->gate_axes);
    else
        add_operands(routing, member->route, node, &member->gate_axes);
    map_set_pointer(routing->arena, &routing->nodes, value, node);
    return node;
}

static int level_of_value(Routing *routing, Value *value);

/* A node's level is never lower than its gate's. */
static int level_of_node(Routing *routing, Node *node, int gate_level) {
    if (node->level >= 0) return node->level;
    int64_t level = gate_level;
    if (node->kind == NODE_INPUT) level = larger(level, level_of_value(routing, node->value));
    EACH (i, node->operands)
        level = larger(level, level_of_node(routing, node->operands.items[i], gate_level));
    return node->level = (int)level;
}

/* Refuses a route whose gate depends on its own exits. In `f(x) > 0 and g(x) > 0`, each side is
 * idle outside the other, but one has to be computed first. */
static int level_of_exit(Routing *routing, Value *value) {
    Route *route = member_of(routing, value)->route;
    if (route->is_being_visited)
        route->refusal = "its gate and another gate depend on each other's results";
    if (route->refusal) return 0;
    route->is_being_visited = true;
    int gate_level = level_of_value(routing, route->gate->value);
    route->is_being_visited = false;
    return level_of_node(routing, exit_node(routing, value), gate_level);
}

static int level_of_value(Routing *routing, Value *value) {
    if (!set_has(&routing->own_ops, value->op)) return 0;
    const int64_t *known = map_get_pointer(&routing->levels, value->op);
    if (known) return (int)*known;
    int64_t level = 0;
    if (is_exit(routing, value)) {
        level = level_of_exit(routing, value) + 1;
    } else {
        Values inputs = op_inputs(routing->arena, value->op);
        EACH (i, inputs)
            level = larger(level, level_of_value(routing, inputs.items[i]));
    }
    map_set_pointer(routing->arena, &routing->levels, value->op,
                    arena_copy(routing->arena, &level, sizeof level));
    return (int)level;
}

/* Liveness, from the block's results. `pending` holds the values that were just found needed. */

static void add_reader(Routing *routing, Values *pending, Value *value, const Op *reader) {
    Users *readers = map_get_pointer(&routing->readers, value);
    if (!readers) {
        readers = NEW(routing->arena, Users);
        map_set_pointer(routing->arena, &routing->readers, value, readers);
        if (set_has(&routing->own_ops, value->op)) PUSH(routing->arena, *pending, value);
    }
    PUSH(routing->arena, *readers, reader);
}

static bool is_worth_keeping(const Routing *routing, const Route *route, const Node *node) {
    const Op *op = node->value->op;
    if (op->kind != OP_CONTRACT || !is_exit(routing, node->value) ||
        gate_axes_row_count(&node->gate_axes, route) > 1)
        return false;
    Shape summed = summed_shape(op);
    double length = size_typical(shape_count(&routing->module->sizes, &summed));
    return expected_share(route->gate) * length >= COST_OF_KEEPING;
}

static Node *later_node(Routing *routing, const Route *route, Node *node) {
    if (node->kind != NODE_OPERATION) return node;
    if (node->later) return node->later;
    Node *later = node->later = new_node(routing, node->value, node->gate_axes);
    later->later = later;
    if (is_worth_keeping(routing, route, node)) return later;
    later->kind = NODE_OPERATION;
    EACH (i, node->operands) {
        Node *operand = later_node(routing, route, node->operands.items[i]);
        PUSH(routing->arena, later->operands, operand);
    }
    return later;
}

static void mark_node(Routing *routing, const Route *route, Values *pending, Node *node) {
    if (node->is_live) return;
    node->is_live = true;
    if (node->kind == NODE_INPUT) add_reader(routing, pending, node->value, NULL);
    EACH (i, node->operands) {
        Node **operand = &node->operands.items[i];
        if (node->later != node && (*operand)->level < node->level)
            *operand = later_node(routing, route, *operand);
        mark_node(routing, route, pending, *operand);
    }
}

static void find_readers(Routing *routing) {
    Values pending = {0};
    EACH (i, routing->block->results)
        add_reader(routing, &pending, routing->block->results.items[i], NULL);
    while (pending.count) {
        Value *value = pending.items[--pending.count];
        if (is_exit(routing, value)) {
            const Route *route = member_of(routing, value)->route;
            add_reader(routing, &pending, route->gate->value, NULL);
            mark_node(routing, route, &pending, exit_node(routing, value));
            continue;
        }
        Values inputs = op_inputs(routing->arena, value->op);
        EACH (i, inputs)
            add_reader(routing, &pending, inputs.items[i], value->op);
    }
}

/* The constant for an exit's closed positions. A fill that something reads takes precedence over
 * one at positions that are idle anyway. */
static Scalar fill_of_exit(const Routing *routing, const Route *route, const Node *node) {
    Fills fills = fills_of(&routing->masks, node->value);
    Scalar fill = {0};
    EACH (i, fills) {
        if (!gate_axes_follow(&node->gate_axes, route, &fills.items[i].mask)) continue;
        fill = fills.items[i].scalar;
        if (!masks_include(idle_of(&routing->masks, node->value), &fills.items[i].mask)) break;
    }
    return fill;
}

static void add_exit(Routing *routing, Map *regions, Value *value) {
    Route *route = member_of(routing, value)->route;
    const intptr_t key[] = {(intptr_t)route, level_of_value(routing, value) - 1};
    GatedRegion *region = map_get(regions, key, sizeof key);
    if (!region) {
        region = NEW(routing->arena, GatedRegion);
        *region = (GatedRegion){route, .level = (int)key[1]};
        map_set(routing->arena, regions, key, sizeof key, region);
        PUSH(routing->arena, routing->regions, region);
    }
    Node *node = exit_node(routing, value);
    PUSH(routing->arena, region->exits, (Exit){node, fill_of_exit(routing, route, node), NULL});
    map_set_pointer(routing->arena, &routing->regions_by_exit, value, region);
}

static void list_nodes(Arena *arena, GatedRegion *region, Map *listed, Node *node) {
    if (set_has(listed, node)) return;
    set_add(arena, listed, node);
    EACH (i, node->operands)
        list_nodes(arena, region, listed, node->operands.items[i]);
    PUSH(arena, region->nodes, node);
}

static void find_regions(Routing *routing) {
    const Block *block = routing->block;
    EACH (i, block->ops)
        level_of_value(routing, op_result(block->ops.items[i]));
    find_readers(routing);
    Map regions = {0};
    EACH (i, block->ops) {
        Value *value = op_result(block->ops.items[i]);
        if (is_exit(routing, value) && set_has(&routing->readers, value))
            add_exit(routing, &regions, value);
    }
    EACH (i, routing->regions) {
        GatedRegion *region = routing->regions.items[i];
        Map listed = {0};
        EACH (j, region->exits)
            list_nodes(routing->arena, region, &listed, region->exits.items[j].node);
    }
}

void plan_gated_regions(Routing *routing) {
    const Routing blank = *routing;
    do {
        *routing = blank;
        find_members(routing);
        find_regions(routing);
    } while (review_gated_regions(routing));
    find_guards(routing);
    find_totals(routing);
    find_families(routing);
}
