/* Chooses the gates to follow, and the operations that go with each. */
#include "passes/analysis/work.h"
#include "passes/sparsity/sparsify/routing.h"

#include <string.h>

static GateAxes whole_gate_axes(void) {
    GateAxes gate_axes;
    memset(gate_axes.of, WHOLE, sizeof gate_axes.of);
    return gate_axes;
}

GateAxes gate_axes_at(const GateAxes *domain, const Axes *iterators) {
    GateAxes gate_axes = whole_gate_axes();
    EACH (axis, *iterators)
        if (iterators->items[axis] != NO_ITERATOR)
            gate_axes.of[axis] = domain->of[iterators->items[axis]];
    return gate_axes;
}

GateAxes gate_axes_of_result(const GateAxes *domain, const Op *op) {
    Axes iterators = axes_range(0, value_rank(op_result(op)));
    return gate_axes_at(domain, &iterators);
}

static int count_gate_axis(const GateAxes *gate_axes, int gate_axis) {
    int count = 0;
    for (int iterator = 0; iterator < MOST_ITERATORS; iterator++)
        count += gate_axes->of[iterator] == gate_axis;
    return count;
}

int gate_axes_find(const GateAxes *gate_axes, int gate_axis) {
    for (int iterator = 0; iterator < MOST_ITERATORS && gate_axis != WHOLE; iterator++)
        if (gate_axes->of[iterator] == gate_axis) return iterator;
    return WHOLE;
}

int gate_axes_row_count(const GateAxes *gate_axes, const Route *route) {
    return route->rows.count ? count_gate_axis(gate_axes, route->rows.items[0]) : 0;
}

bool gate_axes_follow(const GateAxes *gate_axes, const Route *route, const Mask *mask) {
    if (mask->gate != route->gate) return false;
    EACH (axis, mask->iterators)
        if (mask->iterators.items[axis] != NO_ITERATOR &&
            gate_axes->of[mask->iterators.items[axis]] != axis)
            return false;
    return true;
}

/* A route's row axes are merged into one, so a tensor must have all of them or none, and can only
 * repeat a single one. */
static bool keeps_rows_together(const GateAxes *gate_axes, const Route *route) {
    int count = gate_axes_row_count(gate_axes, route);
    EACH (i, route->rows)
        if (count_gate_axis(gate_axes, route->rows.items[i]) != count) return false;
    return (count <= 1 || route->rows.count == 1) &&
           (route->group == WHOLE || count_gate_axis(gate_axes, route->group) <= 1);
}

bool gate_axes_suit(const GateAxes *gate_axes, const Route *route, const Op *op) {
    for (int iterator = 0; iterator < value_rank(op_result(op)); iterator++)
        if (gate_axes->of[iterator] != WHOLE && !domain_is_separable(op, iterator)) return false;
    EACH (i, op->operands) {
        Axes iterators = operand_iterators(op, i);
        GateAxes inner = gate_axes_at(gate_axes, &iterators);
        if (!keeps_rows_together(&inner, route)) return false;
    }
    GateAxes result = gate_axes_of_result(gate_axes, op);
    bool adds_groups = op->kind != OP_REDUCE || op->attributes.scalar == SCALAR_ADD ||
                       gate_axes_find(gate_axes, route->group) < value_rank(op_result(op));
    return adds_groups && keeps_rows_together(gate_axes, route) &&
           keeps_rows_together(&result, route);
}

bool sums_over_group(const Member *member, const Op *op) {
    return gate_axes_find(&member->gate_axes, member->route->group) >= value_rank(op_result(op));
}

bool outgrows_gate(const Value *value, const GateAxes *gate_axes, const Route *route) {
    for (int axis = 0; axis < value_rank(value); axis++)
        if (gate_axes->of[axis] == WHOLE && !size_is(value_extent(value, axis), 1)) return true;
    return gate_axes_row_count(gate_axes, route) > 1;
}

bool tolerates_zero(const Op *op, const Value *operand) {
    if (op->kind != OP_ELEMENTWISE) return op->kind != OP_EXTERNAL && op->kind != OP_THRESHOLD;
    switch (op->attributes.scalar) {
    case SCALAR_DIVIDE:
    case SCALAR_FLOOR_DIVIDE:
    case SCALAR_MODULO: return operand != op_operand(op, 1);
    case SCALAR_SQRT:
    case SCALAR_EXP:
    case SCALAR_EXPM1:
    case SCALAR_LOG:
    case SCALAR_LOG1P:
    case SCALAR_POWER: return false;
    default: return true;
    }
}

const Member *member_of(const Routing *routing, const Value *value) {
    return map_get_pointer(&routing->members, value->op);
}

/* Whether the operation is an anchor: a masked product that justifies a route. Each open position
 * must bring a whole matrix's work, or gathering costs as much as it saves. */
static bool is_anchor(const Op *op, const Mask *mask) {
    if (op->kind != OP_CONTRACT || !summed_shape(op).rank) return false;
    int unmasked = 0;
    for (int iterator = 0; iterator < domain_rank(op); iterator++)
        unmasked +=
            !size_is(domain_extent(op, iterator), 1) && axes_find(&mask->iterators, iterator) < 0;
    return unmasked >= 2;
}

static bool lay_mask(GateAxes *gate_axes, const Mask *mask) {
    EACH (axis, mask->iterators) {
        int iterator = mask->iterators.items[axis];
        if (iterator == NO_ITERATOR) continue;
        if (gate_axes->of[iterator] != WHOLE && gate_axes->of[iterator] != axis) return false;
        gate_axes->of[iterator] = (signed char)axis;
    }
    return true;
}

static Route route_with_group(const Gate *gate, int group) {
    Route route = {gate, .group = group};
    for (int axis = 0; axis < value_rank(gate->value); axis++)
        if (gate->positions[axis] == POSITION_FREE && axis != group) axes_push(&route.rows, axis);
    return route;
}

/* Whether a product can follow the route. That must not gather rows of a weight, and each step of
 * the loop over groups must multiply by a matrix. */
static bool fits_route(const Routing *routing, const Route *route, const Op *op, const Mask *mask) {
    GateAxes gate_axes = whole_gate_axes();
    if (!lay_mask(&gate_axes, mask) || !gate_axes_suit(&gate_axes, route, op)) return false;
    bool has_matrix = route->rows.count || route->group == WHOLE;
    EACH (i, op->operands) {
        const Value *operand = op_operand(op, i);
        Axes iterators = operand_iterators(op, i);
        GateAxes own = gate_axes_at(&gate_axes, &iterators);
        if (is_weight(routing->weights, operand) && gate_axes_row_count(&own, route)) return false;
        int long_axes = 0;
        EACH (axis, iterators)
            long_axes += own.of[axis] == WHOLE && !size_is(value_extent(operand, axis), 1);
        has_matrix |= gate_axes_find(&own, route->group) != WHOLE && long_axes >= 2;
    }
    return has_matrix;
}

typedef struct Anchor {
    const Op *op;
    Mask mask;
} Anchor;
typedef VECTOR(Anchor) Anchors;

static int64_t most_groups(const Route *route) {
    return route->group == WHOLE ? 0 : value_extent(route->gate->value, route->group)->range.most;
}

/* Adds a gate's route. Its group axis is the one that suits the most products, and of those the one
 * with the fewest steps. */
static void add_route(Routing *routing, Anchors anchors) {
    const Gate *gate = anchors.items[0].mask.gate;
    Route best = {0};
    int best_count = 0;
    for (int group = WHOLE; group < value_rank(gate->value); group++) {
        if (group != WHOLE && gate->positions[group] != POSITION_FREE) continue;
        Route route = route_with_group(gate, group);
        int count = 0;
        EACH (i, anchors)
            count += fits_route(routing, &route, anchors.items[i].op, &anchors.items[i].mask);
        if (!count || count < best_count ||
            (count == best_count && most_groups(&route) >= most_groups(&best)))
            continue;
        best = route;
        best_count = count;
    }
    if (!best_count) return;
    best.product = anchors.items[0].op;
    PUSH(routing->arena, routing->routes, arena_copy(routing->arena, &best, sizeof best));
    map_set_pointer(routing->arena, &routing->route_of_gate, gate, LAST(routing->routes));
}

void find_routes(Routing *routing) {
    Map by_gate = {0};
    VECTOR(Anchors *) all = {0};
    EACH (i, routing->block->ops) {
        const Op *op = routing->block->ops.items[i];
        if (op->kind != OP_CONTRACT || is_fixed(routing->weights, op_result(op))) continue;
        MaskList masks = masks_of_op(&routing->masks, op);
        EACH (j, masks) {
            if (!is_anchor(op, &masks.items[j])) continue;
            Anchors *anchors = map_get_pointer(&by_gate, masks.items[j].gate);
            if (!anchors) {
                anchors = NEW(routing->arena, Anchors);
                map_set_pointer(routing->arena, &by_gate, masks.items[j].gate, anchors);
                PUSH(routing->arena, all, anchors);
            }
            PUSH(routing->arena, *anchors, (Anchor){op, masks.items[j]});
        }
    }
    EACH (i, all)
        add_route(routing, *all.items[i]);
}

/* Makes the operation a member of the route, under as many of its masks as fit together. */
static Member join_route(Route *route, const Op *op, MaskList masks) {
    Member member = {.gate_axes = whole_gate_axes()};
    EACH (i, masks) {
        GateAxes narrower = member.gate_axes;
        if (masks.items[i].gate == route->gate && lay_mask(&narrower, &masks.items[i]) &&
            gate_axes_suit(&narrower, route, op))
            member = (Member){route, narrower, .is_exit = false};
    }
    return member;
}

/* Guesses which of two gates is open less often: the one that the data decides, then the one with
 * more axes, then the later one. */
static bool is_narrower(Routing *routing, const Gate *gate, const Gate *other) {
    Origins *origins = routing->masks.origins;
    const int keys[][2] = {
        {(int)origin_of(origins, gate->value), (int)origin_of(origins, other->value)},
        {value_rank(gate->value), value_rank(other->value)},
        {gate->value->id, other->value->id}};
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1]) return keys[i][0] > keys[i][1];
    return false;
}

static Member join_as_anchor(Routing *routing, const Op *op, MaskList masks) {
    Member best = {0};
    EACH (i, masks) {
        Route *route = map_get_pointer(&routing->route_of_gate, masks.items[i].gate);
        if (!route || route->refusal || !is_anchor(op, &masks.items[i]) ||
            !fits_route(routing, route, op, &masks.items[i]) ||
            (best.route && !is_narrower(routing, route->gate, best.route->gate)))
            continue;
        Member member = join_route(route, op, masks);
        if (member.route) best = member;
    }
    best.is_exit = true;
    return best;
}

static bool is_addition(const Op *op) {
    return op && op->kind == OP_ELEMENTWISE && op->attributes.scalar == SCALAR_ADD;
}

/* Whether this addition only feeds another, unmasked one. Its terms then go into the total one by
 * one, as the later terms do. */
static bool starts_longer_sum(const Routing *routing, const Op *op) {
    Users users = users_of(&routing->uses, op_result(op));
    return is_addition(op) && users.count == 1 && is_addition(users.items[0]) &&
           !masks_of_op(&routing->masks, users.items[0]).count;
}

/* Lets an operation join its operands' route. Work on no more elements than the gate has stays
 * dense if it can: it often leads back into the router, through a sum over all the groups. */
static Member follow_operands(const Routing *routing, const Op *op, MaskList masks) {
    Member member = {0};
    EACH (i, op->operands) {
        const Value *operand = op_operand(op, i);
        const Member *before = member_of(routing, operand);
        if (!before || sums_over_group(before, operand->op)) continue;
        if (!member.route) member = join_route(before->route, op, masks);
        if (member.route != before->route || op_info(op->kind)->is_view) continue;
        GateAxes gate_axes = gate_axes_of_result(&before->gate_axes, operand->op);
        member.is_exit |=
            outgrows_gate(operand, &gate_axes, member.route) || !tolerates_zero(op, operand);
    }
    member.is_exit = member.is_exit && !starts_longer_sum(routing, op);
    return member;
}

/* Chooses an operation's route. A narrower gate of the same shape takes over from the operands'
 * gate. A gate of another shape is left for a later round, inside the first gate's region. */
static Member choose_member(Routing *routing, const Op *op) {
    MaskList masks = masks_of_op(&routing->masks, op);
    Member follower = follow_operands(routing, op, masks),
           anchor = join_as_anchor(routing, op, masks);
    if (!anchor.route) return follower;
    if (!follower.route || shape_equal(&anchor.route->gate->value->type.shape,
                                       &follower.route->gate->value->type.shape))
        return anchor;
    follower.is_exit = true;
    return follower;
}

void find_members(Routing *routing) {
    EACH (i, routing->block->ops) {
        const Op *op = routing->block->ops.items[i];
        if (!has_domain(op) || is_fixed(routing->weights, op_result(op))) continue;
        Member member = choose_member(routing, op);
        if (member.route)
            map_set_pointer(routing->arena, &routing->members, op,
                            arena_copy(routing->arena, &member, sizeof member));
    }
}
