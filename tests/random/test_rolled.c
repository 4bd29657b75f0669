/* Random loops that the front end has unrolled are rolled again, and still give the same results.
 * So do those models, and random programs, when they are written in the language and read back. */
#include "tests/common/ir_text.h"
#include "tests/random/trial.h"

#include "frontend/frontend.h"
#include "ir/tensor/verify.h"
#include "passes/passes.h"

#include <ctype.h>
#include <math.h>

enum { MODEL_COUNT = 200 };

static Module *compile(Arena *arena, const char *text, Error *error) {
    return frontend_compile_slc(arena, source_of(arena, text),
                                &(FrontendOptions){.library_path = "models"}, error);
}

/* Unrolled loops */

typedef struct Writer {
    Text text;
    Random random;
} Writer;

/* A layer takes the list `xs` to another of the same length, and adds its last state to `last`. */
static void write_layer(Writer *writer, int layer) {
    Text *text = &writer->text;
    text_format(text, "  w, a = weights[%d], sigmoid(gains[%d])\n", layer, layer);
    text_format(text, "  h, older, ys = %s, zeros([2, 4]), []\n",
                RANDOM_TEXT(&writer->random, "zeros([2, 4])", "none", "tanh(last)",
                            "broadcast_to(a, [2, 4])"));
    text_format(text, "  for t in range(T)%s {\n", RANDOM_TEXT(&writer->random, "", "", "[::-1]"));
    text_format(text, "    u = %s\n",
                RANDOM_TEXT(&writer->random, "xs[t] @ w", "sin(xs[t]) / (t + 2)", "tanh(xs[t] * a)",
                            "cumsum(xs[t]) / 4", "xs[t] - (a * xs[t - 1] if t > 0 else 0)",
                            "concat([xs[t], last], 1) @ concat([w, w]) / 2"));
    text_format(text, "    before, h = u if h == none else h, u if h == none else %s\n",
                RANDOM_TEXT(&writer->random, "a * h + u", "tanh(h @ w + u)",
                            "lerp(h, u, sigmoid(u))", "h + u", "maximum(h, u)",
                            "(h + u - older) / 3", "h * sigmoid(u)", "inner(h, u)"));
    text_format(
        text, "    older = before\n    ys += [%s]\n  }\n",
        RANDOM_TEXT(&writer->random, "h", "h * u", "softmax(h)", "flip(h, 1)", "cos(h) + before"));
    text_format(text, "  last += h\n  xs = %s\n",
                RANDOM_TEXT(&writer->random, "ys", "ys[::-1]", "unstack(stack(ys, 1) + 1, 1)",
                            "unstack(tanh(stack(ys)))"));
}

static const char *write_model(Arena *arena, uint64_t seed, int length) {
    Writer writer = {{.arena = arena}, {seed}};
    text_format(
        &writer.text,
        "T = %d\nweights = [param([4, 4]) for _ in range(3)]\n"
        "gains = [param([4]) for _ in range(3)]\n"
        "fn inner(h, u) {\n  for i in range(4) { h = tanh(h + u[:, i, none]) }\n  return h\n}\n"
        "entry forward(x: f32[2, T, 4]) -> (y, last) {\n"
        "  xs, last = unstack(x, 1), sum(x, 1)\n",
        length);
    for (int layer = 0, layers = random_between(&writer.random, 1, 3); layer < layers; layer++)
        write_layer(&writer, layer);
    text_format(&writer.text, "  y = %s\n}\n",
                RANDOM_TEXT(&writer.random, "stack(xs, 1)", "concat(xs, 1)", "stack(xs[1:])"));
    return text_string(&writer.text);
}

static const Array *run(Subject *subject, const Module *module) {
    const Function *entry = module->functions.items[0];
    EACH (i, module->parameters)
        module->parameters.items[i]->initial[1] = 1;
    Array x =
        parameter_array(subject, &(Parameter){"x", .type = entry->body->arguments.items[0]->type,
                                              .initial = {-1, 1}});
    const Array *results =
        subject_interpret(subject, module, entry, (Bindings){0},
                          subject_parameters(subject, module), &x, (InterpretOptions){0});
    if (!results) FAIL_TEST("%s", error_render(subject->error));
    return results;
}

static void assert_same_results(const Array *actual, const Array *expected, const char *text) {
    for (int result = 0; result < 2; result++)
        for (int64_t i = 0; i < array_count(&expected[result]); i++)
            if (!(fabs(actual[result].data[i].real - expected[result].data[i].real) <
                  FLOAT64_TOLERANCE))
                FAIL_TEST("result %d differs at %d in:\n%s", result, (int)i, text);
}

/* Returns the rolled model's text, without its digits. */
static const char *roll_and_check(Arena *arena, const char *text) {
    Error error = {.arena = arena};
    Subject subject = {arena, .error = &error};
    Module *module = compile(arena, text, &error);
    if (!module) FAIL_TEST("%s\n%s", text, error_render(&error));
    const Array *expected = run(&subject, module);
    roll_steps(module, module->functions.items[0], 4);
    if (!module_verify(module, &error)) FAIL_TEST("%s\n%s", text, error_render(&error));
    assert_same_results(run(&subject, module), expected, text);
    const char *written = frontend_write_slc(module);
    assert_non_null(written);
    const Module *again = compile(arena, written, &error);
    if (!again) FAIL_TEST("%s\n%s", written, error_render(&error));
    assert_same_results(run(&subject, again), expected, written);
    Text outline = {.arena = arena};
    for (; *written; written++)
        if (!isdigit((unsigned char)*written)) text_append_bytes(&outline, written, 1);
    return text_string(&outline);
}

/* Whatever is left unrolled grows with the length. */
static void unrolled_loops_roll(void **state) {
    int general = 0;
    for (uint64_t seed = 1; seed <= MODEL_COUNT; seed++) {
        general += string_equal(roll_and_check(*state, write_model(*state, seed, 6)),
                                roll_and_check(*state, write_model(*state, seed, 9)));
    }
    assert_in_range(general, MODEL_COUNT * 95 / 100, MODEL_COUNT);
}

/* Random programs */

static bool means_the_same_in_the_language(Subject *subject, void *context) {
    (void)context;
    subject->doing = "written in the language";
    const char *text = frontend_write_slc(subject_copy(subject).module);
    if (!text) return true;
    RandomProgram read = {.module = compile(subject->arena, text, subject->error)};
    if (!read.module) return false;
    EACH (i, read.module->parameters)
        read.module->parameters.items[i]->initial[1] =
            subject->program.module->parameters.items[i]->initial[1];
    read.batch = read.module->dimensions.items[0];
    read.time = read.module->dimensions.items[1];
    return whole_form_agrees(subject, &read, (InterpretOptions){0}, FLOAT32_TOLERANCE);
}

static void programs_survive_in_the_language(void **state) {
    (void)state;
    check_programs(means_the_same_in_the_language, NULL, false, 200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(unrolled_loops_roll),
        cmocka_unit_test(programs_survive_in_the_language),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
