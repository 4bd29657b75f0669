/* Printing, parsing and drawing the tensor IR. */
#include "tests/common/ir_text.h"
#include "tests/common/random.h"

#include "ir/tensor/build.h"
#include "ir/tensor/dot.h"
#include "support/file.h"

static const char *everything(Arena *arena) {
    Error error = {.arena = arena};
    const char *text = file_read_text(arena, "tests/unit/ir/everything.ir", NULL, &error);
    assert_non_null(text);
    return text;
}

static void every_feature_round_trips(void **state) {
    const char *text = everything(*state);
    assert_string_equal(text_of(module_of(*state, text)), text);
    for (OpKind kind = 0; kind < OP_KIND_COUNT; kind++)
        if (kind != OP_ELEMENTWISE)
            ASSERT_CONTAINS(text, string_format(*state, "= %s ", op_info(kind)->name));
}

static void parsing_fills_in_the_tables(void **state) {
    const Module *module = module_of(*state, everything(*state));
    const Parameter *weight = module->parameters.items[0], *odd = module->parameters.items[1];
    assert_int_equal(size_atom(module->dimensions.items[0])->range.most, 8);
    assert_string_equal(weight->aliases.items[1], "0.w");
    assert_true(weight->initializer == INITIAL_UNIFORM && weight->initial[0] == -0.5);
    assert_string_equal(odd->name, "x*/y\"\\\303\251&amp;");
    assert_true(odd->is_buffer && !odd->is_prepared);
    const Function *push = module_find_function(module, "forward", ROLE_PUSH);
    assert_ptr_equal(push->along, module->dimensions.items[1]);
    assert_int_equal(push->state_count, 1);
}

static void equal_names_are_told_apart(void **state) {
    Arena *arena = *state;
    Module *module = module_create(arena);
    Function *function = NEW(arena, Function);
    function->name = "f";
    PUSH(arena, module->functions, function);
    Builder builder = {.module = module};
    block_begin(&builder);
    const char *const hints[] = {"x", "x.1", "x", NULL, "0", ""};
    for (int i = 0; i < COUNT_OF(hints); i++) {
        const Size *extent = size_variable(&module->sizes, "n", (Range){0, 9});
        PUSH(arena, function->dimensions, extent);
        PUSH(arena, function->argument_names, string_format(arena, "a%d", i));
        block_argument(&builder, (Type){ELEMENT_F32, {1, {extent}}}, hints[i]);
    }
    function->body = block_end(&builder, (Values){0});
    const char *text = text_of(module);
    ASSERT_CONTAINS(text, "%x : f32[n], %x.1 : f32[n.1], %x.2 : f32[n.2], %0 : f32[n.3], "
                          "%\"0\" : f32[n.4], %\"\" : f32[n.5]");
    assert_string_equal(text_of(module_of(arena, text)), text);
}

static void sizes_print_alike_in_any_order(void **state) {
    const char *format = "sluice-ir dim B dim T function f() -> () dimensions=[B, T] {"
                         "%%0 = size start=%s : i64[] yield }";
    assert_string_equal(
        text_of(module_of(*state, string_format(*state, format, "min(T, B) + max(2, T) + T*B"))),
        text_of(module_of(*state, string_format(*state, format, "B*T + max(T, 2) + min(B, T)"))));
}

static void sizes_read_back_as_written(void **state) {
    const Module *module =
        module_of(*state, "sluice-ir dim T function f() -> () dimensions=[T] {"
                          "%0 = size start=min(T, T + 1) + max(2, 3) : i64[] yield }");
    ASSERT_CONTAINS(text_of(module), "start=min(T, T + 1) + 3 ");
}

static void source_lines_are_comments(void **state) {
    const Module *module = module_of(*state, everything(*state));
    Text text = {.arena = *state};
    module_print_with(&text, module, (PrintOptions){.source_lines = true});
    ASSERT_CONTAINS(text.data, "f32[3, 4]  # 17: %1 = transpose");
    assert_string_equal(text_of(module_of(*state, text.data)), text_of(module));
}

static void the_mark_tells_ir_from_models(void **state) {
    assert_true(is_ir_text(source_of(*state, "sluice-ir")));
    assert_true(is_ir_text(source_of(*state, "# a test\n\nsluice-ir\ndim T")));
    assert_false(is_ir_text(source_of(*state, "")));
    assert_false(is_ir_text(source_of(*state, "sluice-iron")));
    assert_false(is_ir_text(source_of(*state, "dim T # sluice-ir")));
}

static void errors_point_at_their_cause(void **state) {
    static const char *const cases[][2] = {
        {"dim T dim T", "2:11: error: the variable 'T' is declared twice"},
        {"dim T in [5, 4]", "2:14: error: expected an integer from 5"},
        {"dim \"T", "2:5: error: this string is never closed"},
        {"dim \"\\n\"", "three octal digits"},
        {"parameter w : f80[]", "2:15: error: expected a type"},
        {"parameter w : u64[]", "2:11: error: a value can't have this element type"},
        {"parameter w : f32[N]", "2:19: error: the variable 'N' is not declared"},
        {"parameter w : f32[99999999999999999999]", "doesn't fit in 64 bits"},
        {"parameter w : f32[9999999999*9999999999]", "doesn't fit in 64 bits"},
        {"parameter w : f32[1,1,1,1,1,1,1,1,1,1,1,1,1]", "at most 12 axes"},
        {"function f() -> () { yield %a }", "2:28: error: %a is not defined"},
        {"function f() -> () { %a = fold", "2:27: error: expected an operation"},
        {"function f() -> () { %a = size axis=1", "size has no such attribute"},
        {"function f() -> () { %a = constant data=[1] : f32[2]", "doesn't match the result types"},
        {"function f() -> () { %a = constant data=1.5 : i32[]", "2:41: error: expected an integer"},
        {"function f() -> () { yield", "expected '}', but the text ends"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Error error = {.arena = *state};
        const char *text = string_format(*state, "sluice-ir\n%s", cases[i][0]);
        assert_null(module_parse(*state, source_of(*state, text), &error));
        assert_int_equal(error.fault, FAULT_INPUT);
        ASSERT_CONTAINS(error_render(&error), cases[i][1]);
    }
}

static void deep_nesting_is_an_error(void **state) {
    Text text = {.arena = *state};
    text_append(&text, "sluice-ir parameter w : f32[");
    for (int i = 0; i < 100000; i++)
        text_append(&text, "min(");
    Error error = {.arena = *state};
    assert_null(module_parse(*state, source_of(*state, text.data), &error));
    ASSERT_CONTAINS(error.message, "nested too deeply");
}

static void assert_read_or_refused(const char *text, size_t length) {
    Arena arena = {0};
    Error error = {.arena = &arena};
    Source source = {"damaged.ir", string_copy(&arena, text, length), length, false};
    const Module *module = module_parse(&arena, &source, &error);
    if (module) {
        assert_string_equal(text_of(module_of(&arena, text_of(module))), text_of(module));
    } else {
        assert_int_equal(error.fault, FAULT_INPUT);
        ASSERT_CONTAINS(error_render(&error), "damaged.ir:");
    }
    arena_release(&arena);
}

static void damaged_text_is_read_or_refused(void **state) {
    static const char bytes[] = "0123456789%,:=[]{}()-+*\" \n#TBt\\\377";
    const char *text = everything(*state);
    size_t length = strlen(text);
    for (size_t end = 0; end < length; end++)
        assert_read_or_refused(text, end);
    Random random = {1};
    char *damaged = arena_allocate(*state, length + 1);
    for (int trial = 0; trial < 5000; trial++) {
        memcpy(damaged, text, length + 1);
        int place = random_below(&random, (int)length);
        damaged[place] = RANDOM_ITEM(&random, bytes);
        assert_read_or_refused(damaged, length);
    }
}

static void graphs_nest_and_escape(void **state) {
    Text text = {.arena = *state};
    module_print_dot(&text, module_of(*state, everything(*state)));
    ASSERT_CONTAINS(text.data, "label=\"forward (push)\"");
    ASSERT_CONTAINS(text.data, "    subgraph cluster_2 { label=\"recur\"");
    ASSERT_CONTAINS(text.data, "sigmoid\\nz : f32[T, B, 4]");
    ASSERT_CONTAINS(text.data, "name=\\\"x*/y\\\\042\\\\134\\\\303\\\\251&amp;amp;\\\"");
    assert_null(strstr(text.data, "(null)"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_feature_round_trips),     ARENA_TEST(parsing_fills_in_the_tables),
        ARENA_TEST(equal_names_are_told_apart),    ARENA_TEST(sizes_print_alike_in_any_order),
        ARENA_TEST(sizes_read_back_as_written),    ARENA_TEST(source_lines_are_comments),
        ARENA_TEST(the_mark_tells_ir_from_models), ARENA_TEST(errors_point_at_their_cause),
        ARENA_TEST(deep_nesting_is_an_error),      ARENA_TEST(damaged_text_is_read_or_refused),
        ARENA_TEST(graphs_nest_and_escape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
