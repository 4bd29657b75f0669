/* Each function of functions.c, imported and run on each back end, against the C compiler's build
 * of it, on every pair of edge values. */
#include "compiler/program.h"
#include "frontend/frontend.h"
#include "tests/common/test.h"
#include "tests/imports/functions.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct Subject {
    const char *name;
    float (*on_floats)(float, float);
    int32_t (*on_ints)(int32_t, int32_t);
    int64_t (*on_longs)(int64_t, int64_t);
} Subject;

// clang-format off
static const Subject float_subjects[] = {
#define X(name) {"with_" #name, .on_floats = with_##name}, \
                {"with_plain_" #name, .on_floats = with_plain_##name},
    LIBRARY_FUNCTIONS(X)
    ANGLE_FUNCTIONS(X)
#undef X
#define X(name) {#name, .on_floats = name},
    FLOAT_FUNCTIONS(X)
#undef X
};
#define X(name) {#name, .on_ints = name},
static const Subject int_subjects[] = {INT_FUNCTIONS(X)};
#undef X
#define X(name) {#name, .on_longs = name},
static const Subject long_subjects[] = {LONG_FUNCTIONS(X)};
#undef X

static const float floats[] = {
    0, -0.0f, 1, -1, 0.5f, -0.5f, 0.49999997f, 1.5f, 2.5f, -2.5f, 3, -3, 7.25f, -20.125f, 1e-6f, 89,
    -89, 8388609, 3e9f, 1e19f, -1e30f, INFINITY, -INFINITY, NAN};
static const int64_t integers[] = {
    0, 1, -1, 2, -2, 3, 4, 5, 7, -7, 8, 31, 127, 128, -129, 255, 256, 65535, -32769, INT32_MAX,
    INT32_MIN, UINT32_MAX, 0x123456789abcdef, INT64_MAX, INT64_MIN, INT64_MIN + 1};
// clang-format on

static Module *import_all(const Subject *subjects, int count, Element element, Error *error) {
    Text text = {.arena = error->arena};
    const char *type = element_name(element);
    text_format(&text, "use \"tests/imports/functions.c\" as c\ndim N\n");
    text_format(&text, "entry forward(x: %s[N], y: %s[N]) -> (", type, type);
    for (int i = 0; i < count; i++)
        text_format(&text, "%s: %s[N], ", subjects[i].name, type);
    text_append(&text, ") {\n");
    for (int i = 0; i < count; i++)
        text_format(&text, "%s = c.%s(x, y)\n", subjects[i].name, subjects[i].name);
    text_append(&text, "}\n");
    Source *source = NEW(error->arena, Source);
    *source = (Source){"model.slc", text_string(&text), text.length, false};
    const char *root = ".";
    return frontend_compile_slc(error->arena, source,
                                &(FrontendOptions){.include_paths = {&root, 1, 0}}, error);
}

static Scalar edge_value(Element element, int index) {
    if (element == ELEMENT_F32) return (Scalar){.real = floats[index]};
    return scalar_convert(ELEMENT_I64, element, (Scalar){.integer = integers[index]});
}

/* Compiled code flushes what is below FLT_MIN. */
static bool is_close(float got, float wanted) {
    if (!isfinite(wanted)) return got == wanted || (isnan(got) && isnan(wanted));
    return fabsf(got - wanted) <= 4 * FLT_EPSILON * fabsf(wanted) + FLT_MIN;
}

static bool agrees(const Subject *subject, Scalar x, Scalar y, Scalar got) {
    if (subject->on_floats) {
        float wanted = subject->on_floats((float)x.real, (float)y.real);
        if (is_close((float)got.real, wanted)) return true;
        print_error("%s(%.9g, %.9g) is %.9g, not %.9g\n", subject->name, x.real, y.real, got.real,
                    wanted);
        return false;
    }
    int64_t wanted = subject->on_ints ? subject->on_ints((int32_t)x.integer, (int32_t)y.integer)
                                      : subject->on_longs(x.integer, y.integer);
    if (got.integer == wanted) return true;
    print_error("%s(%lld, %lld) is %lld, not %lld\n", subject->name, (long long)x.integer,
                (long long)y.integer, (long long)got.integer, (long long)wanted);
    return false;
}

static void compare_on(Arena *arena, const char *backend, const Subject *subjects, int count,
                       Element element) {
    Error error = {.arena = arena};
    CompileOptions options = {.backend = backend, .verifies = true};
    Module *module = import_all(subjects, count, element, &error);
    Program *program = module ? program_create(module, &options, &error) : NULL;
    if (!program) FAIL_TEST("%s", error_render(&error));
    assert_int_equal(program->externals.functions.count, 0);

    int edges = element == ELEMENT_F32 ? COUNT_OF(floats) : COUNT_OF(integers);
    int64_t length = (int64_t)edges * edges;
    Array arguments[2] = {0}, *results = NEW_ARRAY(arena, Array, count);
    for (int side = 0; side < 2; side++) {
        arguments[side] = (Array){element, 1, {length}, NULL};
        assert_true(array_allocate(&arguments[side], &error));
        for (int i = 0; i < length; i++)
            arguments[side].data[i] = edge_value(element, side ? i % edges : i / edges);
    }
    if (!program_load_arrays(program, NULL, &error) ||
        !program_run_arrays(program, &(ArrayJob){.dimensions = &length, .arguments = arguments},
                            results, &error))
        FAIL_TEST("%s", error_render(&error));
    int wrong = 0;
    for (int i = 0; i < count; i++) {
        int j = 0;
        while (j < length &&
               agrees(&subjects[i], arguments[0].data[j], arguments[1].data[j], results[i].data[j]))
            j++;
        wrong += j < length;
    }
    arrays_free(arguments, 2);
    arrays_free(results, count);
    program_destroy(program);
    if (wrong) FAIL_TEST("%d functions are wrong on the back end %s", wrong, backend);
}

static void compare(Arena *arena, const Subject *subjects, int count, Element element) {
    for (int i = 0; backend_at(i); i++)
        if (backend_is_available(backend_at(i)))
            compare_on(arena, backend_at(i)->name, subjects, count, element);
}

static void floats_agree(void **state) {
    compare(*state, float_subjects, COUNT_OF(float_subjects), ELEMENT_F32);
}

static void ints_agree(void **state) {
    compare(*state, int_subjects, COUNT_OF(int_subjects), ELEMENT_I32);
}

static void longs_agree(void **state) {
    compare(*state, long_subjects, COUNT_OF(long_subjects), ELEMENT_I64);
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(floats_agree), ARENA_TEST(ints_agree),
                                       ARENA_TEST(longs_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
