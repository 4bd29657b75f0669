/* Fuses a matrix state's update into the product that reads it, so that a step makes one pass over
 * the state for both.
 *
 *     D = a * S                            for v:  u[v] = f(sum of key[k] * a * S[k, v])
 *     u = f(key @ D)                ->     for v, k:
 *     S = D + outer(key, u)                  S[k, v] = a * S[k, v] + key[k] * u[v]
 *     y = q @ S                              y[v] += q[k] * S[k, v]
 *
 * The new state is stored term by term, from inside the sum. Cheap work on the old state, as D is,
 * is repeated in each pass. */
#include "passes/kernels/planner.h"

/* Whether the product has one term for each element of this operand. */
static bool reads_each_once(const Op *product, int side) {
    return operand_labels(product, side)->count == product->attributes.axes.count + 1 &&
           summed_shape(product).rank == 1 && product->attributes.axes.count;
}

void find_state_reads(Planner *planner, const Block *block) {
    for (int i = 0; planner->step && i < block->ops.count; i++) {
        const Op *op = block->ops.items[i];
        if (op->kind != OP_CONTRACT || !is_long_sum(op) || op->attributes.skips_zeros ||
            is_integer_product(op))
            continue;
        for (int side = 0; side < 2; side++) {
            const Value *state = op_operand(op, side);
            if (!value_defined_by(state, OP_ELEMENTWISE) || !reads_each_once(op, side) ||
                values_find(block->results, state) < 0)
                continue;
            set_add(planner->arena, &planner->readouts, op);
            set_add(planner->arena, &planner->state_reads, op);
        }
    }
}

bool is_in_state_read(const Planner *planner, const Access *access) {
    return access->readout && set_has(&planner->state_reads, access->readout->sum);
}

bool find_state_read_to_join(Planner *planner, const Value *state, Access *found) {
    const Demand *demand = demand_of(planner, state);
    const Access *first = NULL;
    bool is_alone = false;
    EACH (i, demand->accesses) {
        const Access *access = &demand->accesses.items[i];
        if (first && access->kernel->number < first->kernel->number) continue;
        is_alone = !first || access->kernel != first->kernel;
        first = access;
    }
    if (!is_alone || !is_in_state_read(planner, first) || first->is_repeated ||
        first->kernel->number <= demand->deadline || first->kernel->sweeps.count ||
        values_find(first->readout->sum->operands, state) < 0)
        return false;
    *found = *first;
    return true;
}

bool is_repeated_in_passes(Planner *planner, const Op *op) {
    const Demand *demand = demand_of(planner, op_result(op));
    bool is_in_update = false;
    EACH (i, demand->accesses) {
        if (demand->accesses.items[i].is_repeated) return false;
        is_in_update |= is_in_state_read(planner, &demand->accesses.items[i]);
    }
    return is_in_update && is_one_step_from_memory(planner, op);
}
