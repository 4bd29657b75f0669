/* Lowers the steps that can make a call fail: the checks of an index and of a condition. */
#include "passes/cpu/lower/lowering.h"

typedef struct Failure {
    Status status;
    const char *where;
    LoopOp *index, *limit;
} Failure;

static void fail_if(Emitter *emitter, LoopOp *condition, LoopOp *context, Failure failure) {
    LoopBuilder *builder = &emitter->builder;
    const Interface *interface = builder->module->interface;
    loop_if(builder, condition);
    LoopOp *fault = loop_get_field(builder, context, interface->context, CONTEXT_FAULT);
    loop_if(builder, loop_binary(builder, LOOP_NOT_EQUAL, fault,
                                 loop_constant(builder, fault->type, (Scalar){0})));
    loop_set_field(builder, fault, interface->fault, FAULT_WHERE,
                   loop_string(builder, failure.where));
    loop_set_field(builder, fault, interface->fault, FAULT_INDEX, failure.index);
    loop_set_field(builder, fault, interface->fault, FAULT_LIMIT, failure.limit);
    loop_close(builder);
    loop_return(builder, emit_status(emitter, failure.status));
    loop_close(builder);
}

static void check_element(Emitter *emitter, const Op *check, LoopOp *element, LoopOp *context) {
    LoopBuilder *builder = &emitter->builder;
    const char *where = span_place(builder->arena, span_in_user_code(check->span));
    LoopOp *zero = loop_i64(builder, 0);
    if (check->kind == OP_ENSURE) {
        LoopOp *yes = loop_constant(builder, element->type, (Scalar){.integer = 1});
        where = string_format(builder->arena, "%s: %s", where, check->attributes.text);
        fail_if(emitter, loop_binary(builder, LOOP_XOR, element, yes), context,
                (Failure){STATUS_FAILED, where, zero, zero});
        return;
    }
    LoopOp *index = loop_convert(builder, element, MACHINE_I64);
    LoopOp *limit = emit_size(emitter, check->attributes.length);
    LoopOp *is_negative = loop_binary(builder, LOOP_LESS, index, zero);
    LoopOp *is_past = loop_binary(builder, LOOP_LESS_EQUAL, limit, index);
    fail_if(emitter, loop_binary(builder, LOOP_OR, is_negative, is_past), context,
            (Failure){STATUS_BAD_INDEX, where, index, limit});
}

void emit_check(Emitter *emitter, const Op *check, LoopOp *context) {
    const Value *checked = LAST(check->operands);
    const Op *broadcast = value_defined_by(checked, OP_BROADCAST);
    Counter counters[MAX_RANK] = {0};
    Index at = {.rank = value_rank(checked)};
    for (int axis = 0; axis < at.rank; axis++) {
        const Size *extent = value_extent(checked, axis);
        if (broadcast && axes_find(&broadcast->attributes.axes, axis) < 0)
            extent = size_min(extent, size_constant(emitter->sizes, 1));
        counters[axis] = count_to(emitter, "i", extent);
        at.at[axis] = counters[axis].value;
    }
    check_element(emitter, check, emit_element(emitter, checked, &at), context);
    for (int axis = at.rank - 1; axis >= 0; axis--)
        count_end(emitter, counters[axis]);
}
