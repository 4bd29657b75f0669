/* A scatter as one step, in place:
 *
 *     table = base                           written there by the base's own kernel
 *     for each index, in order:
 *       table[index, :] += updates[.., :]    a vector at a time
 *
 * One thread makes all the updates of an element, so the sums don't depend on the threads. A
 * compensated scatter keeps each element's rounding error in a second table, as
 * passes/accuracy/compensation.h describes. A first round over the indices clears just the errors
 * that will be used. */
#include "passes/lower/emitter.h"
#include "passes/math/formula.h"
#include "support/integer.h"

#include <math.h>

typedef struct Scattering {
    Emitter *emitter;
    const Op *op;
    const ScatterPart *part;
    const Storage *table, *errors;
    bool clears_errors; /* it clears the rounding errors instead of making the updates */
    Index at;           /* the current index among the updates */
    int first_trailing;
    const Size *position; /* the position that the current index holds */
} Scattering;

static const Size *read_position(const Scattering *scattering) {
    Emitter *emitter = scattering->emitter;
    LoopBuilder *builder = &emitter->builder;
    const Op *op = scattering->op;
    const Size *last = size_offset(value_extent(op_result(op), op->attributes.axis), -1);
    Index among_indices = operand_index(op, 1, &scattering->at, NULL);
    LoopOp *position = loop_convert(
        builder, emit_element(emitter, op_operand(op, 1), &among_indices), MACHINE_I64);
    position = loop_binary(builder, LOOP_MIN, position, emit_size(emitter, last));
    position = loop_binary(builder, LOOP_MAX, position, loop_i64(builder, 0));
    return name_value(emitter, position, (Range){0, larger(last->range.most, 0)});
}

static void emit_compensated_add(const Scattering *scattering, const Index *index, LoopOp *term) {
    Emitter *emitter = scattering->emitter;
    LoopBuilder *builder = &emitter->builder;
    term = plus(builder, term, emit_load(emitter, scattering->errors, index));
    LoopOp *before = emit_load(emitter, scattering->table, index);
    LoopOp *total = plus(builder, before, term);
    LoopOp *error = plus(builder, minus(builder, before, total), term);
    LoopOp *is_finite = with_constant(builder, LOOP_LESS, magnitude_of(builder, total), INFINITY);
    emit_store(emitter, scattering->table, index, total);
    emit_store(emitter, scattering->errors, index,
               loop_select(builder, is_finite, error, constant_like(builder, error, 0)));
}

static void emit_update(const Scattering *scattering) {
    Emitter *emitter = scattering->emitter;
    const Op *op = scattering->op;
    Index in_table = table_index(op, &scattering->at, scattering->position);
    if (scattering->clears_errors) {
        LoopType type = loop_type(machine_of(op_result(op)->type.element));
        emit_store(emitter, scattering->errors, &in_table,
                   loop_constant(&emitter->builder, type, (Scalar){0}));
        return;
    }
    LoopOp *update = emit_element(emitter, op_operand(op, 2), &scattering->at);
    if (op->attributes.is_compensated)
        emit_compensated_add(scattering, &in_table, update);
    else
        emit_merged_store(emitter, scattering->table, &in_table, op->attributes.scalar, update);
}

/* Scatters the whole vectors of the last axis, and returns how many elements those cover. */
static const Size *emit_vectors(Scattering *scattering, const Size *extent) {
    Emitter *emitter = scattering->emitter;
    const Value *result = op_result(scattering->op);
    int lanes = emitter->builder.function->target->lanes;
    if (lanes == 1 || extent->range.most < lanes ||
        element_bytes(result->type.element) > LANE_BYTES ||
        !size_is(scattering->table->strides[value_rank(result) - 1], 1))
        return size_constant(emitter->sizes, 0);
    const Size *vectors = size_floordiv(extent, size_constant(emitter->sizes, lanes));
    Counter vector = count_to(emitter, "vector", vectors);
    emitter->lanes.lane = size_variable(emitter->sizes, "lane", (Range){0, lanes - 1});
    scattering->at.at[scattering->at.rank - 1] =
        size_add(size_scale(vector.value, lanes), emitter->lanes.lane);
    emit_update(scattering);
    emitter->lanes.lane = NULL;
    count_end(emitter, vector);
    return size_scale(vectors, lanes);
}

static void emit_owned_update(const Scattering *scattering) {
    Emitter *emitter = scattering->emitter;
    const ScatterPart *part = scattering->part;
    if (part->owners) {
        LoopOp *owner = emit_size(emitter, size_modulo(scattering->position, part->owners));
        loop_if(&emitter->builder,
                loop_binary(&emitter->builder, LOOP_EQUAL, owner, emit_size(emitter, part->owner)));
    }
    emit_update(scattering);
    if (part->owners) loop_close(&emitter->builder);
}

static void emit_from_axis(Scattering *scattering, int axis) {
    Emitter *emitter = scattering->emitter;
    if (axis == scattering->first_trailing) scattering->position = read_position(scattering);
    if (axis == scattering->at.rank) {
        emit_owned_update(scattering);
        return;
    }
    if (scattering->part->at.at[axis]) {
        scattering->at.at[axis] = scattering->part->at.at[axis];
        emit_from_axis(scattering, axis + 1);
        return;
    }
    const Size *extent = value_extent(op_operand(scattering->op, 2), axis);
    bool takes_lanes = axis == scattering->at.rank - 1 && axis >= scattering->first_trailing;
    const Size *done =
        takes_lanes ? emit_vectors(scattering, extent) : size_constant(emitter->sizes, 0);
    if (done == extent) return;
    Counter counter = count_from(emitter, "i", done, extent, 1);
    scattering->at.at[axis] = counter.value;
    emit_from_axis(scattering, axis + 1);
    count_end(emitter, counter);
}

int scatter_first_trailing(const Op *scatter) {
    return scatter->attributes.axis + value_rank(op_operand(scatter, 1)) -
           scatter->attributes.count;
}

void emit_scatter(Emitter *emitter, const Step *step, const ScatterPart *part) {
    const Op *op = step->op;
    const Attributes *scatter = &op->attributes;
    Scattering scattering = {emitter,
                             op,
                             part,
                             &step->storage,
                             &step->scratch,
                             .at = {.rank = value_rank(op_operand(op, 2))},
                             .first_trailing = scatter_first_trailing(op)};
    const Size *extent = value_extent(op_result(op), scatter->axis);
    bool may_be_empty = extent->range.least < 1;
    if (may_be_empty)
        loop_if(&emitter->builder, emit_less(emitter, size_constant(emitter->sizes, 0), extent));
    scattering.clears_errors = scatter->is_compensated;
    if (scattering.clears_errors) emit_from_axis(&scattering, 0);
    scattering.clears_errors = false;
    emit_from_axis(&scattering, 0);
    if (may_be_empty) loop_close(&emitter->builder);
}
