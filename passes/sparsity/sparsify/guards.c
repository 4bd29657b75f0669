/* Finds the closed rows that a section must compute after all.
 *
 * A normalised gate g / sum(g) is taken to be zero wherever g is, but in a row with no open gate it
 * is NaN. No skipped work made that NaN, and the model may be about to test for it. So a section
 * looks at the numbers that it has one of for each row, and opens the rows where one is such a NaN,
 * or would make one of a zero. */
#include "passes/sparsity/sparsify/routing.h"

/* The fill that a node has on its route's closed rows, if any. */
static const Fill *fill_on_route(const Routing *routing, const Route *route, const Node *node) {
    Fills fills = fills_of(&routing->masks, node->value);
    EACH (i, fills)
        if (roles_follow(&node->roles, route, &fills.items[i].mask)) return &fills.items[i];
    return NULL;
}

static bool may_hide_nan(const Routing *routing, const Route *route, const Node *node) {
    const Fill *fill = fill_on_route(routing, route, node);
    return fill && fill->may_be_nan &&
           !masks_include(idle_of(&routing->masks, node->value), &fill->mask);
}

static void add_guard(const Routing *routing, Section *section, const Node *node, ScalarOp use) {
    while (node->kind == NODE_OPERATION && op_info(node->value->op->kind)->is_view)
        node = node->operands.items[0];
    if (node->kind == NODE_INPUT && !is_fixed(routing->weights, node->value) &&
        !outgrows_gate(node->value, &node->roles, section->route))
        PUSH(routing->arena, section->guards, (Guard){node, use});
}

static void guard_node(const Routing *routing, Section *section, const Node *node) {
    if (!may_hide_nan(routing, section->route, node)) return;
    if (node->kind == NODE_INPUT) add_guard(routing, section, node, SCALAR_ADD);
    const Op *op = node->value->op;
    if (node->kind == NODE_INPUT || op->kind != OP_ELEMENTWISE) return;
    ScalarOp scalar = op->attributes.scalar;
    EACH (i, node->operands)
        if ((scalar == SCALAR_MULTIPLY || (scalar == SCALAR_DIVIDE && i == 1)) &&
            !fill_on_route(routing, section->route, node->operands.items[i]))
            add_guard(routing, section, node->operands.items[i], scalar);
}

/* A section that reads its gate relies on every one of its rows being open. */
static bool reads_gate(const Section *section) {
    EACH (i, section->nodes)
        if (section->nodes.items[i]->kind == NODE_GATE) return true;
    return false;
}

void find_guards(Routing *routing) {
    EACH (i, routing->sections) {
        Section *section = routing->sections.items[i];
        if (reads_gate(section)) continue;
        EACH (j, section->nodes)
            guard_node(routing, section, section->nodes.items[j]);
    }
}
