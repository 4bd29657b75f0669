#include "passes/analysis/weights.h"

#include "ir/tensor/index.h"
#include "ir/tensor/uses.h"
#include "passes/analysis/tiling.h"

/* Whether the size mentions only the variables in `bound`. */
static bool is_static(const Size *size, SizeList bound) {
    if (!size || size_is_constant(size)) return true;
    SizeList variables = {0};
    EACH (i, bound)
        size_collect_variables(bound.items[i], &variables);
    int count = variables.count;
    size_collect_variables(size, &variables);
    return variables.count == count;
}

/* Whether the operation checks a size. Such a check may move to the prepare function, as the check
 * of an index does. */
static bool checks_a_size(const Op *ensure) {
    return type_equal(&op_result(ensure)->type, &(Type){.element = ELEMENT_I64});
}

/* Whether the operation gives the same results in every call with the same operands, and reports
 * nothing to the caller. */
static bool is_timeless(Arena *arena, const Op *op, SizeList bound) {
    if (op->kind == OP_EXTERNAL || (op->kind == OP_ENSURE && !checks_a_size(op))) return false;
    const Attributes *sizes = &op->attributes;
    if (!is_static(sizes->length, bound) || !is_static(sizes->piece, bound)) return false;
    EACH (i, op->results)
        for (int axis = 0; axis < value_rank(op->results.items[i]); axis++)
            if (!is_static(value_extent(op->results.items[i], axis), bound)) return false;
    if (op_binds_variable(op)) {
        bound.capacity = 0;
        PUSH(arena, bound, sizes->start);
    }
    for (int region = 0; region < op_info(op->kind)->region_count; region++)
        EACH (i, op->regions[region]->ops)
            if (!is_timeless(arena, op->regions[region]->ops.items[i], bound)) return false;
    return is_static(sizes->start, bound);
}

static bool are_fixed(const WeightValues *values, Values inputs) {
    EACH (i, inputs)
        if (!is_fixed(values, inputs.items[i])) return false;
    return true;
}

static void find_step_weights(Arena *arena, WeightValues *values, const Op *loop) {
    for (int i = loop->attributes.count; i < loop->operands.count; i++) {
        if (!is_weight(values, op_operand(loop, i))) continue;
        set_add(arena, &values->fixed, loop->regions[0]->arguments.items[i]);
        set_add(arena, &values->weights, loop->regions[0]->arguments.items[i]);
        map_set_pointer(arena, &values->sequences, loop->regions[0]->arguments.items[i],
                        op_operand(loop, i));
    }
}

/* Whether a fixed operation takes more work than reading its result would. */
static bool makes_table(const Op *op) {
    bool only_moves = op_forwards(op) || op->kind == OP_CONCAT || op->kind == OP_STORE ||
                      op->kind == OP_UPDATE || op->kind == OP_APPEND;
    return op->operands.count && !only_moves && !is_generated(op_result(op));
}

/* A check inside a region that may never run is not fixed: it must only fail if the region runs. */
static void find_in_block(Arena *arena, WeightValues *values, const Block *block,
                          bool always_runs) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (values->counts_steps && op->kind == OP_RECUR) find_step_weights(arena, values, op);
        int region_count = op_is_control(op) ? op_info(op->kind)->region_count : 0;
        for (int region = 0; region < region_count; region++)
            find_in_block(arena, values, op->regions[region],
                          always_runs && op->kind == OP_RECUR &&
                              op->attributes.length->range.least > 0);
        Values inputs = op_inputs(arena, op);
        if (!are_fixed(values, inputs) || !is_timeless(arena, op, (SizeList){0}) ||
            (!always_runs && op_can_fail(op)))
            continue;
        set_add_all(arena, &values->fixed, op->results);
        if (op->kind == OP_PARAMETER || (op->kind == OP_CONSTANT && op_data_count(op) > 1) ||
            set_has_any(&values->weights, inputs) || (values->counts_tables && makes_table(op)))
            set_add_all(arena, &values->weights, op->results);
    }
}

WeightValues weight_values_find(Arena *arena, const Block *block) {
    WeightValues values = {0};
    find_in_block(arena, &values, block, true);
    return values;
}

WeightValues weights_and_tables(Arena *arena, const Block *block, bool by_step) {
    WeightValues values = {.counts_tables = true, .counts_steps = by_step};
    find_in_block(arena, &values, block, true);
    return values;
}

WeightValues weight_values_by_step(Arena *arena, const Block *block) {
    WeightValues values = {.counts_steps = true};
    find_in_block(arena, &values, block, true);
    return values;
}

bool is_fixed(const WeightValues *values, const Value *value) {
    return set_has(&values->fixed, value);
}

const Value *sequence_of(const WeightValues *values, const Value *step) {
    return map_get_pointer(&values->sequences, step);
}

bool is_weight(const WeightValues *values, const Value *value) {
    return set_has(&values->weights, value);
}

Element precision_of(const WeightValues *values, const Value *weight) {
    const Op *op = weight->op;
    if (!op) return precision_of(values, sequence_of(values, weight));
    if (op->kind == OP_PARAMETER) return op->attributes.parameter->precision;
    if (value_computed_by(weight, SCALAR_CONVERT) &&
        element_is_narrow(op_operand(op, 0)->type.element))
        return op_operand(op, 0)->type.element;
    if (!op_info(op->kind)->is_view && op->kind != OP_STORE && op->kind != OP_CONCAT)
        return ELEMENT_F32;
    Element precision = precision_of(values, op_operand(op, 0));
    for (int i = 1; i < op->operands.count; i++)
        if (!value_is_number(op_operand(op, i), 0) &&
            precision_of(values, op_operand(op, i)) != precision)
            return ELEMENT_F32;
    return precision;
}
