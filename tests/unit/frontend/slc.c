/* The language's front end, where a case file can't say it: the form of the IR, generated and
 * damaged sources, and the documentation. */
#include "tests/common/test.h"

#include "compiler/stages.h"
#include "frontend/frontend.h"
#include "ir/tensor/verify.h"
#include "support/file.h"

#include <glob.h>

static const CompileOptions compile_options;
static const FrontendOptions default_options = {.library_path = "models",
                                                .derive_stream = derive_stream_forms,
                                                .stream_context = &compile_options};

static Module *try_compile(Arena *arena, const char *text, Error *error) {
    Source *source = NEW(arena, Source);
    *source = (Source){"test.slc", text, strlen(text), false};
    *error = (Error){.arena = arena};
    Module *module = frontend_compile_slc(arena, source, &default_options, error);
    if (module && !module_verify(module, error)) FAIL_TEST("%s\n%s", text, error_render(error));
    if (!module) assert_int_equal(error->fault, FAULT_INPUT);
    return module;
}

static Module *compile(Arena *arena, const char *text) {
    Error error;
    Module *module = try_compile(arena, text, &error);
    if (!module) FAIL_TEST("%s\n%s", text, error_render(&error));
    return module;
}

static const char *error_of(Arena *arena, const char *text) {
    Error error;
    assert_null(try_compile(arena, text, &error));
    return error_render(&error);
}

static const char *read_file(Arena *arena, const char *path) {
    Error error = {.arena = arena};
    const char *text = file_read_text(arena, path, NULL, &error);
    if (!text) FAIL_TEST("%s", error_render(&error));
    return text;
}

static Names paths_matching(Arena *arena, const char *pattern) {
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    Names paths = {0};
    for (size_t i = 0; i < found.gl_pathc; i++)
        PUSH(arena, paths, string_format(arena, "%s", found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

static const char *repeated(Arena *arena, const char *piece, int count) {
    Text text = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_append(&text, piece);
    return text_string(&text);
}

static int count_ops(const Block *block, OpKind kind) {
    int count = 0;
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        count += op->kind == kind;
        for (int region = 0; region < op_info(op->kind)->region_count; region++)
            count += count_ops(op->regions[region], kind);
    }
    return count;
}

static const Block *first_body(const Module *module) {
    return module->functions.items[0]->body;
}

static void every_model_compiles_with_its_defaults(void **state) {
    Names paths = paths_matching(*state, "models/*/*.slc");
    EACH (i, paths) {
        /* The others are libraries, which compile as parts of these. */
        if (!strstr(read_file(*state, paths.items[i]), "\nentry ")) continue;
        Error error = {.arena = *state};
        Module *module = frontend_load_slc(*state, paths.items[i], &default_options, &error);
        if (!module || !module_verify(module, &error)) FAIL_TEST("%s", error_render(&error));
        assert_string_equal(module->source_paths.items[0], paths.items[i]);
    }
}

static void examples_in_the_docs_compile(void **state) {
    static const char opening[] = "```slc\n", spare_entry[] = "entry e() -> (y) { y = 0 }";
    Names paths = paths_matching(*state, "docs/*.md");
    int count = 0;
    EACH (i, paths) {
        for (const char *next = read_file(*state, paths.items[i]);
             (next = strstr(next, opening));) {
            next += strlen(opening);
            const char *example = string_copy(*state, next, (size_t)(strstr(next, "```") - next));
            /* tests/imports runs those that import C, and tests/onnx those with networks. */
            if (strstr(example, ".h\"") || strstr(example, ".onnx\"")) continue;
            compile(*state, string_format(*state, "%s%s", example,
                                          strstr(example, "entry ") ? "" : spare_entry));
            count++;
        }
    }
    assert_true(count > 0);
}

static void the_docs_list_all_of_the_library(void **state) {
    const char *docs = read_file(*state, "docs/standard-library.md");
    Names paths = paths_matching(*state, "models/std/*.slc");
    EACH (i, paths) {
        for (const char *line = read_file(*state, paths.items[i]); (line = strchr(line, '\n'));) {
            line++;
            if (strncmp(line, "fn ", 3) != 0 && strncmp(line, "module ", 7) != 0) continue;
            const char *name = strchr(line, ' ') + 1;
            const char *mention = string_format(*state, "`%.*s(", (int)strcspn(name, "("), name);
            if (*name != '_' && !strstr(docs, mention)) FAIL_TEST("%s is undocumented", mention);
        }
    }
}

static void a_linear_layer_is_one_contraction_of_its_own_operands(void **state) {
    const Block *body =
        first_body(compile(*state, "use std.nn (Linear)\n dim B, T\n layer = Linear(4, 8, false)\n"
                                   "entry f(x: f32[B, T, 4]) -> (y) { y = layer(x) }"));
    assert_int_equal(body->ops.count, 2);
    const Op *contract = value_defined_by(body->results.items[0], OP_CONTRACT);
    assert_non_null(contract);
    assert_ptr_equal(op_operand(contract, 0), body->arguments.items[0]);
    assert_non_null(value_defined_by(op_operand(contract, 1), OP_PARAMETER));
}

static void a_product_never_repeats_an_operand(void **state) {
    const Block *body = first_body(compile(
        *state, "dim B\n entry f(x: f32[B, 3, 4], w: f32[1, 4, 5]) -> (y) { y = (x @ w) ** 3 }"));
    assert_int_equal(count_ops(body, OP_BROADCAST), 0);
    assert_int_equal(count_ops(body, OP_CONTRACT), 1);
    assert_int_equal(body->results.items[0]->op->attributes.scalar, SCALAR_MULTIPLY);
}

static void the_final_state_is_the_loops_own_result(void **state) {
    const Block *body =
        first_body(compile(*state, read_file(*state, "models/recurrent/mingru.slc")));
    assert_int_equal(count_ops(body, OP_RECUR), 1);
    assert_non_null(value_defined_by(body->results.items[1], OP_RECUR));
}

static void operations_remember_their_lines_and_values_their_names(void **state) {
    const Block *body = first_body(compile(*state, "use std.activations (silu)\n"
                                                   "entry f(x: f32[2]) -> (y) {\n"
                                                   "  smooth = silu(x)\n"
                                                   "  y = exp(smooth)\n"
                                                   "}"));
    const Value *smooth = op_operand(body->results.items[0]->op, 0);
    assert_string_equal(smooth->name, "smooth");
    assert_true(smooth->op->span.source->is_library);
    assert_int_equal(span_in_user_code(smooth->op->span).line, 3);
}

static void a_function_has_the_dimensions_that_it_mentions(void **state) {
    const Module *module = compile(*state, "dim A, B, C\n entry f(x: f32[C]) -> (y) { y = x * A }");
    SizeList dimensions = module->functions.items[0]->dimensions;
    assert_int_equal(dimensions.count, 2);
    assert_string_equal(size_string(dimensions.items[0]), "A");
    assert_string_equal(size_string(dimensions.items[1]), "C");
}

static void files_from_windows_are_fine(void **state) {
    static const char head[] = "\xef\xbb\xbf# na\xc3\xafve\r\nentry f() -> (y) {\r\n\ty = 1 +\r\n";
    compile(*state, string_format(*state, "%s\t\t2\r\n}\r\n", head));
    assert_string_equal(error_of(*state, string_format(*state, "%s\tz\r\n}\r\n", head)),
                        "test.slc:4:2: error: unknown name `z`\n"
                        "    4 | \tz\n"
                        "      | \t^\n");
}

static void files_that_are_no_source_say_why(void **state) {
    ASSERT_CONTAINS(error_of(*state, "\xff\xfe#"), "UTF-16");
    ASSERT_CONTAINS(error_of(*state, "# all one comment\rentry f() -> (y) { y = 1 }\r"),
                    "CR alone");
    Error error = {.arena = *state};
    Source huge = {"huge.slc", "", ((size_t)256 << 20) + 1, false};
    assert_null(frontend_compile_slc(*state, &huge, &default_options, &error));
    ASSERT_CONTAINS(error.message, "larger than 256 MiB");
}

static void deep_nesting_is_an_error(void **state) {
    static const char *const nestings[][3] = {
        {"(", "1", ")"},    {"[", "1", "]"},           {"-", "1", ""},
        {"not ", "1", ""},  {"fn() = ", "1", ""},      {"1 ** ", "1", ""},
        {"", "1", " + 1"},  {"", "abs", "()"},         {"1 if false else ", "1", ""},
        {"", "1", " <= 1"}, {"fn() { x = ", "1", "}"}, {"recur over 1 { yield ", "1", "}"}};
    enum { DEPTH = 20000 };
    for (int i = 0; i < COUNT_OF(nestings); i++) {
        const char *text =
            string_format(*state, "x = %s%s%s", repeated(*state, nestings[i][0], DEPTH),
                          nestings[i][1], repeated(*state, nestings[i][2], DEPTH));
        ASSERT_CONTAINS(error_of(*state, text), "nested");
    }
    ASSERT_CONTAINS(error_of(*state, "x = []\n for i in range(20000) { x = [x] }"), "nested");
}

static void long_models_are_within_the_limits(void **state) {
    Text text = {.arena = *state};
    text_append(&text, "fn deep(x, n) = x if n == 0 else exp(deep(x, n - 1))\n"
                       "entry f(v0: f32[4]) -> (y) {\n");
    for (int i = 0; i < 5000; i++)
        text_format(&text, "v%d = tanh(v%d)\n", i + 1, i);
    text_append(&text, "y = deep(v5000, 200)\n for i in range(5000) { y = sin(y) } }");
    assert_int_equal(count_ops(first_body(compile(*state, text_string(&text))), OP_ELEMENTWISE),
                     10200);
}

/* Whatever is left either compiles to valid IR or is the input's fault, as try_compile asserts. */
static void a_damaged_model_never_crashes_the_compiler(void **state) {
    const char *text = read_file(*state, "models/recurrent/lstm.slc");
    int refused = 0;
    for (int cut = 0; text[cut]; cut++) {
        Arena arena = {0};
        Error error;
        refused += !try_compile(&arena, string_copy(&arena, text, (size_t)cut), &error);
        try_compile(&arena, string_format(&arena, "%.*s%s", cut, text, text + cut + 1), &error);
        arena_release(&arena);
    }
    assert_int_equal(refused, strlen(text) - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_model_compiles_with_its_defaults),
        ARENA_TEST(examples_in_the_docs_compile),
        ARENA_TEST(the_docs_list_all_of_the_library),
        ARENA_TEST(a_linear_layer_is_one_contraction_of_its_own_operands),
        ARENA_TEST(a_product_never_repeats_an_operand),
        ARENA_TEST(the_final_state_is_the_loops_own_result),
        ARENA_TEST(operations_remember_their_lines_and_values_their_names),
        ARENA_TEST(a_function_has_the_dimensions_that_it_mentions),
        ARENA_TEST(files_from_windows_are_fine),
        ARENA_TEST(files_that_are_no_source_say_why),
        ARENA_TEST(deep_nesting_is_an_error),
        ARENA_TEST(long_models_are_within_the_limits),
        ARENA_TEST(a_damaged_model_never_crashes_the_compiler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
