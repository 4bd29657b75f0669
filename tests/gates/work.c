/* What a gate closes never runs: the interpreter counts the multiply-adds. */
#include "tests/common/test.h"

#include "tests/gates/trial.h"

#include <math.h>

enum { WIDTH = 8, INNER = 12, LAYER = WIDTH * WIDTH, EXPERT = 2 * WIDTH * INNER };

#define HEAD                                                                                       \
    "use std.activations (relu)\nuse std.attention (MultiheadAttention, causal_mask)\n"            \
    "use std.nn (Linear)\nuse std.routing (mixture, ponder, top_mask, top_softmax)\n"              \
    "fn mlp() = [Linear(8, 12), tanh, Linear(12, 8)]\n"

#define MIXTURE(rows, body)                                                                        \
    HEAD "dim N\nexperts = [mlp() for _ in range(4)]\n"                                            \
         "entry forward(x: f32[" rows ", 8], s: f32[" rows ", 4]) -> (y) {\n" body "\n}\n"

static int64_t work_of(Arena *arena, Trial trial) {
    return run_sparse(arena, trial).counts.multiply_adds;
}

static void every_spelling_runs_only_the_chosen_experts(void **state) {
    const char *const models[] = {
        MIXTURE("N", "y = mixture(experts, top_softmax(s, 2), x)"),
        MIXTURE(
            "N",
            "m = top_mask(s, 2)\n"
            "y = sum([where(m[:, e, none], s[:, e, none] * experts[e](x), 0) for e in range(4)])"),
        MIXTURE("N",
                "values, chosen = topk(s, 2)\n"
                "y = mixture(experts, sum(one_hot(chosen, 4) * softmax(values)[..., none], 1), x)"),
        MIXTURE("N", "values, chosen = topk(s, 2)\n"
                     "y = sum([sum(where(chosen == e, values, 0), 1)[:, none] * experts[e](x) for "
                     "e in range(4)])"),
        MIXTURE("N",
                "outputs = stack([expert(x) for expert in experts], 1)\n"
                "y = sum(outputs * (softmax(s) * (s >= topk(s, 2)[0][:, -1:]))[..., none], 1)"),
        HEAD "dim N\nup, down = param([4, 8, 12]), param([4, 12, 8])\n"
             "entry forward(x: f32[N, 8], s: f32[N, 4]) -> (y) {\n"
             "outputs = einsum(\"neh,eho->neo\", tanh(einsum(\"ni,eih->neh\", x, up)), down)\n"
             "y = sum(top_softmax(s, 2)[..., none] * outputs, 1) }"};
    /* Some spellings mix by a sum of products, which counts too unless a gradient may mask it. */
    const int mixing[] = {0, 0, 9 * 2 * 4, 0, 9 * 4 * WIDTH, 9 * 2 * WIDTH};
    const int mixing_with_gradient[] = {0, 0, 2 * mixing[2], 0, 3 * mixing[4], 0};
    for (int i = 0; i < COUNT_OF(models); i++) {
        Trial trial = {models[i], .sizes = {9}};
        assert_int_equal(run_dense(*state, trial).counts.multiply_adds, 9 * 4 * EXPERT);
        assert_int_equal(work_of(*state, trial), 9 * 2 * EXPERT + mixing[i]);
        trial.differentiates = true;
        assert_int_equal(work_of(*state, trial), 3 * 9 * 2 * EXPERT + mixing_with_gradient[i]);
    }
}

static void one_row_reads_only_its_experts(void **state) {
    Trial trial = {.text = MIXTURE("1", "y = mixture(experts, top_softmax(s, 2), x)")};
    assert_int_equal(work_of(*state, trial), 2 * EXPERT);
}

/* Top-1 of four experts. Ties go to the lowest, the last expert gets nothing, and all rows may go
 * to one. Each expert adds its number, so a result names the expert that made it. */
static void routing_follows_the_data(void **state) {
    const char *text = MIXTURE("N", "marked = [fn(x) = 100 * e + experts[e](x) for e in range(4)]\n"
                                    "y = mixture(marked, f32(top_mask(s, 1)), x)");
    const double scores[][5 * 4] = {{0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 2, 2, 5, 1, 1, 5, 0, 3, 2, 1},
                                    {0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0}};
    const int wanted[][5] = {{0, 1, 2, 0, 1}, {2, 2, 2, 2, 2}};
    for (int i = 0; i < COUNT_OF(scores); i++) {
        Outcome outcome = run_sparse(*state, (Trial){text, {5}, .given = scores[i]});
        assert_int_equal(outcome.counts.multiply_adds, 5 * EXPERT);
        for (int64_t row = 0; row < 5; row++)
            assert_int_equal(lround(outcome.results[0].data[row * WIDTH].real / 100),
                             wanted[i][row]);
    }
}

static void a_closed_gate_hides_a_nan(void **state) {
    const char *text = MIXTURE(
        "N", "y = mixture([experts[0], fn(x) = experts[1](x * nan)], f32(s[:, :2] > 0), x)");
    const double scores[] = {1, -1, 0, 0, 1, 1, 0, 0};
    Trial trial = {text, {2}, .given = scores};
    assert_true(isnan(run_dense(*state, trial).results[0].data[0].real));
    const Scalar *y = run_passes(*state, trial).results[0].data;
    assert_true(isfinite(y[0].real) && isnan(y[WIDTH].real));
}

/* Zeros in the place of the skipped rows would be divided by themselves. */
static void skipping_makes_no_nan(void **state) {
    run_sparse(*state, (Trial){MIXTURE("N", "h = stack([expert(x) for expert in experts], 1)\n"
                                            "y = top_softmax(s, 2)[..., none] * (h / abs(h))"),
                               .sizes = {5}});
}

static void gates_that_decide_each_other(void **state) {
    run_sparse(*state,
               (Trial){MIXTURE("N", "a, b = [sum(experts[e](x), -1) > 0 for e in range(2)]\n"
                                    "y = where((a and b)[:, none], experts[2](x), x)"),
                       .sizes = {9}});
}

static void a_block_runs_on_its_tokens(void **state) {
    const char *text =
        HEAD "dim B, T\nattend, feed = MultiheadAttention(8, 2), mlp()\n"
             "entry forward(x: f32[B, T, 8], s: f32[B, T]) -> (y) {\nm = top_mask(s, 3)\n"
             "h = attend(x, mask=causal_mask(T) and (m[:, none, none] or eye(T, bool)))\n"
             "y = x + (m * s)[..., none] * feed(h) }";
    Trial trial = {text, .sizes = {2, 24}};
    int forward = 2 * 3 * (4 * LAYER + EXPERT + 2 * 3 * WIDTH);
    assert_int_equal(work_of(*state, trial), forward);
    trial.differentiates = true;
    assert_in_range(work_of(*state, trial), 3 * forward, 4 * forward);
}

static void experts_within_a_skipped_block(void **state) {
    const char *text = MIXTURE(
        "N", "h = experts[0](x)\n"
             "y = top_mask(s[:, 0], 5)[:, none] * mixture(experts, top_softmax(h[:, :4], 2), h)");
    assert_int_equal(work_of(*state, (Trial){text, .sizes = {20}}), 5 * 3 * EXPERT);
}

static int64_t total_of(const Array *counts) {
    int64_t total = 0;
    for (int64_t i = 0; i < array_count(counts); i++)
        total += counts->data[i].integer;
    return total;
}

static void finished_rows_leave_a_loop(void **state) {
    const char *text =
        HEAD "dim N\ncell = mlp()\nentry forward(x: f32[N, 8]) -> (steps, y) {\n"
             "y, steps, _ = ponder(fn(s, first) = cell(s), fn(s) = sigmoid(s[:, 0] - 1), x, 50) }";
    Trial trial = {text, .sizes = {9}};
    Outcome outcome = run_sparse(*state, trial);
    int64_t steps = total_of(&outcome.results[0]);
    assert_in_range(steps, 2 * 9, 25 * 9);
    assert_int_equal(outcome.counts.multiply_adds, steps * EXPERT);
}

static int64_t packed_count(const Module *module) {
    int64_t count = 0;
    EACH (i, module->parameters) {
        const Parameter *parameter = module->parameters.items[i];
        if (parameter->is_prepared && parameter->type.element == ELEMENT_F32)
            count += size_value(
                shape_count(parameter->type.shape.extents[0]->owner, &parameter->type.shape));
    }
    return count;
}

static int64_t open_count(const Array *gates) {
    int64_t count = 0;
    for (int64_t i = 0; i < array_count(gates); i++)
        count += gates->data[i].real != 0;
    assert_in_range(count, 1, array_count(gates) - 1);
    return count;
}

static void closed_units_vanish_with_their_weights(void **state) {
    const char *text =
        HEAD "dim N\nclosed = param([64])\nup, down = Linear(8, 64), Linear(64, 8)\n"
             "entry forward(x: f32[N, 8]) -> (z, y) { return closed, down(tanh(up(x)) * closed) }";
    Outcome outcome = run_sparse(*state, (Trial){text, .sizes = {3}});
    int64_t open = open_count(&outcome.results[0]);
    assert_int_equal(outcome.counts.multiply_adds, open * 3 * 2 * WIDTH);
    assert_true(packed_count(outcome.module) < (2 * WIDTH + 2) * (open + 4) + 64 + WIDTH);
}

static void closed_heads_vanish_from_every_projection(void **state) {
    const char *text =
        HEAD "use std.attention (attention, join_heads, split_heads)\ndim T\n"
             "closed = param([6])\nqkv, out = Linear(8, 36), Linear(12, 8)\n"
             "entry forward(x: f32[T, 8]) -> (z, y) {\n"
             "heads = attention(...[split_heads(part, 6) for part in chunk(qkv(x), 3)])\n"
             "return closed, out(join_heads(closed[:, none, none] * heads)) }";
    Outcome outcome = run_sparse(*state, (Trial){text, .sizes = {5}});
    assert_int_equal(outcome.counts.multiply_adds,
                     open_count(&outcome.results[0]) * 2 * 5 * (4 * WIDTH + 2 * 5));
}

static void a_constant_choice_leaves_one_expert(void **state) {
    Trial trial = {MIXTURE("N", "y = mixture(experts, one_hot(i64(2), 4), x)"), .sizes = {3}};
    Outcome outcome = run_sparse(*state, trial);
    assert_int_equal(outcome.counts.multiply_adds, 3 * EXPERT);
    assert_int_equal(packed_count(outcome.module), EXPERT + INNER + WIDTH);
}

static void a_low_rank_change_folds_into_its_base(void **state) {
    const char *text =
        "use std.adapters (LoRALinear)\ndim N\nlayer = LoRALinear(8, 8, 2, alpha=3)\n"
        "entry forward(x: f32[N, 8]) -> (y) { y = x + layer(x) }";
    assert_int_equal(work_of(*state, (Trial){text, .sizes = {3}}), 3 * LAYER);
    run_sparse(*state, (Trial){text, {3}, .differentiates = true});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_spelling_runs_only_the_chosen_experts),
        ARENA_TEST(one_row_reads_only_its_experts),
        ARENA_TEST(routing_follows_the_data),
        ARENA_TEST(a_closed_gate_hides_a_nan),
        ARENA_TEST(skipping_makes_no_nan),
        ARENA_TEST(gates_that_decide_each_other),
        ARENA_TEST(a_block_runs_on_its_tokens),
        ARENA_TEST(experts_within_a_skipped_block),
        ARENA_TEST(finished_rows_leave_a_loop),
        ARENA_TEST(closed_units_vanish_with_their_weights),
        ARENA_TEST(closed_heads_vanish_from_every_projection),
        ARENA_TEST(a_constant_choice_leaves_one_expert),
        ARENA_TEST(a_low_rank_change_folds_into_its_base),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
