/* Lowers the steps that can make a call fail: the checks of an index and of a condition. */
#include "passes/lower/lowering.h"
#include "passes/math/formula.h"

void fail_if(Emitter *emitter, LoopOp *condition, LoopOp *context, Failure failure) {
    LoopBuilder *builder = &emitter->builder;
    const Interface *interface = builder->module->interface;
    LoopOp *zero = loop_i64(builder, 0);
    loop_if(builder, condition);
    LoopOp *fault = loop_get_field(builder, context, interface->context, CONTEXT_FAULT);
    loop_if(builder, loop_binary(builder, LOOP_NOT_EQUAL, fault,
                                 loop_constant(builder, fault->type, (Scalar){0})));
    loop_set_field(builder, fault, interface->fault, FAULT_WHERE, failure.where);
    loop_set_field(builder, fault, interface->fault, FAULT_INDEX,
                   failure.index ? failure.index : zero);
    loop_set_field(builder, fault, interface->fault, FAULT_LIMIT,
                   failure.limit ? failure.limit : zero);
    loop_close(builder);
    loop_return(builder, emit_status(emitter, failure.status));
    loop_close(builder);
}

LoopOp *emit_fails_check(Emitter *emitter, const Op *check, const Index *at) {
    LoopBuilder *builder = &emitter->builder;
    LoopOp *element = emit_element(emitter, LAST(check->operands), at);
    if (check->kind == OP_ENSURE)
        return loop_binary(builder, LOOP_XOR, element,
                           loop_constant(builder, element->type, (Scalar){.integer = 1}));
    LoopOp *index = loop_convert(builder, element, MACHINE_I64);
    LoopOp *is_negative = loop_binary(builder, LOOP_LESS, index, loop_i64(builder, 0));
    LoopOp *is_past =
        loop_binary(builder, LOOP_LESS_EQUAL, emit_size(emitter, check->attributes.length), index);
    return loop_binary(builder, LOOP_OR, is_negative, is_past);
}

void emit_check_at(Emitter *emitter, const Op *check, const Index *at, LoopOp *context) {
    LoopBuilder *builder = &emitter->builder;
    const char *where = span_place(builder->arena, span_in_user_code(check->span));
    LoopOp *fails = emit_fails_check(emitter, check, at);
    Failure failure = {.status = STATUS_FAILED};
    if (check->kind == OP_ENSURE) {
        where = string_format(builder->arena, "%s: %s", where, check->attributes.text);
    } else {
        failure.status = STATUS_BAD_INDEX;
        failure.index =
            loop_convert(builder, emit_element(emitter, LAST(check->operands), at), MACHINE_I64);
        failure.limit = emit_size(emitter, check->attributes.length);
    }
    failure.where = loop_string(builder, where);
    fail_if(emitter, fails, context, failure);
}

Shape checked_shape(const Op *check) {
    const Value *checked = LAST(check->operands);
    const Op *broadcast = value_defined_by(checked, OP_BROADCAST);
    Shape shape = checked->type.shape;
    for (int axis = 0; broadcast && axis < shape.rank; axis++)
        if (axes_find(&broadcast->attributes.axes, axis) < 0)
            shape.extents[axis] =
                size_min(shape.extents[axis], size_constant(shape.extents[axis]->owner, 1));
    return shape;
}

/* Looks at a row of 32-bit indices in whole vectors, and returns how many are known to pass. */
static const Size *count_passing(Emitter *emitter, const Op *check, Index at, const Size *extent) {
    LoopBuilder *builder = &emitter->builder;
    int lanes = builder->function->target->lanes;
    if (LAST(check->operands)->type.element != ELEMENT_I32 || lanes == 1 ||
        extent->range.most < lanes || check->attributes.length->range.most > INT32_MAX)
        return size_constant(emitter->sizes, 0);
    const Size *vectors = size_floordiv(extent, size_constant(emitter->sizes, lanes));
    LoopOp *zeros =
        loop_constant(builder, (LoopType){.machine = MACHINE_I32, .is_vector = true}, (Scalar){0});
    LoopOp *largest = loop_variable(builder, zeros, "largest");
    Counter vector = count_to(emitter, "vector", vectors);
    emitter->lanes.lane = size_variable(emitter->sizes, "lane", (Range){0, lanes - 1});
    at.at[at.rank - 1] = size_add(size_scale(vector.value, lanes), emitter->lanes.lane);
    LoopOp *index = emit_element(emitter, LAST(check->operands), &at);
    index = replace_where(builder, with_integer(builder, LOOP_LESS, index, 0), INT32_MAX, index);
    loop_assign(builder, largest,
                loop_binary(builder, LOOP_MAX, loop_read(builder, largest), index));
    emitter->lanes.lane = NULL;
    count_end(emitter, vector);
    LoopOp *worst =
        loop_convert(builder, largest_lane(builder, loop_read(builder, largest)), MACHINE_I64);
    LoopOp *pass =
        loop_binary(builder, LOOP_LESS, worst, emit_size(emitter, check->attributes.length));
    LoopOp *count = loop_select(builder, pass, emit_size(emitter, size_scale(vectors, lanes)),
                                loop_i64(builder, 0));
    return name_value(emitter, count, (Range){0, extent->range.most});
}

void emit_check(Emitter *emitter, const Op *check, LoopOp *context) {
    Shape shape = checked_shape(check);
    Counter counters[MAX_RANK] = {0};
    Index at = {.rank = shape.rank};
    for (int axis = 0; axis < at.rank; axis++) {
        const Size *first = axis == at.rank - 1
                                ? count_passing(emitter, check, at, shape.extents[axis])
                                : size_constant(emitter->sizes, 0);
        counters[axis] = count_from(emitter, "i", first, shape.extents[axis], 1);
        at.at[axis] = counters[axis].value;
    }
    emit_check_at(emitter, check, &at, context);
    for (int axis = at.rank - 1; axis >= 0; axis--)
        count_end(emitter, counters[axis]);
}
