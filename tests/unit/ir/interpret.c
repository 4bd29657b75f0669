/* The interpreter against results worked out from the definitions in ir/tensor/tensor.h. */
#include "tests/common/ir_text.h"

#include "ir/interpret/interpret.h"

static const char *describe(Arena *arena, const Array *array) {
    Text text = {.arena = arena};
    text_append(&text, array_type_string(arena, array));
    for (int64_t i = 0; i < array_count(array); i++)
        text_format(&text, " %g", scalar_to_double(array->element, array->data[i]));
    return text_string(&text);
}

/* Describes %r, or the error, after `ops` have run with this T. */
static const char *run_with(Arena *arena, const char *ops, int64_t length,
                            const InterpretOptions *options) {
    const Module *module = module_of(
        arena, string_format(arena,
                             "sluice-ir dim T variable t function f() -> (r) dimensions=[T] {\n"
                             "%%m = constant data=[1, 2, 3, 4, 5, 6] : f32[2, 3]\n"
                             "%%v = constant data=[1, 2, 3, 4, 5, 6] : f32[6]\n"
                             "%%one = constant data=1 : f32[]\n%s\nyield %%r }",
                             ops));
    Bindings bindings = {0};
    PUSH(arena, bindings, (Binding){module->dimensions.items[0], length});
    Error error = {.arena = arena};
    Array result;
    if (!interpret(module, module->functions.items[0], &bindings, NULL, NULL, &result, options,
                   &error)) {
        assert_null(result.data);
        assert_int_equal(error.fault, FAULT_INPUT);
        return string_format(arena, "line %d: %s", error.span.line, error.message);
    }
    const char *description = describe(arena, &result);
    array_free(&result);
    return description;
}

static void assert_cases(Arena *arena, const char *const (*cases)[2], int count) {
    for (int i = 0; i < count; i++)
        assert_string_equal(run_with(arena, cases[i][0], 3, NULL), cases[i][1]);
}

static void arithmetic(void **state) {
    static const char *const cases[][2] = {
        {"%r = size start=2*T + 1 : i64[]", "i64[] 7"},
        {"%r = iota start=-1 : i64[T]", "i64[3] -1 0 1"},
        {"%0 = negate %m : f32[2, 3] %r = convert %0 : i32[2, 3]", "i32[2, 3] -1 -2 -3 -4 -5 -6"},
        {"%0 = constant data=[2, 2, 2, 9, 9, 0] : f32[6] %1 = less %v, %0 : bool[6]"
         "%r = select %1, %0, %v : f32[6]",
         "f32[6] 2 2 3 9 9 6"},
        {"%r = contract %m, %m left=[0, 2] right=[1, 2] axes=[0, 1] : f32[2, 2]",
         "f32[2, 2] 14 32 32 77"},
        {"%r = contract %m, %m left=[0, 1] right=[0, 1] axes=[1] : f32[3]", "f32[3] 17 29 45"},
        {"%r = contract %m, %m left=[0, 1] right=[0, 1] axes=[] : f32[]", "f32[] 91"},
        {"%r = contract %m, %one left=[0, 1] right=[] axes=[1, 0] : f32[3, 2]",
         "f32[3, 2] 1 4 2 5 3 6"},
        {"%0 = constant data=[65536, 3] : i32[2]"
         "%r = contract %0, %0 left=[0] right=[0] axes=[] : i32[]",
         "i32[] 9"},
        {"%0 = constant data=[] : f32[2, 0]"
         "%r = contract %0, %0 left=[0, 1] right=[0, 1] axes=[0] : f32[2]",
         "f32[2] 0 0"},
        {"%r = reduce %m by=add axes=[0] : f32[3]", "f32[3] 5 7 9"},
        {"%r = reduce %m by=multiply axes=[1] : f32[2]", "f32[2] 6 120"},
        {"%0 = constant data=[] : f32[0] %r = reduce %0 by=max axes=[0] : f32[]", "f32[] -inf"},
    };
    assert_cases(*state, cases, COUNT_OF(cases));
}

static void movement(void **state) {
    static const char *const cases[][2] = {
        {"%0 = store %v : f32[6] %r = reshape %0 : f32[3, 2]", "f32[3, 2] 1 2 3 4 5 6"},
        {"%0 = reshape %v : f32[1, 2, 3] %r = transpose %0 axes=[2, 0, 1] : f32[3, 1, 2]",
         "f32[3, 1, 2] 1 4 2 5 3 6"},
        {"%r = broadcast %m axes=[0, 2] : f32[2, 2, 3]", "f32[2, 2, 3] 1 2 3 1 2 3 4 5 6 4 5 6"},
        {"%r = slice %m axis=1 start=T - 1 step=-2 : f32[2, 2]", "f32[2, 2] 3 1 6 4"},
        {"%r = extend %m axis=1 : f32[2, 5]", "f32[2, 5] 1 2 3 3 3 4 5 6 6 6"},
        {"%r = window %v axis=0 step=2 dilation=3 : f32[2, 2]", "f32[2, 2] 1 4 3 6"},
        {"%0 = reshape %v : f32[3, 2] %r = window %0 axis=0 : f32[2, 2, 2]",
         "f32[2, 2, 2] 1 2 3 4 3 4 5 6"},
        {"%0 = broadcast %one axes=[] : f32[2, 1] %r = concat %m, %0 axis=1 : f32[2, 4]",
         "f32[2, 4] 1 2 3 1 4 5 6 1"},
        {"%0 = constant data=[9, -1] : i32[2] %r = gather %m, %0 axis=1 : f32[2, 2]",
         "f32[2, 2] 3 1 6 4"},
        {"%0 = constant data=[2, 0] : i64[2] %r = gather %m, %0 axis=1 count=1 : f32[2]",
         "f32[2] 3 4"},
        {"%0 = constant data=[2, 0] : i64[2] %1 = broadcast %m axes=[0, 2] : f32[2, 2, 3]"
         "%r = gather %1, %0 axis=2 count=1 : f32[2, 2]",
         "f32[2, 2] 3 3 4 4"},
    };
    assert_cases(*state, cases, COUNT_OF(cases));
}

static void regions(void **state) {
    static const char *const cases[][2] = {
        {"%0, %r = recur %one, %v count=1 length=6 reverse : f32[], f32[6] {"
         "take %h : f32[], %x : f32[] %1 = add %h, %x : f32[] yield %1, %h }",
         "f32[6] 21 19 16 12 7 1"},
        {"%r, %0 = recur %one, %one count=2 length=2*T : f32[], f32[] {"
         "take %a : f32[], %b : f32[] %1 = add %a, %b : f32[] yield %b, %1 }",
         "f32[] 13"},
        {"%r = recur %v count=1 length=T - 3 : f32[6] { take %h : f32[6] %1 = exp %h : f32[6]"
         "yield %1 }",
         "f32[6] 1 2 3 4 5 6"},
        {"%0, %r = scan %one, %v count=1 length=6 data=1 : f32[], f32[6] {"
         "take %h : f32[], %x : f32[] %1 = multiply %h, %x : f32[] yield %1 }",
         "f32[6] 1 2 6 24 120 720"},
        {"%0, %r = tile %one count=1 axes=[1] start=t length=T piece=2 : f32[], f32[2, 3] {"
         "take %c : f32[] %1 = slice %m axis=1 start=t : f32[2, min(2, 3 - t)]"
         "%2 = broadcast %c axes=[] : f32[2, min(2, 3 - t)]"
         "%3 = multiply %1, %2 : f32[2, min(2, 3 - t)] %4 = negate %c : f32[] yield %4, %3 }",
         "f32[2, 3] 1 2 -3 4 5 -6"},
        {"%0 = constant data=false : bool[] %r = if %0 : f32[1] {"
         "%1 = slice %v axis=0 start=9*T : f32[1] yield %1 } else {"
         "%2 = slice %v axis=0 start=T : f32[1] yield %2 }",
         "f32[1] 4"},
    };
    assert_cases(*state, cases, COUNT_OF(cases));
}

static void faults_are_errors(void **state) {
    static const char *const cases[][2] = {
        {"%0 = iota start=0 : i64[4] %r = check_index %0 length=T : i64[4]",
         "line 5: index 3 is out of range: it must be at least 0 and below 3"},
        {"%r = slice %v axis=0 start=T : f32[4]",
         "line 5: this slice reads position 6 of axis 0 of f32[6]"},
        {"%r = slice %v axis=0 start=1 step=-1 : f32[T]",
         "line 5: this slice reads position -1 of axis 0 of f32[6]"},
        {"%r = window %v axis=0 step=3 : f32[T, 1]",
         "line 5: this window reads position 6 of axis 0 of f32[6]"},
        {"%0 = iota start=0 : i64[T - 3] %r = extend %0 axis=0 : i64[T]",
         "line 5: this extend reads position 0 of axis 0 of i64[0]"},
        {"%r = iota start=0 : i64[T - 4]", "line 5: i64[-1] has a negative extent"},
        {"%r = iota start=0 : i64[1000000000000*T]",
         "line 5: there is not enough memory for i64[3000000000000]"},
        {"%r = reshape %v : f32[min(T, 9)]", "line 5: f32[6] can't be reshaped to f32[3]"},
        {"%r = tile axes=[0] start=t length=T piece=1 : f32[7] { yield %v }",
         "line 5: a tile's pieces overfill its output"},
        {"%r = external %v call=twice:ff : f32[6]",
         "line 5: the interpreter can't call the C function 'twice'"},
    };
    assert_cases(*state, cases, COUNT_OF(cases));
}

static bool call_twice(void *context, const External *external, const Scalar *arguments,
                       Scalar *result) {
    ++*(int *)context;
    result->real = 2 * arguments[0].real;
    return string_equal(external->symbol, "twice");
}

static void externals_are_called_and_work_is_counted(void **state) {
    int call_count = 0;
    WorkCounts counts = {0};
    const char *ops = "%0 = contract %m, %m left=[0, 2] right=[1, 2] axes=[0, 1] : f32[2, 2]"
                      "%1 = negate %0 : f32[2, 2] %r = external %1 call=twice:ff : f32[2, 2]";
    assert_string_equal(
        run_with(*state, ops, 0, &(InterpretOptions){call_twice, &call_count, .counts = &counts}),
        "f32[2, 2] -28 -64 -64 -154");
    assert_int_equal(call_count, 4);
    assert_int_equal(counts.multiply_adds, 12);
    assert_int_equal(counts.scalars[SCALAR_NEGATE], 4);
    assert_int_equal(counts.elements[OP_CONTRACT], 4);
}

static void a_million_steps(void **state) {
    const char *ops = "%r = recur %one count=1 length=T : f32[] {"
                      "take %h : f32[] %1 = add %h, %one : f32[] yield %1 }";
    assert_string_equal(run_with(*state, ops, 999998, NULL), "f32[] 999999");
}

static const char *const prepared_model =
    "sluice-ir dim T in [0, 9] parameter unused : f32[5] parameter w : f32[2]\n"
    "parameter p : f32[2] prepared\n"
    "function prepare() -> (p) role=prepare {\n"
    "  %0 = parameter name=w : f32[2] %1 = negate %0 : f32[2] yield %1 }\n"
    "function f(x) -> (y, again, same) dimensions=[T] require(T - 1, \"T >= 1\") {\n"
    "  take %x : f32[T] %0 = parameter name=p : f32[2] %1 = concat %x, %0 axis=0 : f32[T + 2]\n"
    "  yield %1, %1, %x }";

static const char *call_prepared(const Module *module, const Array *parameters, int64_t length) {
    Error error = {.arena = module->arena};
    Bindings bindings = {0};
    PUSH(module->arena, bindings, (Binding){module->dimensions.items[0], length});
    Array x = {ELEMENT_F32, 1, {1}, &(Scalar){.real = 7}}, results[3];
    if (!interpret(module, module->functions.items[1], &bindings, parameters, &x, results, NULL,
                   &error))
        return error.message;
    assert_true(results[0].data != results[1].data && results[2].data != x.data);
    const char *description = describe(module->arena, &results[1]);
    arrays_free(results, 3);
    return description;
}

static void entry_is_checked_and_parameters_are_prepared(void **state) {
    const Module *module = module_of(*state, prepared_model);
    Array parameters[3] = {[1] = {ELEMENT_F32, 1, {2}, (Scalar[]){{.real = 1}, {.real = 2}}}};
    assert_string_equal(call_prepared(module, parameters, 1), "the parameter 'p' has no value");
    assert_true(interpret_prepare(module, parameters, NULL, &(Error){.arena = *state}));
    assert_string_equal(call_prepared(module, parameters, 1), "f32[3] 7 -1 -2");
    assert_string_equal(call_prepared(module, parameters, 0),
                        "the model requires T >= 1, but T is 0");
    assert_string_equal(call_prepared(module, parameters, 10), "T is 10, but must be from 0 to 9");
    assert_string_equal(call_prepared(module, parameters, 2),
                        "the argument 'x' is f32[1], but must be f32[2]");
    array_free(&parameters[2]);
}

static void native_memory_round_trips(void **state) {
    const void *const natives[ELEMENT_BOOL + 1] = {(float[]){-0.0F, 0x1p-149F}, (int32_t[]){-1, 2},
                                                   (int64_t[]){INT64_MIN, 2},
                                                   (bool[]){true, false}};
    const char *const expected[ELEMENT_BOOL + 1] = {"f32[2] -0 1.4013e-45", "i32[2] -1 2",
                                                    "i64[2] -9.22337e+18 2", "bool[2] 1 0"};
    for (Element element = 0; element < ELEMENT_BOOL + 1; element++) {
        Array array = {element, 1, {2}, (Scalar[2]){{0}}};
        array_read_native(&array, natives[element]);
        assert_string_equal(describe(*state, &array), expected[element]);
        char misaligned[17];
        array_write_native(&array, misaligned + 1);
        assert_memory_equal(misaligned + 1, natives[element], 2 * (size_t)element_bytes(element));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(arithmetic),
        ARENA_TEST(movement),
        ARENA_TEST(regions),
        ARENA_TEST(faults_are_errors),
        ARENA_TEST(externals_are_called_and_work_is_counted),
        ARENA_TEST(a_million_steps),
        ARENA_TEST(entry_is_checked_and_parameters_are_prepared),
        ARENA_TEST(native_memory_round_trips),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
