#include "passes/analysis/below.h"

const Below *below_threshold(const Map *below, const Value *value) {
    return map_get_pointer(below, value);
}

static bool is_zero(const Below *below, Element element) {
    return below && below->is_constant && scalar_to_double(element, below->constant) == 0;
}

const Op *zeroed_by(const Map *below, const Value *value) {
    const Below *known = below_threshold(below, value);
    return is_zero(known, value->type.element) ? known->threshold : NULL;
}

static const Size *count_of(Sizes *sizes, const Value *value) {
    return shape_count(sizes, &value->type.shape);
}

/* The operation that computes the threshold of `scores`, if `level` is that threshold broadcast
 * along their rows. Otherwise NULL. */
static const Op *threshold_between(const Value *scores, const Value *level) {
    if (!value_defined_by(level, OP_BROADCAST)) return NULL;
    Sizes *sizes = value_extent(level, 0)->owner;
    const Value *source = op_operand(level->op, 0);
    const Size *rows = count_of(sizes, source);
    while (value_defined_by(source, OP_RESHAPE) || value_defined_by(source, OP_BROADCAST))
        source = op_operand(source->op, 0);
    const Op *threshold = value_defined_by(source, OP_THRESHOLD);
    bool fits = threshold && op_operand(threshold, 0) == scores &&
                count_of(sizes, source) == rows &&
                repeats_along(level, threshold->attributes.axes.items[0]);
    return fits ? threshold : NULL;
}

static Below constant(const Op *threshold, Scalar value) {
    return (Below){threshold, true, value};
}

/* Analyses an operation whose operand number `lower` is known to be less than its other operand. */
static Below of_ordered(const Op *op, const Op *threshold, int lower) {
    switch (op->attributes.scalar) {
    case SCALAR_LESS:
    case SCALAR_LESS_EQUAL: return constant(threshold, (Scalar){.integer = !lower});
    case SCALAR_SUBTRACT: return (Below){.threshold = lower ? NULL : threshold};
    default: return (Below){0};
    }
}

static Below of_negative(const Op *op, const Op *threshold, int side) {
    Scalar other;
    if (!value_is_splat(op_operand(op, !side), &other) || !(other.real >= 0)) return (Below){0};
    ScalarOp scalar = op->attributes.scalar;
    if (scalar == SCALAR_MAX) return constant(threshold, other);
    if (scalar == SCALAR_MIN || (scalar == SCALAR_MULTIPLY && other.real > 0) ||
        (scalar == SCALAR_DIVIDE && other.real > 0 && !side))
        return (Below){.threshold = threshold};
    return of_ordered(op, threshold, side);
}

static Below of_side(const Map *below, const Op *op, int side) {
    const Value *operand = op_operand(op, side);
    const Op *threshold = threshold_between(operand, op_operand(op, !side));
    if (threshold) return of_ordered(op, threshold, side);
    const Below *known = below_threshold(below, operand);
    if (known && !known->is_constant) return of_negative(op, known->threshold, side);
    ScalarOp scalar = op->attributes.scalar;
    bool absorbs =
        scalar == SCALAR_MULTIPLY || scalar == SCALAR_AND || (scalar == SCALAR_DIVIDE && !side);
    return absorbs && is_zero(known, operand->type.element) ? *known : (Below){0};
}

static bool constant_under(const Map *below, const Op *threshold, const Value *value,
                           Scalar *scalar) {
    const Below *known = below_threshold(below, value);
    if (!known) return value_is_splat(value, scalar);
    *scalar = known->constant;
    return known->is_constant && known->threshold == threshold;
}

static Below of_constants(const Map *below, const Op *op, const Op *threshold) {
    ScalarOp scalar = op->attributes.scalar;
    Scalar values[3] = {0};
    if (scalar == SCALAR_SELECT && constant_under(below, threshold, op_operand(op, 0), values)) {
        const Value *chosen = op_operand(op, values[0].integer ? 1 : 2);
        if (constant_under(below, threshold, chosen, values)) return constant(threshold, values[0]);
    }
    EACH (i, op->operands)
        if (!constant_under(below, threshold, op_operand(op, i), &values[i])) return (Below){0};
    return constant(threshold, op_apply(op, values));
}

static Below of_elementwise(const Map *below, const Op *op) {
    Below found = {0};
    for (int i = 0; i < op->operands.count && !found.threshold; i++) {
        const Below *known = below_threshold(below, op_operand(op, i));
        if (known) found = of_constants(below, op, known->threshold);
    }
    for (int side = 0; side < 2 && op->operands.count == 2 && !found.threshold; side++)
        found = of_side(below, op, side);
    return found;
}

static void find_in_block(Arena *arena, Map *below, const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        for (int region = 0; op_is_control(op) && region < op_info(op->kind)->region_count;
             region++)
            find_in_block(arena, below, op->regions[region]);
        Below found = op->kind == OP_ELEMENTWISE ? of_elementwise(below, op) : (Below){0};
        if (found.threshold)
            map_set_pointer(arena, below, op_result(op), arena_copy(arena, &found, sizeof found));
    }
}

Map below_thresholds_find(Arena *arena, const Block *block) {
    Map below = {0};
    find_in_block(arena, &below, block);
    return below;
}
