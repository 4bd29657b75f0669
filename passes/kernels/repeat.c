/* Decides which values each reader should recompute, rather than load from memory. */
#include "passes/kernels/planner.h"

/* These are tuned break-even points: each recomputation reads every source again, where a stored
 * value would be read once. */
enum { MOST_REPEATED_SOURCES = 2, MOST_REPEATS = 3 };

/* The elementwise work behind a value, back to the tensors that it starts from. */
typedef struct Expression {
    Values sources, members;
    int cost;
} Expression;

/* Nothing is fused with such a product, so its result is in memory whoever reads it. */
static bool is_from_device_library(const Planner *planner, const Value *value) {
    const Op *op = beneath_views(value)->op;
    return op && planner->kernels->is_on_device && goes_to_library(planner, op);
}

/* Whether the value can be recomputed. A product never is, so the first operation after one, which
 * is fused with it, counts as a source. */
static bool can_be_member(const Planner *planner, const Value *value) {
    if (!value_defined_by(value, OP_ELEMENTWISE)) return false;
    EACH (i, value->op->operands) {
        const Value *operand = op_operand(value->op, i);
        while (operand->op && op_forwards(operand->op) && operand->op->kind != OP_BROADCAST)
            operand = op_operand(operand->op, 0);
        if (value_defined_by(operand, OP_CONTRACT) && !is_from_device_library(planner, operand))
            return false;
    }
    return true;
}

static void grow_expression(Planner *planner, Expression *expression, Value *value) {
    if (expression->cost > planner->target->rates->round_trip ||
        value_defined_by(value, OP_BROADCAST) || is_generated(value) ||
        values_find(expression->members, value) >= 0 ||
        values_find(expression->sources, value) >= 0)
        return;
    const Demand *demand = demand_of(planner, value);
    if (!can_be_member(planner, value) || demand->needs_memory || demand->destinations.count ||
        !set_has(&planner->own_ops, value->op)) {
        PUSH(planner->arena, expression->sources, value);
        return;
    }
    PUSH(planner->arena, expression->members, value);
    expression->cost += scalar_info(value->op->attributes.scalar)->cost;
    EACH (i, value->op->operands)
        grow_expression(planner, expression, op_operand(value->op, i));
}

bool is_cheaper_to_repeat(Planner *planner, const Op *op) {
    const Demand *demand = demand_of(planner, op_result(op));
    EACH (i, demand->accesses)
        if (demand->accesses.items[i].is_in_sum) return false;
    Expression expression = {0};
    grow_expression(planner, &expression, op_result(op));
    EACH (i, expression.sources)
        if (users_of(&planner->kernels->uses, expression.sources.items[i]).count == 1 &&
            !is_from_device_library(planner, expression.sources.items[i]))
            return false;
    return expression.members.count && expression.cost <= planner->target->rates->round_trip &&
           expression.sources.count <= MOST_REPEATED_SOURCES &&
           demand->accesses.count <= MOST_REPEATS;
}

bool is_one_step_from_memory(Planner *planner, const Op *op) {
    /* This is a tuned break-even point, in vector instructions. */
    enum { MOST_COST = 2 };
    Expression expression = {0};
    grow_expression(planner, &expression, op_result(op));
    return expression.members.count && expression.cost <= MOST_COST &&
           expression.sources.count == 1;
}

bool is_repeated_by_rows(Planner *planner, const Op *op) {
    const Demand *demand = demand_of(planner, op_result(op));
    EACH (i, demand->accesses) {
        const Kernel *kernel = demand->accesses.items[i].kernel;
        if (kernel != demand->accesses.items[0].kernel || !kernel->has_row_sums ||
            kernel->is_closed)
            return false;
    }
    return is_one_step_from_memory(planner, op);
}

bool is_part_of_load(Planner *planner, const Op *op) {
    const Demand *demand = demand_of(planner, op_result(op));
    if (!value_computed_by(op_result(op), SCALAR_CONVERT) || demand->needs_memory ||
        demand->destinations.count)
        return false;
    const Value *source = beneath_views(op_operand(op, 0));
    return element_is_narrow(source->type.element) &&
           element_bytes(op_result(op)->type.element) == LANE_BYTES &&
           (!source->op || source->op->kind == OP_APPEND || source->op->kind == OP_STORE);
}
