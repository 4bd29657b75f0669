#include "tests/unit/codegen/self_check.h"

#include "support/integer.h"

#include <assert.h>
#include <math.h>
#include <string.h>

/* COUNT leaves a partial vector at every width. The results have ROOM, to catch stray stores. */
enum { COUNT = 39, ROOM = 48, UNTOUCHED = 77, DISTANCE = 3, DATA_BYTES = 1 << 20 };
enum {
    WRAPS = 1,
    CONSTANT_LEFT = 2,
    CONSTANT_RIGHT = 4,
    NO_VECTOR = 8,
    ONLY_VECTOR = 16,
    NO_DENORMALS = 32
};

typedef struct Case {
    LoopKind kind;
    Machine operands, result;
    int arity, flags;
} Case;

#define F32 MACHINE_F32
#define I32 MACHINE_I32
#define I64 MACHINE_I64
#define BOOL MACHINE_BOOL
// clang-format off
static const Case cases[] = {
    {LOOP_ADD, F32, F32, 2, 0}, {LOOP_SUBTRACT, F32, F32, 2, CONSTANT_LEFT},
    {LOOP_MULTIPLY, F32, F32, 2, CONSTANT_RIGHT}, {LOOP_DIVIDE, F32, F32, 2, 0},
    {LOOP_NEGATE, F32, F32, 1, 0}, {LOOP_SQRT, F32, F32, 1, 0}, {LOOP_FMA, F32, F32, 3, 0},
    {LOOP_MIN, F32, F32, 2, 0}, {LOOP_MAX, F32, F32, 2, 0}, {LOOP_MAX, F32, F32, 2, CONSTANT_LEFT},
    {LOOP_EQUAL, F32, BOOL, 2, 0}, {LOOP_NOT_EQUAL, F32, BOOL, 2, 0}, {LOOP_LESS, F32, BOOL, 2, 0},
    {LOOP_LESS_EQUAL, F32, BOOL, 2, CONSTANT_LEFT}, {LOOP_SELECT, F32, F32, 3, 0},
    {LOOP_CONVERT, F32, I32, 1, 0}, {LOOP_CONVERT, I32, F32, 1, 0}, {LOOP_BITCAST, I32, F32, 1, 0},
    {LOOP_ADD, I32, I32, 2, WRAPS | CONSTANT_RIGHT}, {LOOP_SUBTRACT, I32, I32, 2, WRAPS | CONSTANT_LEFT},
    {LOOP_MULTIPLY, I32, I32, 2, WRAPS}, {LOOP_MIN, I32, I32, 2, 0}, {LOOP_MAX, I32, I32, 2, 0},
    {LOOP_AND, I32, I32, 2, CONSTANT_RIGHT}, {LOOP_XOR, I32, I32, 2, 0},
    {LOOP_SHIFT_LEFT, I32, I32, 2, CONSTANT_LEFT}, {LOOP_SHIFT_RIGHT, I32, I32, 2, CONSTANT_RIGHT},
    {LOOP_SHIFT_SIGNED, I32, I32, 2, 0}, {LOOP_LESS, I32, BOOL, 2, 0},
    {LOOP_LESS_EQUAL, I32, BOOL, 2, 0}, {LOOP_EQUAL, I32, BOOL, 2, 0}, {LOOP_SELECT, I32, I32, 3, 0},
    {LOOP_AND, BOOL, BOOL, 2, 0}, {LOOP_OR, BOOL, BOOL, 2, 0}, {LOOP_XOR, BOOL, BOOL, 2, CONSTANT_RIGHT},
    {LOOP_EQUAL, BOOL, BOOL, 2, 0}, {LOOP_SELECT, BOOL, BOOL, 3, 0},
    {LOOP_SWAP_LANES, F32, F32, 1, ONLY_VECTOR}, {LOOP_SWAP_LANES, BOOL, BOOL, 1, ONLY_VECTOR},
    {LOOP_FIRST_LANE, F32, F32, 1, ONLY_VECTOR}, {LOOP_FIRST_LANE, BOOL, BOOL, 1, ONLY_VECTOR},
    {LOOP_LANES, I32, I32, 0, ONLY_VECTOR},
    {LOOP_MULTIPLY, I64, I64, 2, WRAPS | NO_VECTOR}, {LOOP_DIVIDE, I64, I64, 2, CONSTANT_RIGHT | NO_VECTOR},
    {LOOP_SHIFT_LEFT, I64, I64, 2, CONSTANT_LEFT | NO_VECTOR}, {LOOP_MIN, I64, I64, 2, NO_VECTOR},
    {LOOP_SHIFT_SIGNED, I64, I64, 2, CONSTANT_LEFT | NO_VECTOR},
    {LOOP_CONVERT, I64, I32, 1, NO_VECTOR}, {LOOP_CONVERT, I32, I64, 1, NO_VECTOR}};
// clang-format on

typedef struct Suite {
    Arena *arena;
    Module *tensors;
    Interface *interface;
    LoopModule *module;
    unsigned char *data;
    LoopBuilder main;
    LoopOp *weights;
} Suite;

static Machine stored(Machine machine) {
    return machine == BOOL ? I32 : machine;
}

static Machine operand_machine(const Case *test, int operand) {
    return test->kind == LOOP_SELECT && operand == 0 ? BOOL : test->operands;
}

static bool is_constant(const Case *test, int operand) {
    return operand < 2 && (test->flags & CONSTANT_LEFT << operand);
}

static Scalar operand_value(const Case *test, int operand, int index) {
    static const float reals[] = {1.0000001F, -0.0F, 0.0F,  -2.5F,     1e-45F,   3e38F, 0.1F,
                                  -1.0F,      NAN,   1e-7F, -INFINITY, INFINITY, 7.75F};
    static const int64_t integers[] = {0, -1,        INT32_MIN, -5, INT32_MAX, 12345,
                                       3, INT64_MIN, -999,      1,  1LL << 40};
    int pick = is_constant(test, operand) ? 3 : index + operand * (index / 7);
    Machine machine = operand_machine(test, operand);
    bool is_shift = test->kind >= LOOP_SHIFT_LEFT && test->kind <= LOOP_SHIFT_SIGNED;
    if (machine == BOOL) return (Scalar){.integer = pick % 3 != 1};
    if (is_shift && operand) return (Scalar){.integer = pick * 5 % (machine == I32 ? 32 : 64)};
    if (machine == F32 && test->flags & NO_DENORMALS &&
        fpclassify(reals[pick % 13]) == FP_SUBNORMAL)
        pick++;
    if (machine == F32)
        return (Scalar){.real = test->kind == LOOP_CONVERT ? pick * 0.75 - 9 : reals[pick % 13]};
    int64_t integer = integers[pick % COUNT_OF(integers)];
    return (Scalar){.integer = machine == I32 ? (int32_t)integer : integer};
}

static Scalar evaluate_reals(LoopKind kind, float a, float b, float c) {
    switch (kind) {
    case LOOP_ADD: return (Scalar){.real = a + b};
    case LOOP_SUBTRACT: return (Scalar){.real = a - b};
    case LOOP_MULTIPLY: return (Scalar){.real = a * b};
    case LOOP_DIVIDE: return (Scalar){.real = a / b};
    case LOOP_NEGATE: return (Scalar){.real = -a};
    case LOOP_SQRT: return (Scalar){.real = sqrtf(a)};
    case LOOP_FMA: return (Scalar){.real = fmaf(a, b, c)};
    case LOOP_MIN: return (Scalar){.real = a < b ? a : b};
    case LOOP_MAX: return (Scalar){.real = a > b ? a : b};
    case LOOP_EQUAL: return (Scalar){.integer = a == b};
    case LOOP_NOT_EQUAL: return (Scalar){.integer = a != b};
    case LOOP_LESS: return (Scalar){.integer = a < b};
    case LOOP_LESS_EQUAL: return (Scalar){.integer = a <= b};
    default: return (Scalar){.integer = (int64_t)a};
    }
}

static int64_t evaluate_integers(const Case *test, int64_t a, int64_t b) {
    uint64_t bits = test->operands == I32 ? (uint32_t)a : (uint64_t)a;
    switch (test->kind) {
    case LOOP_ADD: return (int64_t)(bits + (uint64_t)b);
    case LOOP_SUBTRACT: return (int64_t)(bits - (uint64_t)b);
    case LOOP_MULTIPLY: return (int64_t)(bits * (uint64_t)b);
    case LOOP_DIVIDE: return a / b;
    case LOOP_MIN: return smaller(a, b);
    case LOOP_MAX: return larger(a, b);
    case LOOP_AND: return a & b;
    case LOOP_OR: return a | b;
    case LOOP_XOR: return a ^ b;
    case LOOP_SHIFT_LEFT: return (int64_t)(bits << b);
    case LOOP_SHIFT_RIGHT: return (int64_t)(bits >> b);
    case LOOP_SHIFT_SIGNED: return a >> b;
    case LOOP_EQUAL: return a == b;
    case LOOP_LESS: return a < b;
    case LOOP_LESS_EQUAL: return a <= b;
    default: return a;
    }
}

static Scalar expected_value(const Case *test, int index, int lanes) {
    Scalar a = operand_value(test, 0, index), b = operand_value(test, 1, index);
    Scalar c = operand_value(test, 2, index);
    if (test->kind == LOOP_LANES) return (Scalar){.integer = index % lanes};
    if (test->kind == LOOP_FIRST_LANE) return operand_value(test, 0, index - index % lanes);
    if (test->kind == LOOP_SWAP_LANES)
        return (index ^ DISTANCE) < COUNT ? operand_value(test, 0, index ^ DISTANCE) : (Scalar){0};
    if (test->kind == LOOP_SELECT) return a.integer ? b : c;
    if (test->operands == F32)
        return evaluate_reals(test->kind, (float)a.real, (float)b.real, (float)c.real);
    if (test->result != F32)
        return (Scalar){.integer = evaluate_integers(test, a.integer, b.integer)};
    union {
        int32_t bits;
        float real;
    } both = {(int32_t)a.integer};
    return (Scalar){.real = test->kind == LOOP_BITCAST ? both.real : (float)a.integer};
}

/* Adds ROOM values to the weights, and returns the main function's pointer to them. */
static LoopOp *embed(Suite *suite, Machine machine, const Scalar *values) {
    Parameter *parameter = NEW(suite->arena, Parameter);
    Element element = machine == F32 ? ELEMENT_F32 : machine == I64 ? ELEMENT_I64 : ELEMENT_I32;
    *parameter = (Parameter){"x*/y \"?\?/",
                             .type = {element, {1, {size_constant(&suite->tensors->sizes, ROOM)}}}};
    int64_t offset = suite->interface->packed_size;
    size_t size = (size_t)element_bytes(element);
    assert(offset + ROOM * size <= DATA_BYTES);
    for (size_t i = 0; i < ROOM; i++) {
        float real = (float)values[i].real;
        memcpy(suite->data + offset + i * size, machine == F32 ? (void *)&real : &values[i], size);
    }
    PUSH(suite->arena, suite->interface->weights, (PackedWeight){parameter, offset});
    suite->interface->packed_size += (int64_t)(ROOM * size);
    if (!offset) PUSH(suite->arena, suite->interface->parameters, parameter);
    return loop_offset(&suite->main, suite->weights, loop_i64(&suite->main, offset),
                       loop_pointer_type(stored(machine), true));
}

static LoopBuilder begin(Suite *suite, const Target *target, LoopType result) {
    const char *name = string_format(suite->arena, "probe_%d", suite->module->functions.count);
    return loop_function_begin(suite->module, target, name, LINKAGE_PRIVATE, result);
}

static const LoopFunction *finish(LoopBuilder *builder) {
    return loop_module_add(builder->module, loop_function_end(builder));
}

static void require(Suite *suite, LoopOp *condition, const char *name) {
    loop_if(&suite->main, condition);
    loop_else(&suite->main);
    loop_return(&suite->main, loop_string(&suite->main, name));
    loop_close(&suite->main);
}

/* (got, expected) -> whether the bits agree, or both are NaN. */
static const LoopFunction *comparer(Suite *suite, Machine machine) {
    const char *name = string_format(suite->arena, "probe_same_%s", machine_name(machine));
    if (loop_module_find(suite->module, name)) return loop_module_find(suite->module, name);
    LoopBuilder builder = begin(suite, suite->main.function->target, loop_type(BOOL)),
                *b = &builder;
    builder.function->name = name;
    LoopOp *got = loop_argument(b, loop_pointer_type(machine, true), "got");
    LoopOp *expected = loop_argument(b, loop_pointer_type(machine, true), "expected");
    LoopOp *all =
        loop_variable(b, loop_constant(b, loop_type(BOOL), (Scalar){.integer = 1}), "all");
    LoopOp *i = loop_for(b, "i", loop_i64(b, 0), loop_i64(b, ROOM), 1)->counter;
    LoopOp *x = loop_load(b, got, i), *y = loop_load(b, expected, i);
    LoopOp *same = loop_binary(b, LOOP_EQUAL, x, y);
    if (machine == F32)
        same = loop_binary(b, LOOP_OR,
                           loop_binary(b, LOOP_EQUAL, loop_bitcast(b, x), loop_bitcast(b, y)),
                           loop_binary(b, LOOP_AND, loop_binary(b, LOOP_NOT_EQUAL, x, x),
                                       loop_binary(b, LOOP_NOT_EQUAL, y, y)));
    loop_assign(b, all, loop_binary(b, LOOP_AND, loop_read(b, all), same));
    loop_close(b);
    loop_return(b, loop_read(b, all));
    return finish(b);
}

static Scalar untouched(Machine machine) {
    return machine == F32 ? (Scalar){.real = UNTOUCHED} : (Scalar){.integer = UNTOUCHED};
}

/* (operands, count, expected) -> whether the case holds. The names are ones that C can't take. */
static const LoopFunction *build_case(Suite *suite, const Target *target, const Case *test,
                                      bool is_vector) {
    static const char *const names[] = {"int", "PROBE_OK", "probe_f32x8"};
    Machine result = stored(test->result);
    const LoopFunction *compare = comparer(suite, result);
    LoopBuilder builder = begin(suite, target, loop_type(BOOL)), *b = &builder;
    PUSH(suite->arena, b->function->comments, "x*/y /* ?\?/\n\xe2\x80\xae\xe2\x80\xac\xff \\");
    b->function->pointers_are_distinct = true;
    assert(test->arity <= COUNT_OF(names));
    LoopOp *values[3] = {0}, *out = loop_local_array(b, result, ROOM, "0");
    for (int i = 0; i < test->arity; i++)
        values[i] =
            loop_argument(b, loop_pointer_type(stored(operand_machine(test, i)), true), names[i]);
    LoopOp *end = loop_argument(b, loop_type(I64), "v1");
    LoopOp *expected = loop_argument(b, loop_pointer_type(result, true), "a.b");
    LoopOp *index = loop_for(b, "a_b", loop_i64(b, 0), loop_i64(b, ROOM), 1)->counter;
    loop_store(b, out, index, loop_constant(b, loop_type(result), untouched(result)), NULL);
    loop_close(b);

    int step = is_vector ? target->lanes : 1;
    index = loop_for(b, "a_b", loop_i64(b, 0), end, step)->counter;
    LoopOp *left = loop_binary(b, LOOP_SUBTRACT, end, index);
    LoopOp *count = is_vector ? loop_binary(b, LOOP_MIN, left, loop_i64(b, step)) : NULL;
    for (int i = 0; i < test->arity; i++) {
        LoopType type = {operand_machine(test, i), .is_vector = is_vector};
        values[i] = is_vector ? loop_load_vector(b, values[i], index, count)
                              : loop_load(b, values[i], index);
        if (type.machine == BOOL)
            values[i] = loop_binary(b, LOOP_NOT_EQUAL, values[i], loop_i32(b, 0));
        if (is_constant(test, i)) values[i] = loop_constant(b, type, operand_value(test, i, 0));
    }
    LoopType type = {test->result, .is_vector = is_vector && test->kind != LOOP_FIRST_LANE};
    LoopOp *value = loop_emit(b, (LoopOp){test->kind, type, .operands = {values, test->arity, 0},
                                          .number = DISTANCE, .wraps = test->flags & WRAPS});
    if (is_vector) value = loop_splat(b, value);
    if (test->result == BOOL) value = loop_select(b, value, loop_i32(b, 1), loop_i32(b, 0));
    loop_store(b, out, index, value, count);
    loop_close(b);
    loop_return(b, loop_call(b, compare, LOOP_OPS(out, expected)));
    return finish(b);
}

static void check_case(Suite *suite, const Target *target, const Case *test, bool is_vector) {
    Scalar values[ROOM];
    LoopOps arguments = {0};
    for (int operand = 0; operand < test->arity; operand++) {
        for (int i = 0; i < ROOM; i++)
            values[i] = operand_value(test, operand, i);
        PUSH(suite->arena, arguments, embed(suite, operand_machine(test, operand), values));
    }
    for (int i = 0; i < ROOM; i++)
        values[i] = i < COUNT ? expected_value(test, i, target->lanes) : untouched(test->result);
    PUSH(suite->arena, arguments, loop_i64(&suite->main, COUNT));
    PUSH(suite->arena, arguments, embed(suite, test->result, values));
    require(suite, loop_call(&suite->main, build_case(suite, target, test, is_vector), arguments),
            string_format(suite->arena, "%s %s %s of %s", target->name,
                          is_vector ? "vector" : "scalar", loop_info(test->kind)->name,
                          machine_name(test->operands)));
}

/* Reads that must not be moved past the assignments and stores which follow them. */
static void check_ordering(Suite *suite, const Target *target) {
    LoopBuilder builder = begin(suite, target, loop_type(I64)), *b = &builder;
    LoopOp *steps = loop_argument(b, loop_type(I64), NULL), *zero = loop_i64(b, 0);
    LoopOp *x = loop_variable(b, zero, NULL), *y = loop_variable(b, loop_i64(b, 1), NULL);
    loop_assign(b, loop_variable(b, zero, "never read"), steps);
    LoopOp *cell = loop_local_array(b, I64, 1, NULL);
    loop_store(b, cell, zero, zero, NULL);
    loop_for(b, NULL, zero, steps, 1)->unroll = 4;
    LoopOp *old_x = loop_read(b, x), *old_cell = loop_load(b, cell, zero);
    LoopOp *sum = loop_binary(b, LOOP_ADD, old_x, loop_read(b, y));
    loop_assign(b, x, loop_read(b, y));
    loop_assign(b, y, sum);
    loop_store(b, cell, zero, loop_read(b, x), NULL);
    loop_assign(b, x, loop_binary(b, LOOP_ADD, loop_read(b, x), old_cell));
    loop_close(b);
    LoopOp *scale = loop_binary(b, LOOP_MULTIPLY, loop_i64(b, 100000), loop_i64(b, 100000));
    loop_return(b, loop_binary(b, LOOP_MULTIPLY, loop_read(b, x), scale));

    int64_t state[3] = {0, 1, 0};
    for (int step = 0; step < 11; step++)
        memcpy(state, (int64_t[]){state[1] + state[2], state[0] + state[1], state[1]},
               sizeof state);
    LoopBuilder *caller = &suite->main;
    LoopOp *got = loop_call(caller, finish(b), LOOP_OPS(loop_i64(caller, 11)));
    require(suite, loop_binary(caller, LOOP_EQUAL, got, loop_i64(caller, state[0] * 10000000000)),
            "ordering");
}

/* a * a + c is 0 in two roundings but not in one, and a denormal only survives outside the mode. */
static void check_rounding(Suite *suite, const Target *target) {
    LoopBuilder builder = begin(suite, target, loop_type(I32)), *b = &builder;
    LoopOp *data = loop_argument(b, loop_pointer_type(F32, false), NULL);
    LoopOp *a = loop_load(b, data, loop_i64(b, 0)), *c = loop_load(b, data, loop_i64(b, 1));
    loop_return(b,
                loop_bitcast(b, loop_binary(b, LOOP_ADD, loop_binary(b, LOOP_MULTIPLY, a, a), c)));
    const LoopFunction *square_and_add = finish(b);

    b = &suite->main;
    Scalar inexact[ROOM] = {{.real = 1 + 0x1p-23}, {.real = -1 - 0x1p-22}};
    Scalar tiny[ROOM] = {{.real = 0x1p-70}};
    LoopOps small = LOOP_OPS(embed(suite, F32, tiny));
    LoopOp *sum = loop_call(b, square_and_add, LOOP_OPS(embed(suite, F32, inexact)));
    require(suite, loop_binary(b, LOOP_EQUAL, sum, loop_i32(b, 0)), "no contraction");
    if (!target->can_flush_denormals) return;
    LoopOp *saved = loop_emit(b, (LoopOp){LOOP_ENTER_FLUSH, .type = loop_type(I64)});
    LoopOp *inside = loop_call(b, square_and_add, small);
    loop_emit(b, (LoopOp){LOOP_LEAVE_FLUSH, .operands = LOOP_OPS(saved)});
    LoopOp *outside = loop_call(b, square_and_add, small);
    require(suite, loop_binary(b, LOOP_EQUAL, inside, loop_i32(b, 0)), "flushing");
    require(suite, loop_binary(b, LOOP_EQUAL, outside, loop_i32(b, 1 << 9)), "restoring");
}

static void check_target(Suite *suite, const Target *target) {
    loop_if(&suite->main, loop_emit(&suite->main, (LoopOp){LOOP_SUPPORTS, loop_type(BOOL),
                                                           .number = target->instruction_set}));
    for (const Case *test = cases; test < cases + COUNT_OF(cases); test++) {
        if (test->kind == LOOP_FMA && !target->has_fused_multiply_add) continue;
        /* Scalar code differs little between instruction sets. */
        bool is_typical =
            target->instruction_set != ISA_AVX512 && target->instruction_set != ISA_SSE2;
        if (is_typical && !(test->flags & ONLY_VECTOR)) check_case(suite, target, test, false);
        /* Helium's vectors always flush them. */
        Case of_vectors = *test;
        if (target->instruction_set == ISA_HELIUM) of_vectors.flags |= NO_DENORMALS;
        if (target->lanes > 1 && !(test->flags & NO_VECTOR))
            check_case(suite, target, &of_vectors, true);
    }
    check_ordering(suite, target);
    check_rounding(suite, target);
    loop_close(&suite->main);
}

SelfCheck self_check_create(Arena *arena, const char *platform) {
    Module *tensors = module_create(arena);
    Suite suite = {arena, tensors, interface_create(tensors, "probe", false),
                   NEW(arena, LoopModule), .data = arena_allocate(arena, DATA_BYTES)};
    LoopModule *module = suite.module;
    *module = (LoopModule){arena, .interface = suite.interface};
    bool is_known = platform_from_name(platform, &module->platform, &(Error){.arena = arena});
    assert(is_known);
    suite.main = loop_function_begin(module, module->platform.targets[module->platform.count - 1],
                                     "probe_check", LINKAGE_EXPORTED,
                                     loop_named_pointer_type("const char *", true));
    suite.weights = loop_argument(&suite.main, suite.interface->weights_type, "weights");
    for (int i = 0; i < module->platform.count; i++)
        check_target(&suite, module->platform.targets[i]);
    loop_return(&suite.main, loop_string(&suite.main, ""));
    finish(&suite.main);
    return (SelfCheck){module, {.bytes = suite.data}};
}
