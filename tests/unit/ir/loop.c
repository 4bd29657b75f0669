/* The loop IR's text, which decides what kernels are shared, and its verifier. */
#include "ir/loop/build.h"
#include "tests/common/test.h"

typedef struct Sample {
    LoopModule *module;
    LoopFunction *function;
    LoopOp *x, *loop, *load, *factor, *product;
} Sample;

/* y[i] = x[i] * 0.5, after `waste` values that are never used. */
static Sample sample(Arena *arena, const char *name, int waste) {
    Sample made = {.module = NEW(arena, LoopModule)};
    made.module->arena = arena;
    LoopBuilder builder = loop_function_begin(made.module, target_for(ISA_AVX2), name,
                                              LINKAGE_PRIVATE, loop_type(MACHINE_VOID));
    made.x = loop_argument(&builder, loop_pointer_type(MACHINE_F32, true), name);
    LoopOp *y = loop_argument(&builder, loop_pointer_type(MACHINE_F32, false), "y");
    LoopOp *count = loop_argument(&builder, loop_type(MACHINE_I64), "n");
    for (int i = 0; i < waste; i++)
        loop_binary(&builder, LOOP_ADD, count, loop_i64(&builder, i));
    made.loop = loop_for(&builder, "i", loop_i64(&builder, 0), count, 8);
    made.load = loop_load_vector(&builder, made.x, made.loop->counter, NULL);
    made.product = loop_binary(&builder, LOOP_MULTIPLY, made.load, loop_f32(&builder, 0.5));
    made.factor = made.product->operands.items[1];
    loop_store(&builder, y, made.loop->counter, made.product, NULL);
    loop_close(&builder);
    made.function = loop_function_end(&builder);
    loop_module_add(made.module, made.function);
    return made;
}

static const char *text_of(Sample made, bool with_names) {
    Text text = {.arena = made.module->arena};
    loop_function_print(&text, made.function, with_names);
    return text_string(&text);
}

static void functions_print_readably(void **state) {
    assert_string_equal(text_of(sample(*state, "x", 0), true),
                        "private avx2 x(%0.x: const f32*, %1.y: f32*, %2.n: i64) {\n"
                        "  for %3.i = i64 0, %2.n step 8 {\n"
                        "    %4 = load %0.x, %3.i invariant : <f32>\n"
                        "    %5 = multiply %4, <f32> 0.5 : <f32>\n"
                        "    store %1.y, %3.i, %5\n"
                        "  }\n"
                        "}\n");
}

static void names_and_history_are_not_part_of_the_key(void **state) {
    assert_string_equal(text_of(sample(*state, "one", 0), false),
                        text_of(sample(*state, "other", 5), false));
}

static void behaviour_is_part_of_the_key(void **state) {
    Sample changed[7];
    for (int i = 0; i < COUNT_OF(changed); i++)
        changed[i] = sample(*state, "x", 0);
    changed[1].function->target = target_for(ISA_AVX512);
    changed[2].function->pointers_are_distinct = true;
    changed[3].x->type.pointee = MACHINE_I32;
    changed[4].loop->unroll = 2;
    changed[5].factor->constant.real = 0.5 + 0x1p-24;
    changed[6].load->is_invariant = false;
    for (int i = 1; i < COUNT_OF(changed); i++)
        assert_string_not_equal(text_of(changed[0], false), text_of(changed[i], false));
}

static void assert_rejected(Sample made, const char *problem) {
    Error error = {.arena = made.module->arena};
    assert_false(loop_module_verify(made.module, &error));
    assert_int_equal(error.fault, FAULT_INTERNAL);
    ASSERT_CONTAINS(error.message, problem);
}

static void the_verifier_names_what_is_wrong(void **state) {
    Sample made = sample(*state, "x", 3);
    assert_true(loop_module_verify(made.module, &(Error){.arena = *state}));
    made.factor->type.is_vector = false;
    assert_rejected(made, "`multiply` (vector f32, f32)");

    made = sample(*state, "x", 0);
    made.loop->operands.items[1] = made.loop->counter;
    assert_rejected(made, "out of scope");

    made = sample(*state, "x", 0);
    made.product->operands.items[1] = made.load;
    assert_rejected(made, "use count");

    made = sample(*state, "x", 0);
    made.function->target = target_for(ISA_GENERIC);
    assert_rejected(made, "a vector that the target doesn't have");

    made = sample(*state, "x", 0);
    made.function->result = loop_type(MACHINE_I32);
    assert_rejected(made, "without returning");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(functions_print_readably), ARENA_TEST(names_and_history_are_not_part_of_the_key),
        ARENA_TEST(behaviour_is_part_of_the_key), ARENA_TEST(the_verifier_names_what_is_wrong)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
