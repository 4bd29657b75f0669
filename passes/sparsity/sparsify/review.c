/* Refuses the routes that wouldn't pay, or wouldn't be safe. */
#include "passes/analysis/work.h"
#include "passes/sparsity/sparsify/routing.h"

#include <math.h>

/* The multiply-adds that a region needs for each element that it gathers or scatters. A top-k gate
 * is mostly closed, and so pays at once. A gate that is an input is mostly open, and any other may
 * be either. */
enum { WORK_IF_SPARSE = 1, WORK_IF_DECIDED = 4, WORK_IF_GIVEN = 64 };
/* Weights that come as arguments are packed again after a gather. A group costs a few calls. Those
 * two costs are tuned break-even points, and LONG_DIMENSION is the extent that estimates assume for
 * a run-time dimension. */
enum { WEIGHT_MOVE_COST = 32, LEAST_GROUP_WORK = 4096, LONG_DIMENSION = 1 << 16 };

Share share_of(const Gate *gate) {
    const Value *value = gate->value;
    for (int axis = 0; axis < value_rank(value) && !gate->is_negated; axis++) {
        bool is_whole =
            gate->positions[axis] != POSITION_ANY && !size_is(value_extent(value, axis), 1);
        const Size *open = is_whole ? most_open(value, axis) : NULL;
        if (!open) continue;
        for (int other = 0; other < value_rank(value); other++)
            if (gate->positions[other] == POSITION_ANY)
                open = size_multiply(open, value_extent(value, other));
        return (Share){size_min(open, value_extent(value, axis)), value_extent(value, axis)};
    }
    return (Share){0};
}

double expected_share(const Gate *gate) {
    Share share = share_of(gate);
    if (!share.open) return 0.5;
    return size_estimate(share.open, LONG_DIMENSION) /
           fmax(size_estimate(share.all, LONG_DIMENSION), 1);
}

/* A route's costs, in multiply-adds and in elements moved, as if every gate were open. */
typedef struct Balance {
    double work, repeated_work, moved;
    bool masks_only_keys;
    Map products;
} Balance;

static double count_of(Module *module, Shape shape) {
    return size_typical(shape_count(&module->sizes, &shape));
}

static double group_count(const Route *route) {
    if (route->group == WHOLE) return 1;
    return size_typical(value_extent(route->gate->value, route->group));
}

static double moves_of(const Routing *routing, const Route *route, const Node *node) {
    double count = count_of(routing->module, node->value->type.shape);
    return gate_axes_find(&node->gate_axes, route->group) == WHOLE ? count * group_count(route)
                                                                   : count;
}

static void weigh_input(const Routing *routing, const Route *route, const Node *node,
                        Balance *balance) {
    const Shape *shape = &node->value->type.shape;
    if (!gate_axes_row_count(&node->gate_axes, route)) {
        balance->masks_only_keys |=
            gate_axes_find(&node->gate_axes, route->group) != WHOLE && !shape_is_static(shape);
        return;
    }
    bool is_like_weight =
        is_weight(routing->weights, node->value) ||
        (shape_is_static(shape) && routing->masks.origins->function->dimensions.count);
    balance->moved += moves_of(routing, route, node) * (is_like_weight ? WEIGHT_MOVE_COST : 1);
}

static void weigh_region(const Routing *routing, const GatedRegion *region, Balance *balance) {
    EACH (i, region->nodes) {
        const Node *node = region->nodes.items[i];
        const Op *op = node->value->op;
        if (node->kind == NODE_INPUT) weigh_input(routing, region->route, node, balance);
        if (node->kind != NODE_OPERATION || op->kind != OP_CONTRACT) continue;
        *(set_has(&balance->products, op) ? &balance->repeated_work : &balance->work) +=
            count_of(routing->module, op_result(op)->type.shape) *
            count_of(routing->module, summed_shape(op));
        set_add(routing->arena, &balance->products, op);
    }
    EACH (i, region->exits) {
        const Node *node = region->exits.items[i].node;
        if (gate_axes_row_count(&node->gate_axes, region->route) ||
            sums_over_group(member_of(routing, node->value), node->value->op))
            balance->moved += moves_of(routing, region->route, node);
    }
}

static bool pays(const Routing *routing, const Route *route, const Balance *balance) {
    const Gate *gate = route->gate;
    bool is_selection = share_of(&(Gate){.value = gate->value}).open || is_match(gate->value);
    if (expected_share(gate) * (balance->work + balance->repeated_work) >= balance->work)
        return false;
    if (route->group != WHOLE && !size_is_constant(value_extent(gate->value, route->group)) &&
        balance->work < LEAST_GROUP_WORK * group_count(route))
        return false;
    if (is_selection && !gate->is_negated) return balance->work > WORK_IF_SPARSE * balance->moved;
    if (!is_selection && origin_of(routing->masks.origins, gate->value) == ORIGIN_DECISION)
        return balance->work >= WORK_IF_DECIDED * balance->moved;
    return balance->work >= WORK_IF_GIVEN * balance->moved && balance->repeated_work == 0 &&
           !balance->masks_only_keys;
}

/* An idle position leaves its gated region as a zero. This checks that the zero can't become a NaN
 * on its way to the gate, since multiplying by a closed gate wouldn't remove a NaN. */
static bool stays_finite(const Routing *routing, const Route *route, const Value *value,
                         Map *seen) {
    if (set_has(seen, value) || !masks_use_gate(idle_of(&routing->masks, value), route->gate))
        return true;
    set_add(routing->arena, seen, value);
    Users users = users_of(&routing->uses, value);
    EACH (i, users) {
        const Value *next = op_result(users.items[i]);
        const Member *member = member_of(routing, next);
        if (member && member->route == route && member->is_exit) continue;
        if (!tolerates_zero(users.items[i], value) || !stays_finite(routing, route, next, seen))
            return false;
    }
    return true;
}

static bool has_only_zero_fills(const Routing *routing, const Value *value) {
    Fills fills = fills_of(&routing->masks, value);
    EACH (i, fills)
        if (fills.items[i].mask.gate->value != value &&
            scalar_to_double(value->type.element, fills.items[i].scalar) != 0)
            return false;
    return true;
}

/* Whether some closed positions of the node are idle, but have no known fill. */
static bool is_blanked(const Routing *routing, const Route *route, const Node *node) {
    MaskList idle = idle_of(&routing->masks, node->value), filled = {0};
    Fills fills = fills_of(&routing->masks, node->value);
    EACH (i, fills)
        PUSH(routing->arena, filled, fills.items[i].mask);
    EACH (i, idle)
        if (gate_axes_follow(&node->gate_axes, route, &idle.items[i]) &&
            !masks_include(filled, &idle.items[i]))
            return true;
    return false;
}

static bool is_safe(const Routing *routing, const GatedRegion *region) {
    Map seen = {0};
    EACH (i, region->exits) {
        const Node *node = region->exits.items[i].node;
        if (is_blanked(routing, region->route, node) &&
            !(has_only_zero_fills(routing, node->value) &&
              stays_finite(routing, region->route, node->value, &seen)))
            return false;
    }
    return true;
}

bool review_gated_regions(Routing *routing) {
    Map balances = {0};
    EACH (i, routing->routes)
        map_set_pointer(routing->arena, &balances, routing->routes.items[i],
                        NEW(routing->arena, Balance));
    EACH (i, routing->regions) {
        const GatedRegion *region = routing->regions.items[i];
        weigh_region(routing, region, map_get_pointer(&balances, region->route));
    }
    bool refuses = false;
    EACH (i, routing->regions) {
        Route *route = routing->regions.items[i]->route;
        if (!pays(routing, route, map_get_pointer(&balances, route)))
            route->refusal =
                "gathering the rows that its gate lets through would cost more than it saves";
        else if (!is_safe(routing, routing->regions.items[i]))
            route->refusal = "other arithmetic reads its result before the gate does, and could "
                             "turn a skipped row into a NaN";
        refuses |= route->refusal != NULL;
    }
    return refuses;
}
