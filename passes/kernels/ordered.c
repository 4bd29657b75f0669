/* Scatters and sorts are steps of their own and not kernels, since data decides their order.
 * So is a Fourier transform, which makes several passes. */
#include "passes/kernels/planner.h"

void plan_scatter(Planner *planner, const Op *op) {
    Storage table = settle_anywhere(planner, op_result(op));
    Step *step = add_step(planner, STEP_SCATTER, op);
    step->storage = table;
    if (op->attributes.is_compensated)
        step->scratch = new_scratch(planner, &op_result(op)->type, "errors");
    demand_memory(planner, op_operand(op, 1));
    demand_memory(planner, op_operand(op, 2));
    demand_base(planner, op, op_operand(op, 0), table);
}

void plan_sort(Planner *planner, const Op *op) {
    Storage storage = claim_storage(planner, op_result(op), LAYOUT_ANY);
    settle(planner, op_result(op), storage);
    Step *step = add_step(planner, STEP_SORT, op);
    const Size *length = value_extent(op_result(op), op->attributes.axis);
    step->storage = storage;
    step->scratch =
        new_scratch(planner, &(Type){ELEMENT_I64, {1, {size_scale(length, 2)}}}, "positions");
    demand_memory(planner, op_operand(op, 0));
}

/* The passes take turns in two halves of the scratch, which each have room for both parts of the
 * points and of a few more. A panel's points are vectors. */
void plan_fourier(Planner *planner, const Op *op) {
    const Value *signal = fourier_signal(op);
    Storage storage = settle_anywhere(planner, op_result(op));
    Step *step = add_step(planner, STEP_FOURIER, op);
    const Size *half = size_multiply(value_extent(signal, 0), value_extent(signal, 1));
    half = value_rank(signal) > 2 ? size_scale(size_offset(half, 2), planner->target->lanes)
                                  : size_offset(half, 2 * (int64_t)line_floats(planner->target));
    step->storage = storage;
    step->scratch =
        new_scratch(planner, &(Type){ELEMENT_F32, {1, {size_scale(half, 2)}}}, "points");
    EACH (i, op->operands)
        demand_memory(planner, op_operand(op, i));
}
