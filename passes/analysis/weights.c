#include "passes/analysis/weights.h"

#include "passes/analysis/uses.h"

static bool is_static(const Size *size) {
    return !size || size_is_constant(size);
}

static bool op_is_fixed(const WeightValues *values, const Op *op) {
    EACH (i, op->operands)
        if (!is_fixed(values, op_operand(op, i))) return false;
    return shape_is_static(&op_result(op)->type.shape) && is_static(op->attributes.start) &&
           is_static(op->attributes.length) && op->kind != OP_EXTERNAL && op->kind != OP_ENSURE;
}

static void find_in_block(Arena *arena, WeightValues *values, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        int region_count = op_is_control(op) ? op_info(op->kind)->region_count : 0;
        for (int region = 0; region < region_count; region++)
            find_in_block(arena, values, op->regions[region]);
        if (region_count || !op_is_fixed(values, op)) continue;
        set_add(arena, &values->fixed, op_result(op));
        if (op->kind == OP_PARAMETER || op_data_count(op) > 1 ||
            set_has_any(&values->weights, op->operands))
            set_add(arena, &values->weights, op_result(op));
    }
}

WeightValues weight_values_find(Arena *arena, const Block *block) {
    WeightValues values = {0};
    find_in_block(arena, &values, block);
    return values;
}

bool is_fixed(const WeightValues *values, const Value *value) {
    return set_has(&values->fixed, value);
}

bool is_weight(const WeightValues *values, const Value *value) {
    return set_has(&values->weights, value);
}
