#include "passes/recurrence/linear.h"

#include "ir/tensor/uses.h"
#include "passes/analysis/describe.h"

static const Semiring semirings[] = {
    {"affine", SCALAR_ADD, SCALAR_MULTIPLY, TAKES_NUMBER},
    {"max-plus linear", SCALAR_MAX, SCALAR_ADD, TAKES_FLOAT},
    {"min-plus linear", SCALAR_MIN, SCALAR_ADD, TAKES_FLOAT},
    {"or-and linear", SCALAR_OR, SCALAR_AND, 1 << ELEMENT_BOOL},
};

static bool is_linear(const CarryGroup *group, const Semiring *semiring, const Op *op) {
    if (op->kind != OP_ELEMENTWISE) return false;
    ScalarOp scalar = op->attributes.scalar;
    bool first = set_has(&group->dependent, op_operand(op, 0));
    bool last = set_has(&group->dependent, LAST(op->operands));
    bool is_ring = semiring->plus == SCALAR_ADD;
    if (scalar == semiring->plus) return true;
    if (scalar == semiring->times) return !(first && last);
    switch (scalar) {
    case SCALAR_SELECT: return !first;
    case SCALAR_NEGATE: return is_ring;
    case SCALAR_SUBTRACT: return is_ring || !last;
    case SCALAR_DIVIDE: return is_ring && !last && value_is_float(op_result(op));
    default: return false;
    }
}

static const Op *find_obstacle(const CarryGroup *group, const Semiring *semiring) {
    const Block *body = group->loop->regions[0];
    EACH (i, body->ops) {
        const Op *op = body->ops.items[i];
        if (set_has_any(&group->dependent, op->results) &&
            set_has_any(&group->feeding, op->results) && !is_linear(group, semiring, op))
            return op;
    }
    return NULL;
}

static const char *describe(Arena *arena, const Op *obstacle) {
    if (value_computed_by(op_result(obstacle), SCALAR_MULTIPLY)) return "is multiplied by itself";
    return string_format(arena, "passes through %s", describe_op(obstacle));
}

static void choose_semiring(Arena *arena, CarryGroup *group) {
    const Value *carry = group->loop->regions[0]->arguments.items[group->carries.items[0]];
    for (int i = 0; i < COUNT_OF(semirings) && !group->semiring; i++) {
        if (!(semirings[i].elements & 1U << carry->type.element)) continue;
        const Op *obstacle = find_obstacle(group, &semirings[i]);
        if (!obstacle) group->semiring = &semirings[i];
        if (!group->obstacle) group->obstacle = obstacle;
    }
    if (group->obstacle) group->reason = describe(arena, group->obstacle);
    if (group->semiring && group->carries.count > MOST_COUPLED_CARRIES) {
        *group = (CarryGroup){group->loop, .carries = group->carries,
                              .reason = "is one of too many states that depend on one another"};
    }
}

/* Groups the carry with every carry that it depends on, directly or not. `inputs` has the inputs of
 * each operation in the body. */
static CarryGroup close_over(Arena *arena, const Op *loop, const Values *inputs, int carry) {
    const Block *body = loop->regions[0];
    CarryGroup group = {.loop = loop};
    set_add(arena, &group.feeding, body->arguments.items[carry]);
    for (int known = -1; known != group.carries.count;) {
        known = group.carries.count;
        group.carries.count = 0;
        for (int i = 0; i < loop->attributes.count; i++) {
            if (!set_has(&group.feeding, body->arguments.items[i])) continue;
            PUSH(arena, group.carries, i);
            set_add(arena, &group.feeding, body->results.items[i]);
            set_add(arena, &group.dependent, body->arguments.items[i]);
        }
        for (int i = body->ops.count - 1; i >= 0; i--)
            if (set_has_any(&group.feeding, body->ops.items[i]->results))
                set_add_all(arena, &group.feeding, inputs[i]);
    }
    EACH (i, body->ops)
        if (set_has_any(&group.dependent, inputs[i]))
            set_add_all(arena, &group.dependent, body->ops.items[i]->results);
    return group;
}

CarryGroups carry_groups_find(Arena *arena, const Op *loop) {
    const Block *body = loop->regions[0];
    Values *inputs = NEW_ARRAY(arena, Values, body->ops.count);
    EACH (i, body->ops)
        inputs[i] = op_inputs(arena, body->ops.items[i]);
    CarryGroups closures = {0}, groups = {0};
    for (int i = 0; i < loop->attributes.count; i++)
        PUSH(arena, closures, close_over(arena, loop, inputs, i));
    EACH (i, closures) {
        CarryGroup *group = &closures.items[i];
        bool is_least = group->carries.items[0] == i;
        EACH (j, group->carries)
            is_least &=
                closures.items[group->carries.items[j]].carries.count == group->carries.count;
        if (!is_least) continue;
        choose_semiring(arena, group);
        PUSH(arena, groups, *group);
    }
    return groups;
}

void add_values_fed_by(Arena *arena, const Op *loop, int carry, Map *fed) {
    const Block *body = loop->regions[0];
    set_add(arena, fed, body->arguments.items[carry]);
    for (size_t known = 0; known != fed->count;) {
        known = fed->count;
        EACH (i, body->ops)
            if (set_has_any(fed, op_inputs(arena, body->ops.items[i])))
                set_add_all(arena, fed, body->ops.items[i]->results);
        for (int i = 0; i < loop->attributes.count; i++)
            if (set_has(fed, body->results.items[i])) set_add(arena, fed, body->arguments.items[i]);
    }
}
