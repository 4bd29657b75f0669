/* Which values are better computed again by each reader than stored. */
#include "passes/kernels/planner.h"

/* Writing a vector out and reading it back takes about as long as this many instructions. */
enum { MOST_REPEATED_COST = 48, MOST_REPEATED_SOURCES = 2, MOST_REPEATS = 3 };

/* The elementwise work behind a value, back to the tensors that it starts from. */
typedef struct Cone {
    Values sources, members;
    int cost;
} Cone;

/* A product is never repeated, so the first step after one, which is fused with it, is a source. */
static bool can_be_member(const Value *value) {
    if (!value_defined_by(value, OP_ELEMENTWISE)) return false;
    EACH (i, value->op->operands) {
        const Value *operand = op_operand(value->op, i);
        while (operand->op && op_forwards(operand->op) && operand->op->kind != OP_BROADCAST)
            operand = op_operand(operand->op, 0);
        if (value_defined_by(operand, OP_CONTRACT)) return false;
    }
    return true;
}

static void grow_cone(Planner *planner, Cone *cone, Value *value) {
    if (cone->cost > MOST_REPEATED_COST || value_defined_by(value, OP_BROADCAST) ||
        is_generated(value) || values_find(cone->members, value) >= 0 ||
        values_find(cone->sources, value) >= 0)
        return;
    const Demand *demand = demand_of(planner, value);
    if (!can_be_member(value) || demand->needs_memory || demand->destinations.count ||
        !set_has(&planner->own_ops, value->op)) {
        PUSH(planner->arena, cone->sources, value);
        return;
    }
    PUSH(planner->arena, cone->members, value);
    cone->cost += scalar_info(value->op->attributes.scalar)->cost;
    EACH (i, value->op->operands)
        grow_cone(planner, cone, op_operand(value->op, i));
}

bool is_cheaper_to_repeat(Planner *planner, const Op *op) {
    const Demand *demand = demand_of(planner, op_result(op));
    EACH (i, demand->accesses)
        if (demand->accesses.items[i].is_in_sum) return false;
    Cone cone = {0};
    grow_cone(planner, &cone, op_result(op));
    EACH (i, cone.sources)
        if (users_of(&planner->plan->uses, cone.sources.items[i]).count == 1) return false;
    return cone.members.count && cone.cost <= MOST_REPEATED_COST &&
           cone.sources.count <= MOST_REPEATED_SOURCES && demand->accesses.count <= MOST_REPEATS;
}

bool is_repeated_by_rows(Planner *planner, const Op *op) {
    enum { MOST_COST = 2 };
    const Demand *demand = demand_of(planner, op_result(op));
    EACH (i, demand->accesses) {
        const Kernel *kernel = demand->accesses.items[i].kernel;
        if (kernel != demand->accesses.items[0].kernel || !kernel->has_row_sums ||
            kernel->is_closed)
            return false;
    }
    Cone cone = {0};
    grow_cone(planner, &cone, op_result(op));
    return cone.members.count && cone.cost <= MOST_COST && cone.sources.count == 1;
}
