/* Finds the closed rows that a gated region must compute after all.
 *
 * A normalised gate g / sum(g) is taken to be zero wherever g is, but in a row with no open gate it
 * is NaN. No skipped work made that NaN, and the model may be about to test for it. So a gated
 * region tests its inputs that have one number for each row, and opens the rows where that number
 * is such a NaN, or would turn a zero into one. */
#include "passes/sparsity/sparsify/routing.h"

/* The fill that a node has on its route's closed rows, if any. */
static const Fill *fill_on_route(const Routing *routing, const Route *route, const Node *node) {
    Fills fills = fills_of(&routing->masks, node->value);
    EACH (i, fills)
        if (gate_axes_follow(&node->gate_axes, route, &fills.items[i].mask)) return &fills.items[i];
    return NULL;
}

static bool may_hide_nan(const Routing *routing, const Route *route, const Node *node) {
    const Fill *fill = fill_on_route(routing, route, node);
    return fill && fill->may_be_nan &&
           !masks_include(idle_of(&routing->masks, node->value), &fill->mask);
}

static void add_guard(const Routing *routing, GatedRegion *region, const Node *node, ScalarOp use) {
    while (node->kind == NODE_OPERATION && op_info(node->value->op->kind)->is_view)
        node = node->operands.items[0];
    if (node->kind == NODE_INPUT && !is_fixed(routing->weights, node->value) &&
        !outgrows_gate(node->value, &node->gate_axes, region->route))
        PUSH(routing->arena, region->guards, (Guard){node, use});
}

static void guard_node(const Routing *routing, GatedRegion *region, const Node *node) {
    if (!may_hide_nan(routing, region->route, node)) return;
    if (node->kind == NODE_INPUT) add_guard(routing, region, node, SCALAR_ADD);
    const Op *op = node->value->op;
    if (node->kind == NODE_INPUT || op->kind != OP_ELEMENTWISE) return;
    ScalarOp scalar = op->attributes.scalar;
    EACH (i, node->operands)
        if ((scalar == SCALAR_MULTIPLY || (scalar == SCALAR_DIVIDE && i == 1)) &&
            !fill_on_route(routing, region->route, node->operands.items[i]))
            add_guard(routing, region, node->operands.items[i], scalar);
}

/* A gated region that reads its gate relies on every one of its rows being open. */
static bool reads_gate(const GatedRegion *region) {
    EACH (i, region->nodes)
        if (region->nodes.items[i]->kind == NODE_GATE) return true;
    return false;
}

void find_guards(Routing *routing) {
    EACH (i, routing->regions) {
        GatedRegion *region = routing->regions.items[i];
        if (reads_gate(region)) continue;
        EACH (j, region->nodes)
            guard_node(routing, region, region->nodes.items[j]);
    }
}
