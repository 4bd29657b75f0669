/* What a compilation keeps in memory grows in step with the model, and not with the number of
 * passes. The bytes stand in for time too, since work on the IR allocates as it goes. */
#include "tests/common/test.h"

#include "frontend/frontend.h"
#include "passes/pipeline.h"

/* In bytes, for each part of a compilation. */
typedef struct Cost {
    size_t front_end, graph_passes, all;
} Cost;

/* `step` is a statement on `y`, which the model repeats `n` times. */
static Cost cost_of(const char *first, const char *step, int n) {
    Arena arena = {0};
    Error error = {.arena = &arena};
    const char *text = string_format(&arena,
                                     "const n = %d\n"
                                     "dim T\n"
                                     "w = [param([8, 8], normal(0, 1)) for _ in range(n)]\n"
                                     "entry forward(x: f32[T, 8]) -> (z) {\n"
                                     "  y = %s\n"
                                     "  for i in range(n) { %s }\n"
                                     "  z = sum(y, 1)\n"
                                     "}\n",
                                     n, first, step);
    Source source = {.path = "model.slc", .text = text, .length = strlen(text)};
    Module *module =
        frontend_compile_slc(&arena, &source, &(FrontendOptions){.library_path = "models"}, &error);
    Cost cost = {.front_end = arena_used(&arena)};
    PassOptions options = {.prefix = "model"};
    if (!module || !platform_from_name("avx2", &options.platform, &error) ||
        !run_graph_passes(module, &options, &error))
        FAIL_TEST("%s", error.message);
    cost.graph_passes = arena_used(&arena) - cost.front_end;
    if (!run_lowering(module, &options, &error)) FAIL_TEST("%s", error.message);
    cost.all = arena_used(&arena);
    arena_release(&arena);
    return cost;
}

static void assert_linear(const char *first, const char *step) {
    assert_in_range(cost_of(first, step, 160).all, 1, 5 * cost_of(first, step, 40).all);
}

static void passes_keep_only_the_live_ir(void **state) {
    (void)state;
    Cost cost = cost_of("x", "y = tanh(y @ w[i]) + x", 500);
    /* About twenty passes rebuild the function, so keeping their bodies would take far more. */
    assert_in_range(cost.graph_passes, 1, 2 * cost.front_end);
}

static void unrolled_loops_are_linear(void **state) {
    (void)state;
    assert_linear("x", "y = tanh(y @ w[0]) * x + y");
}

static void gates_are_linear(void **state) {
    (void)state;
    assert_linear("x", "y += where(y[:, :1] > 0, tanh(y @ w[i]), 0)");
}

static void chains_of_sums_over_pairs_are_linear(void **state) {
    (void)state;
    assert_linear("x @ x.T", "y -= logsumexp(y, i % 2, true)");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_keep_only_the_live_ir),
        cmocka_unit_test(unrolled_loops_are_linear),
        cmocka_unit_test(gates_are_linear),
        cmocka_unit_test(chains_of_sums_over_pairs_are_linear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
