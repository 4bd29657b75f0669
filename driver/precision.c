#include "driver/precision.h"

#include <math.h>

/* For a half these are about four steps, since one rounding that falls the other way is a step. */
static const double TOLERANCES[ELEMENT_COUNT] = {
    [ELEMENT_F64] = 1e-10, [ELEMENT_F32] = 1e-4, [ELEMENT_F16] = 4e-3, [ELEMENT_BF16] = 3e-2};

static bool computes(const Op *op) {
    return op->kind != OP_PARAMETER && op->kind != OP_CONSTANT && !op_info(op->kind)->is_view;
}

/* This gives 0 if no float is computed. */
static double coarsest(const Block *block) {
    double tolerance = 0;
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        for (int j = 0; computes(op) && j < op->results.count; j++)
            tolerance = fmax(tolerance, TOLERANCES[op->results.items[j]->type.element]);
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            tolerance = fmax(tolerance, coarsest(op->regions[region]));
    }
    return tolerance;
}

double default_tolerance(const Block *block) {
    double tolerance = coarsest(block);
    return tolerance > 0 ? tolerance : TOLERANCES[ELEMENT_F32];
}

bool changes_precision(const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        if (op->kind == OP_ELEMENTWISE && op->attributes.scalar == SCALAR_CONVERT &&
            value_is_float(op_operand(op, 0)) && value_is_float(op_result(op)))
            return true;
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            if (changes_precision(op->regions[region])) return true;
    }
    return false;
}
