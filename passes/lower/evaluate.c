/* Evaluates one element of a value, or a vector of them, down through everything that is fused into
 * the kernel until it reaches memory. */
#include "ir/tensor/build.h"
#include "passes/analysis/band.h"
#include "passes/lower/emitter.h"
#include "passes/math/arithmetic.h"
#include "passes/math/formula.h"
#include "support/integer.h"

#include <assert.h>

typedef struct Known {
    LoopOp *element;
    const LoopScope *scope;
} Known;

static bool varies(const Emitter *emitter, const Index *index) {
    return emitter->lanes.lane && index_mentions(index, emitter->lanes.lane);
}

void remember(Emitter *emitter, const Value *value, const Index *index, LoopOp *element) {
    Arena *arena = emitter->builder.arena;
    loop_named(element, value->name);
    ElementKey key = element_key(value, index, varies(emitter, index) ? emitter->lanes.lane : NULL);
    map_set(arena, &emitter->known, key.words, key.size,
            arena_copy(arena, &(Known){element, emitter->builder.scope}, sizeof(Known)));
}

static LoopOp *recall(const Emitter *emitter, const Value *value, const Index *index,
                      const Size *lane) {
    ElementKey key = element_key(value, index, lane);
    const Known *known = map_get(&emitter->known, key.words, key.size);
    for (const LoopScope *scope = emitter->builder.scope; known && scope; scope = scope->outer)
        if (scope == known->scope) return known->element;
    return NULL;
}

static LoopOp *evaluate_operand(Emitter *emitter, const Op *op, int operand, const Index *index) {
    Index inner = operand_index(op, operand, index, NULL);
    return emit_element(emitter, op_operand(op, operand), &inner);
}

/* Evaluates an operation that has no vector form. Its operands that have one are computed first, as
 * vectors. */
static LoopOp *evaluate_lane_by_lane(Emitter *emitter, const Op *op, const Index *index) {
    if (op->kind == OP_ELEMENTWISE || op->kind == OP_EXTERNAL)
        EACH (i, op->operands)
            if (op_operand(op, i)->type.element != ELEMENT_I64)
                evaluate_operand(emitter, op, i, index);
    LaneLoop loop = lane_loop_begin(emitter, machine_of(op_result(op)->type.element));
    return lane_loop_end(emitter, loop, emit_element(emitter, op_result(op), index));
}

/* Narrows an i64 to 32 bits, so that a mask on positions stays vectorised. The i64 must be the same
 * in all lanes, or count up along them; otherwise the result is NULL. Comparisons with such a count
 * give the same answer after narrowing. */
static LoopOp *evaluate_narrowed(Emitter *emitter, const Value *value, Index index, bool may_wrap,
                                 bool *counts) {
    LoopBuilder *builder = &emitter->builder;
    while (value->op && op_forwards(value->op)) {
        index = operand_index(value->op, 0, &index, NULL);
        value = op_operand(value->op, 0);
    }
    if (!varies(emitter, &index)) {
        LoopOp *at_least = loop_binary(builder, LOOP_MAX, emit_element(emitter, value, &index),
                                       loop_i64(builder, -1));
        return loop_convert(builder,
                            loop_binary(builder, LOOP_MIN, at_least, loop_i64(builder, INT32_MAX)),
                            MACHINE_I32);
    }
    if (!value_defined_by(value, OP_IOTA)) return NULL;
    const Size *start = value->op->attributes.start;
    const Size *first = size_subtract(size_add(start, index.at[0]), emitter->lanes.lane);
    bool fits =
        start->range.least >= 0 && size_add(start, value_extent(value, 0))->range.most <= INT32_MAX;
    if (size_mentions(first, emitter->lanes.lane) || !(fits || may_wrap)) return NULL;
    *counts = true;
    return loop_wrapping(builder, LOOP_ADD,
                         loop_convert(builder, emit_size(emitter, first), MACHINE_I32),
                         loop_lanes(builder));
}

/* Positions that differ by one from lane to lane are compared by the lane's number. */
static LoopOp *compare_positions(Emitter *emitter, const Op *op, const Index *index) {
    LoopBuilder *builder = &emitter->builder;
    const Size *left = position_of(op_operand(op, 0), index),
               *right = position_of(op_operand(op, 1), index);
    if (!left || !right) return NULL;
    const Size *lane = emitter->lanes.lane, *gap = size_subtract(right, left),
               *slope = size_slope(gap, lane);
    if (!slope || !(size_is(slope, 1) || size_is(slope, -1))) return NULL;
    bool rises = size_is(slope, 1);
    const Size *edge = rises ? size_subtract(lane, gap) : size_add(gap, lane);
    edge = size_min(size_max(edge, size_constant(emitter->sizes, -1)),
                    size_constant(emitter->sizes, builder->function->target->lanes));
    LoopOp *operands[2];
    operands[rises] = loop_lanes(builder);
    operands[!rises] = loop_convert(builder, emit_size(emitter, edge), MACHINE_I32);
    return lower_scalar(builder, op->attributes.scalar, operands, ELEMENT_BOOL);
}

/* Converts a position, or the distance between two, to floats. The first lane's high bits and the
 * remaining part each convert exactly, so their sum is rounded only once. */
static LoopOp *convert_positions(Emitter *emitter, const Value *value, Index index) {
    /* These are parameters of the algorithm, which keep the low part within an f32's 24 bits. */
    enum { LOW_BITS = (1 << 20) - 1, STEEPEST = 1 << 16 };
    LoopBuilder *builder = &emitter->builder;
    const Op *magnitude = value_computed_by(value, SCALAR_ABS);
    const Size *position = position_of(magnitude ? op_operand(magnitude, 0) : value, &index);
    const Size *lane = emitter->lanes.lane, *slope = position ? size_slope(position, lane) : NULL;
    if (!slope || !size_is_constant(slope) || size_value(slope) < -STEEPEST ||
        size_value(slope) > STEEPEST)
        return NULL;
    LoopOp *first = emit_size(emitter, size_subtract(position, size_multiply(slope, lane)));
    LoopOp *low = loop_binary(builder, LOOP_AND, first, loop_i64(builder, LOW_BITS));
    LoopOp *high = loop_binary(builder, LOOP_SUBTRACT, first, low);
    LoopOp *steps = loop_binary(builder, LOOP_MULTIPLY, loop_lanes(builder),
                                loop_i32(builder, size_value(slope)));
    low = plus(builder, loop_convert(builder, low, MACHINE_I32), steps);
    LoopOp *floats = plus(builder, loop_convert(builder, high, MACHINE_F32),
                          loop_convert(builder, low, MACHINE_F32));
    return magnitude ? magnitude_of(builder, floats) : floats;
}

static LoopOp *evaluate_on_positions(Emitter *emitter, const Op *op, const Index *index) {
    ScalarOp scalar = op->attributes.scalar;
    if (!scalar_is_comparison(scalar) && scalar != SCALAR_CONVERT) return NULL;
    if (element_is_narrow(op_result(op)->type.element)) return NULL;
    LoopOp *mask = scalar != SCALAR_CONVERT ? compare_positions(emitter, op, index) : NULL;
    if (mask) return mask;

    LoopOp *operands[2];
    bool counts = false;
    EACH (i, op->operands) {
        operands[i] = evaluate_narrowed(emitter, op_operand(op, i), *index,
                                        op_result(op)->type.element == ELEMENT_I32, &counts);
        if (!operands[i])
            return op_result(op)->type.element == ELEMENT_F32
                       ? convert_positions(emitter, op_operand(op, 0), *index)
                       : NULL;
    }
    return counts ? lower_scalar(&emitter->builder, scalar, operands, op_result(op)->type.element)
                  : NULL;
}

/* Only a product that nothing else reads is fused into a sum, so no value is seen rounded two ways.
 */
const Op *fusible_product(const Emitter *emitter, const Value *value) {
    const Op *op = value_defined_by(value, OP_ELEMENTWISE);
    bool fuses = op && op->attributes.scalar == SCALAR_MULTIPLY && value_is_float(value) &&
                 !placement_of(emitter->kernels, NULL, value) &&
                 users_of(&emitter->kernels->uses, value).count == 1;
    return fuses ? op : NULL;
}

static LoopOp *evaluate_multiply_add(Emitter *emitter, const Op *op, const Index *index) {
    LoopBuilder *builder = &emitter->builder;
    bool subtracts = op->attributes.scalar == SCALAR_SUBTRACT;
    if (!subtracts && op->attributes.scalar != SCALAR_ADD) return NULL;
    for (int side = 1; side >= 0; side--) {
        const Op *product = fusible_product(emitter, op_operand(op, side));
        if (!product) continue;
        LoopOp *a = evaluate_operand(emitter, product, 0, index),
               *b = evaluate_operand(emitter, product, 1, index);
        LoopOp *c = evaluate_operand(emitter, op, !side, index), **negated = side ? &a : &c;
        if (subtracts) *negated = loop_unary(builder, LOOP_NEGATE, *negated);
        return loop_multiply_add(builder, a, b, c);
    }
    return NULL;
}

static LoopOp *evaluate_elementwise(Emitter *emitter, const Op *op, const Index *index) {
    Element operand = LAST(op->operands)->type.element, result = op_result(op)->type.element;
    if (varies(emitter, index) && !scalar_has_vector_form(op->attributes.scalar, operand, result)) {
        LoopOp *narrowed =
            operand == ELEMENT_I64 ? evaluate_on_positions(emitter, op, index) : NULL;
        return narrowed ? narrowed : evaluate_lane_by_lane(emitter, op, index);
    }
    LoopOp *fused = evaluate_multiply_add(emitter, op, index), *operands[3];
    if (fused) return fused;
    EACH (i, op->operands)
        operands[i] = evaluate_operand(emitter, op, i, index);
    return lower_scalar(&emitter->builder, op->attributes.scalar, operands, result);
}

static LoopType external_type(char letter) {
    switch (letter) {
    case 'c': return loop_type(MACHINE_I8);
    case 'C': return loop_type(MACHINE_U8);
    case 's': return loop_type(MACHINE_I16);
    case 'S': return loop_type(MACHINE_U16);
    default: return loop_type(machine_of(external_element(letter)));
    }
}

static const LoopFunction *declare_external(LoopBuilder *caller, const External *external) {
    const LoopFunction *known = loop_module_find(caller->module, external->symbol);
    if (known && known->linkage == LINKAGE_EXTERNAL) return known;
    const Platform *platform = &caller->module->platform;
    LoopBuilder builder = loop_function_begin(
        caller->module, platform->targets[platform->count - 1], external->symbol, LINKAGE_EXTERNAL,
        external_type(external->signature[0]));
    for (int i = 0; i < external->arity; i++)
        loop_argument(&builder, external_type(external->signature[i + 1]), NULL);
    return loop_module_add(caller->module, loop_function_end(&builder));
}

static LoopOp *evaluate_external(Emitter *emitter, const Op *op, const Index *index) {
    if (varies(emitter, index)) return evaluate_lane_by_lane(emitter, op, index);
    LoopBuilder *builder = &emitter->builder;
    const LoopFunction *function = declare_external(builder, op->attributes.external);
    LoopOps arguments = {0};
    EACH (i, op->operands) {
        LoopOp *argument = evaluate_operand(emitter, op, i, index);
        PUSH(emitter->sizes->arena, arguments,
             loop_convert(builder, argument, function->arguments.items[i]->type.machine));
    }
    return loop_convert(builder, loop_call(builder, function, arguments),
                        machine_of(op_result(op)->type.element));
}

static LoopOp *evaluate_gather(Emitter *emitter, const Op *op, const Index *index) {
    LoopBuilder *builder = &emitter->builder;
    Index among_indices = operand_index(op, 1, index, NULL);
    if (varies(emitter, &among_indices)) return evaluate_lane_by_lane(emitter, op, index);
    const Size *last = size_offset(value_extent(op_operand(op, 0), op->attributes.axis), -1);
    LoopOp *position = loop_convert(
        builder, emit_element(emitter, op_operand(op, 1), &among_indices), MACHINE_I64);
    position = loop_binary(builder, LOOP_MIN, position, emit_size(emitter, last));
    position = loop_binary(builder, LOOP_MAX, position, loop_i64(builder, 0));
    Index in_table = table_index(
        op, index, name_value(emitter, position, (Range){0, larger(last->range.most, 0)}));
    /* An empty sum may look up an empty table, so that load can't move in front of the sum. */
    LoopScope *row_scope = emitter->row_scope;
    if (last->range.least < 0) emitter->row_scope = NULL;
    LoopOp *element = emit_element(emitter, op_operand(op, 0), &in_table);
    emitter->row_scope = row_scope;
    return element;
}

static LoopOp *compute(Emitter *emitter, const Value *value, const Index *index) {
    const Placement *placement = placement_of(emitter->kernels, emitter->kernel, value);
    if (placement && !placement->sequence) return emit_load(emitter, &placement->storage, index);
    if (placement) {
        Index longer = index_prepend(placement->step, index);
        return emit_element(emitter, placement->sequence, &longer);
    }
    ElementKey key = element_key(value, index, NULL);
    const Size *place = map_get(&emitter->tiled, key.words, key.size);
    if (place) {
        LoopOp *sum = emit_local_load(emitter, emitter->tile, place);
        return value_is_float(value) ? sum : loop_bitcast(&emitter->builder, sum);
    }
    const Op *op = value->op;
    switch (op->kind) {
    case OP_CONSTANT:
        return loop_constant(&emitter->builder, loop_type(machine_of(value->type.element)),
                             op_data_count(op) ? op->attributes.data[0] : (Scalar){0});
    case OP_SIZE: return emit_size(emitter, op->attributes.start);
    case OP_IOTA: return emit_size(emitter, size_add(op->attributes.start, index->at[0]));
    case OP_ELEMENTWISE: return evaluate_elementwise(emitter, op, index);
    case OP_EXTERNAL: return evaluate_external(emitter, op, index);
    case OP_GATHER: return evaluate_gather(emitter, op, index);
    case OP_CONTRACT:
    case OP_REDUCE: return evaluate_sum(emitter, op, index);
    case OP_THRESHOLD: return evaluate_threshold_search(emitter, op, index);
    default: assert(op_forwards(op)); return evaluate_operand(emitter, op, 0, index);
    }
}

static bool is_same_for_row(const Emitter *emitter, const Index *index) {
    if (!emitter->row_scope || varies(emitter, index)) return false;
    for (int axis = 0; axis < index->rank; axis++)
        if (size_depth(emitter, index->at[axis]) > emitter->row_scope->depth) return false;
    return true;
}

LoopOp *emit_element(Emitter *emitter, const Value *value, const Index *index) {
    LoopOp *element =
        recall(emitter, value, index, varies(emitter, index) ? emitter->lanes.lane : NULL);
    if (element) return element;
    element =
        emitter->lanes.unrolled ? recall(emitter, value, index, emitter->lanes.unrolled) : NULL;
    if (element) return emit_lane_of(emitter, element);

    LoopScope *scope = emitter->builder.scope, *row_scope = emitter->row_scope;
    if (is_same_for_row(emitter, index)) emitter->builder.scope = row_scope;
    element = compute(emitter, value, index);
    remember(emitter, value, index, element);
    emitter->builder.scope = scope;
    return element;
}
