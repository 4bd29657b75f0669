/* One constructor for each operation of the loop IR. */
#include "ir/loop/build.h"

#include <assert.h>

LoopOp *loop_named(LoopOp *op, const char *name) {
    if (!op->name && op->kind > LOOP_ARGUMENT) op->name = name;
    return op;
}

LoopOp *loop_constant(LoopBuilder *builder, LoopType type, Scalar value) {
    if (type.machine == MACHINE_F32) value.real = (float)value.real;
    return loop_emit(builder, (LoopOp){LOOP_CONSTANT, type, .constant = value});
}

LoopOp *loop_f32(LoopBuilder *builder, double value) {
    return loop_constant(builder, loop_type(MACHINE_F32), (Scalar){.real = value});
}

LoopOp *loop_i32(LoopBuilder *builder, int64_t value) {
    return loop_constant(builder, loop_type(MACHINE_I32), (Scalar){.integer = (int32_t)value});
}

LoopOp *loop_i64(LoopBuilder *builder, int64_t value) {
    return loop_constant(builder, loop_type(MACHINE_I64), (Scalar){.integer = value});
}

LoopOp *loop_string(LoopBuilder *builder, const char *text) {
    LoopType type = loop_named_pointer_type("const char *", true);
    return loop_emit(builder, (LoopOp){LOOP_STRING, type, .text = text});
}

LoopOp *loop_lanes(LoopBuilder *builder) {
    return loop_emit(builder, (LoopOp){LOOP_LANES, .type = loop_vector_type(MACHINE_I32)});
}

bool loop_is_integer(const LoopOp *op, int64_t value) {
    return op->kind == LOOP_CONSTANT && !machine_is_float(op->type.machine) &&
           op->constant.integer == value;
}

LoopOp *loop_splat(LoopBuilder *builder, LoopOp *operand) {
    if (operand->type.is_vector) return operand;
    LoopType type = loop_vector_type(operand->type.machine);
    if (operand->kind == LOOP_CONSTANT) return loop_constant(builder, type, operand->constant);
    return loop_emit(builder, (LoopOp){LOOP_SPLAT, type, .operands = LOOP_OPS(operand)});
}

/* An operation lane by lane, which is a vector if any operand is. */
static LoopOp *emit_lanewise(LoopBuilder *builder, LoopOp pattern, Machine machine) {
    pattern.type = loop_type(machine);
    EACH (i, pattern.operands)
        pattern.type.is_vector |= pattern.operands.items[i]->type.is_vector;
    if (pattern.type.is_vector)
        EACH (i, pattern.operands)
            pattern.operands.items[i] = loop_splat(builder, pattern.operands.items[i]);
    return loop_emit(builder, pattern);
}

LoopOp *loop_unary(LoopBuilder *builder, LoopKind kind, LoopOp *operand) {
    return emit_lanewise(builder, (LoopOp){kind, .operands = LOOP_OPS(operand)},
                         operand->type.machine);
}

static bool is_neutral(LoopKind kind, const LoopOp *operand) {
    if (operand->type.is_vector) return false;
    if (kind == LOOP_MULTIPLY) return loop_is_integer(operand, 1);
    return (kind == LOOP_ADD || kind == LOOP_OR) && loop_is_integer(operand, 0);
}

static LoopOp *emit_binary(LoopBuilder *builder, LoopKind kind, LoopOp *left, LoopOp *right,
                           bool wraps) {
    assert(left->type.machine == right->type.machine);
    if (is_neutral(kind, left)) return right;
    if (is_neutral(kind == LOOP_SUBTRACT ? LOOP_ADD : kind, right)) return left;
    bool compares = kind >= LOOP_EQUAL && kind <= LOOP_LESS_EQUAL;
    return emit_lanewise(builder, (LoopOp){kind, .operands = LOOP_OPS(left, right), .wraps = wraps},
                         compares ? MACHINE_BOOL : left->type.machine);
}

LoopOp *loop_binary(LoopBuilder *builder, LoopKind kind, LoopOp *left, LoopOp *right) {
    return emit_binary(builder, kind, left, right, false);
}

LoopOp *loop_wrapping(LoopBuilder *builder, LoopKind kind, LoopOp *left, LoopOp *right) {
    return emit_binary(builder, kind, left, right, !machine_is_float(left->type.machine));
}

LoopOp *loop_multiply_add(LoopBuilder *builder, LoopOp *a, LoopOp *b, LoopOp *c) {
    if (!machine_is_float(a->type.machine) || !builder->function->target->has_fused_multiply_add)
        return loop_wrapping(builder, LOOP_ADD, loop_wrapping(builder, LOOP_MULTIPLY, a, b), c);
    return emit_lanewise(builder, (LoopOp){LOOP_FMA, .operands = LOOP_OPS(a, b, c)},
                         a->type.machine);
}

LoopOp *loop_dot(LoopBuilder *builder, Dot dot, LoopOps operands) {
    LoopOp pattern = {LOOP_DOT, loop_type(MACHINE_I32), .operands = operands, .number = dot};
    return dot == DOT_ADD_ACROSS ? loop_emit(builder, pattern)
                                 : emit_lanewise(builder, pattern, MACHINE_I32);
}

LoopOp *loop_select(LoopBuilder *builder, LoopOp *condition, LoopOp *if_true, LoopOp *if_false) {
    LoopOp pattern = {LOOP_SELECT, .operands = LOOP_OPS(condition, if_true, if_false)};
    if (if_true->type.machine == MACHINE_POINTER) {
        pattern.type = if_true->type;
        return loop_emit(builder, pattern);
    }
    return emit_lanewise(builder, pattern, if_true->type.machine);
}

LoopOp *loop_convert(LoopBuilder *builder, LoopOp *operand, Machine machine) {
    if (operand->type.machine == machine) return operand;
    return emit_lanewise(builder, (LoopOp){LOOP_CONVERT, .operands = LOOP_OPS(operand)}, machine);
}

LoopOp *loop_bitcast(LoopBuilder *builder, LoopOp *operand) {
    static const Machine others[MACHINE_COUNT] = {[MACHINE_F32] = MACHINE_I32,
                                                  [MACHINE_I32] = MACHINE_F32,
                                                  [MACHINE_F64] = MACHINE_I64,
                                                  [MACHINE_I64] = MACHINE_F64};
    if (operand->kind == LOOP_BITCAST) return operand->operands.items[0];
    return emit_lanewise(builder, (LoopOp){LOOP_BITCAST, .operands = LOOP_OPS(operand)},
                         others[operand->type.machine]);
}

LoopOp *loop_swap_lanes(LoopBuilder *builder, LoopOp *vector, int distance) {
    return loop_emit(builder, (LoopOp){LOOP_SWAP_LANES, vector->type, .operands = LOOP_OPS(vector),
                                       .number = distance});
}

LoopOp *loop_shuffle(LoopBuilder *builder, LoopOp *first, LoopOp *second, const int *sources) {
    LoopOp pattern = {LOOP_SHUFFLE, loop_vector_type(MACHINE_F32),
                      .operands =
                          LOOP_OPS(loop_splat(builder, first), loop_splat(builder, second))};
    int lanes = builder->function->target->lanes;
    for (int i = 0; i < lanes; i++) {
        pattern.number |= (int64_t)((uint64_t)(sources[i] % lanes) << 4 * i);
        pattern.constant.integer |= (int64_t)(sources[i] / lanes) << i;
    }
    return loop_emit(builder, pattern);
}

LoopOp *loop_offset(LoopBuilder *builder, LoopOp *pointer, LoopOp *bytes, LoopType type) {
    return loop_emit(builder, (LoopOp){LOOP_OFFSET, type, .operands = LOOP_OPS(pointer, bytes)});
}

LoopOp *loop_advance(LoopBuilder *builder, LoopOp *pointer, LoopOp *elements) {
    if (loop_is_integer(elements, 0)) return pointer;
    return loop_emit(
        builder, (LoopOp){LOOP_ADVANCE, pointer->type, .operands = LOOP_OPS(pointer, elements)});
}

LoopOp *loop_load(LoopBuilder *builder, LoopOp *pointer, LoopOp *index) {
    LoopType type = loop_type(pointer->type.pointee);
    type.is_const = type.machine == MACHINE_POINTER;
    return loop_emit(builder, (LoopOp){LOOP_LOAD, type, .operands = LOOP_OPS(pointer, index),
                                       .is_invariant = pointer->type.is_const});
}

LoopOp *loop_load_vector(LoopBuilder *builder, LoopOp *pointer, LoopOp *index, LoopOp *count) {
    LoopOp *operands[] = {pointer, index, count};
    Machine machine =
        machine_is_narrow(pointer->type.pointee) ? MACHINE_I32 : pointer->type.pointee;
    return loop_emit(builder, (LoopOp){LOOP_LOAD, loop_vector_type(machine),
                                       .operands = {operands, count ? 3 : 2, 0},
                                       .is_invariant = pointer->type.is_const});
}

void loop_store(LoopBuilder *builder, LoopOp *pointer, LoopOp *index, LoopOp *value,
                LoopOp *count) {
    LoopOp *operands[] = {pointer, index, value, count};
    loop_emit(builder, (LoopOp){LOOP_STORE, .operands = {operands, count ? 4 : 3, 0}});
}

LoopOp *loop_local_array(LoopBuilder *builder, Machine element, int64_t count, const char *name) {
    return loop_emit(builder, (LoopOp){LOOP_LOCAL, loop_pointer_type(element, false), .name = name,
                                       .number = count});
}

LoopOp *loop_local_record(LoopBuilder *builder, const Record *record) {
    return loop_emit(builder, (LoopOp){LOOP_LOCAL, loop_pointer_type(MACHINE_VOID, false),
                                       .number = 1, .record = record});
}

LoopOp *loop_get_field(LoopBuilder *builder, LoopOp *pointer, const Record *record, int field) {
    const Field *declared = &record->fields.items[field];
    return loop_emit(builder,
                     (LoopOp){LOOP_GET_FIELD, declared->type, .operands = LOOP_OPS(pointer),
                              .name = declared->name, .number = field, .record = record});
}

void loop_set_field(LoopBuilder *builder, LoopOp *pointer, const Record *record, int field,
                    LoopOp *value) {
    loop_emit(builder, (LoopOp){LOOP_SET_FIELD, .operands = LOOP_OPS(pointer, value),
                                .number = field, .record = record});
}

LoopOp *loop_variable(LoopBuilder *builder, LoopOp *first_value, const char *name) {
    return loop_emit(builder, (LoopOp){LOOP_VARIABLE, first_value->type,
                                       .operands = LOOP_OPS(first_value), .name = name});
}

LoopOp *loop_read(LoopBuilder *builder, LoopOp *variable) {
    return loop_emit(builder, (LoopOp){LOOP_READ, variable->type, .operands = LOOP_OPS(variable)});
}

void loop_assign(LoopBuilder *builder, LoopOp *variable, LoopOp *value) {
    if (variable->type.is_vector) value = loop_splat(builder, value);
    loop_emit(builder, (LoopOp){LOOP_ASSIGN, .operands = LOOP_OPS(variable, value)});
}

LoopOp *loop_call(LoopBuilder *builder, const LoopFunction *function, LoopOps arguments) {
    return loop_emit(builder, (LoopOp){LOOP_CALL, function->result, .operands = arguments,
                                       .function = function});
}

LoopOp *loop_call_method(LoopBuilder *builder, LoopOp *table, const Record *record, int field,
                         LoopType result, LoopOps arguments) {
    LoopOps operands = LOOP_OPS(table, loop_get_field(builder, table, record, 1));
    EACH (i, arguments)
        PUSH(builder->arena, operands, arguments.items[i]);
    return loop_emit(builder, (LoopOp){LOOP_CALL_FIELD, result, .operands = operands,
                                       .number = field, .record = record});
}

void loop_return(LoopBuilder *builder, LoopOp *value) {
    loop_emit(builder, (LoopOp){LOOP_RETURN, .operands = {&value, value ? 1 : 0, 0}});
}

void loop_break_if(LoopBuilder *builder, LoopOp *condition) {
    loop_if(builder, condition);
    loop_emit(builder, (LoopOp){.kind = LOOP_BREAK});
    loop_close(builder);
}
