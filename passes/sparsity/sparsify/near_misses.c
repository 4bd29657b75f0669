/* Explains why the work behind a gate stays dense.
 *
 * Either a route was refused, which records its reason, or the gate never got a route because
 * something else reads the gated work where the gate is closed:
 *
 *     h = tanh(x @ W)
 *     y = where(chosen, h, 0)        the gate would let x @ W skip rows,
 *     penalty = sum(h * h)           but this reads all of them */
#include "passes/analysis/describe.h"
#include "passes/sparsity/sparsify/routing.h"

/* How many operations to look back from a gate for the product that it covers. The bound only
 * limits compile time. */
enum { DEEPEST_PRODUCT = 8 };

typedef struct NearMisses {
    Routing *routing;
    const Function *function;
    Map routed; /* the gates' values that have a route */
} NearMisses;

/* A user expects a gate that the model computes to skip work, but not a padding mask. */
static bool is_decision(const Routing *routing, const Gate *gate) {
    return origin_of(routing->masks.origins, gate->value) == ORIGIN_DECISION;
}

static bool multiplies_by_weight(const Routing *routing, const Op *op) {
    return op->kind == OP_CONTRACT && (is_weight(routing->weights, op_operand(op, 0)) ||
                                       is_weight(routing->weights, op_operand(op, 1)));
}

/* The product with a weight that the value comes from, if no gate lets that skip anything. */
static const Op *dense_product_behind(const Routing *routing, const Value *value, int depth) {
    const Op *op = value->op;
    if (!depth || !set_has(&routing->own_ops, op) || !has_domain(op) ||
        is_fixed(routing->weights, value))
        return NULL;
    if (op->kind == OP_CONTRACT)
        return multiplies_by_weight(routing, op) && !masks_of_op(&routing->masks, op).count ? op
                                                                                            : NULL;
    const Op *product = NULL;
    for (int i = 0; i < op->operands.count && !product; i++)
        product = dense_product_behind(routing, op_operand(op, i), depth - 1);
    return product;
}

/* Says what reads the value where the gate is closed. */
static const char *describe_other_use(const NearMisses *misses, const Value *value,
                                      const Gate *gate) {
    Routing *routing = misses->routing;
    Users users = users_of(&routing->uses, value);
    EACH (i, users) {
        const Op *user = users.items[i];
        if (!user)
            return routing->block == misses->function->body
                       ? "is also returned"
                       : "is also needed after this step or branch";
        if (!set_has(&routing->own_ops, user) || !has_domain(user) ||
            !masks_use_gate(
                idle_in_operand(&routing->masks, user, values_find(user->operands, value)), gate))
            return string_format(routing->arena, "is also read by %s",
                                 describe_op_and_place(routing->arena, user));
    }
    return "is also read";
}

/* Walks back from a gated operand to the first value that is needed where the gate is closed. */
static void blame_other_use(const NearMisses *misses, const Value *value, const Gate *gate,
                            int depth) {
    Routing *routing = misses->routing;
    const Op *product = dense_product_behind(routing, value, depth), *op = value->op;
    if (!product) return;
    if (!masks_use_gate(idle_of(&routing->masks, value), gate)) {
        module_remark(routing->module, "sparsify", misses->function, product->span,
                      "stays dense: where its gate is closed, its result %s",
                      describe_other_use(misses, value, gate));
        return;
    }
    EACH (i, op->operands)
        if (masks_use_gate(idle_in_operand(&routing->masks, op, i), gate))
            blame_other_use(misses, op_operand(op, i), gate, depth - 1);
}

/* Whether the mask closes whole rows of the value, rather than single elements. */
static bool closes_rows(const Value *value, const Mask *mask) {
    for (int axis = 0; axis < value_rank(value); axis++)
        if (!size_is(value_extent(value, axis), 1) && axes_find(&mask->iterators, axis) < 0)
            return true;
    return false;
}

static void remark_on_operand(const NearMisses *misses, const Op *op, int operand) {
    Routing *routing = misses->routing;
    MaskList masks = idle_in_operand(&routing->masks, op, operand);
    EACH (i, masks) {
        const Gate *gate = masks.items[i].gate;
        if (!set_has(&misses->routed, gate->value) && !gate->is_negated &&
            is_decision(routing, gate) && closes_rows(op_operand(op, operand), &masks.items[i]) &&
            !masks_use_gate(idle_of(&routing->masks, op_result(op)), gate))
            blame_other_use(misses, op_operand(op, operand), gate, DEEPEST_PRODUCT);
    }
}

/* Whether the route is a top k, or a comparison that decides which rows go through a layer. */
static bool is_expected_to_skip(const Routing *routing, const Route *route) {
    const Gate *gate = route->gate;
    if (share_of(gate).open) return true;
    return gate->value->type.element == ELEMENT_BOOL && is_decision(routing, gate) &&
           multiplies_by_weight(routing, route->product);
}

void remark_on_refusals(const Routing *routing, const Function *function) {
    EACH (i, routing->routes) {
        const Route *route = routing->routes.items[i];
        if (route->refusal && is_expected_to_skip(routing, route))
            module_remark(routing->module, "sparsify", function, route->product->span,
                          "stays dense: %s", route->refusal);
    }
}

void remark_on_unrouted_gates(Routing *routing, const Function *function) {
    NearMisses misses = {routing, .function = function};
    EACH (i, routing->routes)
        set_add(routing->arena, &misses.routed, routing->routes.items[i]->gate->value);
    EACH (i, routing->block->ops) {
        const Op *op = routing->block->ops.items[i];
        if (op->kind != OP_ELEMENTWISE && op->kind != OP_CONTRACT) continue;
        EACH (j, op->operands)
            remark_on_operand(&misses, op, j);
    }
}
