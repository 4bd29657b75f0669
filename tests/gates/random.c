/* Random gated models, and their gradients, give what they give without the passes.
 * SLUICE_SEED and SLUICE_SEEDS choose others, and SLUICE_SHOW prints each. */
#include "tests/common/test.h"

#include "tests/common/random.h"
#include "tests/gates/trial.h"

#include <stdio.h>
#include <stdlib.h>

/* Each makes the gates g[B, T, E] from the scores s. */
static const char *const gates[] = {
    "g = top_softmax(s, 2)",
    "g = top_mask(s, 1) * sigmoid(s)",
    "g = one_hot(argmax(s), E) * softmax(s)",
    "g = relu(s)",
    "g = where(s > 0.3, 0, s)",
    "g = clamp(s, 0, 1)",
    "v, i = topk(s, 2); g = sum(one_hot(i, E) * softmax(v)[..., none], -2)",
    "g = where(s >= topk(s, 2)[0][..., -1:], softmax(s), 0)",
    "g = within_capacity(top_mask(s, 1), 2) * s",
    "g = top_mask(s, 2, axis=1) * s",
    "g = (s[..., :1] > 0) * top_mask(s, 1) * s",
    "g = relu(s - 0.3); g = g / sum(g, -1, keepdims=true); g = where(isnan(g), 0.25, g)",
    "g = relu(s - 0.3); g = g * (1 / sum(g, -1, keepdims=true)); g = where(g == g, g, 0.25)",
    "g = softmax(where(s > 0.3, s, -inf)); g = where(isfinite(g), g, 0.1)",
    "g = relu(s) / relu(s); g = where(isnan(g), 0.5, s)",
    "g = top_mask(s, 2) * relu(s) * (s[..., 1:2] > 0)",
    "g = broadcast_to(top_softmax(s[:1, :1], 2), s.shape)"};

static const char *const experts[] = {
    "Linear(D, D)",
    "[Linear(D, 40), tanh, Linear(40, D)]",
    "[Linear(D, 20), relu, Linear(20, D, bias=false)]",
    "[LayerNorm(D), Linear(D, 24), glu, Linear(12, D)]",
    "[Linear(D, D), l2_normalize]",
    "[Linear(D, 4 + 8 * (e % 2)), softmax, Linear(4 + 8 * (e % 2), D)]",
    "[Linear(D, 12), sort, fn(h) = concat([h[..., :3], h[..., ::-2]], -1), Linear(9, D)]",
    "[Linear(D, D), fn(h) = h + mean(h, 1, keepdims=true), Linear(D, D)]",
    "Adapter(D, 9)"};

/* Each makes y from x and g, with the list f of experts, the stacked weights w and u, and the
 * constant gates z, z_heads and z_experts. */
static const char *const uses[] = {
    "y = mixture(f, g, x)",
    "y = x + mixture(f, g, tanh(x))",
    "y = sum([where(g[..., e, none] > 0, f[e](x), 0.1 * x) for e in range(E)])",
    "y = einsum(\"bte,ebtd->btd\", g, stack([one(x) for one in f]))",
    "y = sum(g[..., none] * exp(tanh(stack([one(x) for one in f], 2))), 2)",
    "y = einsum(\"bteh,ehd->btd\", g[..., none] * tanh(einsum(\"btd,edh->bteh\", x, w)), u)",
    "y = max(where(g[..., none] > 0, einsum(\"btd,edh,ehc->btec\", x, w, u), -9), axis=2)",
    "y = transpose(mixture(f, transpose(g, 0, 1), transpose(x, 0, 1)), 0, 1)",
    "y = where(g[..., :1] > 0, f[0](x), f[1](x))",
    "y = g[..., :1] * f[0](g[..., 1:2] * f[1](x)) + g[..., :1] * f[2](x)",
    "y = x; for e in range(E) { y = y + g[..., e, none] * f[e](y) }",
    "y = where(sum(g) > 1, f[0](x), x)",
    "y = x; for e in range(3) { y = where(router(y)[..., e, none] > 0, y + f[e](y), y) }",
    "h = where(g[..., :1] > 0, f[0](x), x); y = where(router(h)[..., :1] > 0, f[1](h), x)",
    "y = mixture(f, stop_gradient(g / sum(g, -1, keepdims=true)), x); y = where(isnan(y), x, y)",
    "t = stop_gradient(sum(relu(g), -1, keepdims=true))\n"
    "y = relu(g)[..., :1] * f[0](x) / t; y = where(isnan(y), x, y)",
    "h = relu(x * z); h = stop_gradient(h / sum(h, -1, keepdims=true)); y = f[0](where(isnan(h), "
    "1, h))",
    "h = stop_gradient(x * z * (1 / (x * z))); y = f[0](where(isnan(h), 2, h))",
    "m = g[..., 0] > 0; h = split_heads(f[0](x), 2)\n"
    "y = m[..., none] * f[1](join_heads(attention(h, h, h, m[:, none, none] or eye(T, bool))))",
    "y = recur x_t in x along 1, g_t in g along 1 from h = zeros([B, D]) {\n"
    "next tanh(x_t + einsum(\"be,beh,ehd->bd\", g_t * top_mask(h[:, :E], 2), "
    "einsum(\"bd,edh->beh\", h, w), u)) }",
    "y = f[1](f[0](x * z) * flip(z, 0))",
    "y = f[1](join_heads(z_heads[:, none, none] * softmax(split_heads(f[0](x), 3))))",
    "y = mixture(f, z_experts, x) + where(z != 0, f[0](x), x)",
    "y = f[1](concat([(f[0](x) * z)[..., 3:], (f[2](x) * z)[..., ::-2]], -1))",
    "y = f[0](x) * sum(z * tanh(x @ (w[0] * z[:, none]) @ u[0]), -1, keepdims=true)"};

static const char *random_model(Arena *arena, Random *random) {
    Text text = {.arena = arena};
    const char *const dimensions[] = {"dim B >= 1, T >= 1", "dim B >= 1, T >= 1",
                                      "dim B >= 1; T = 1", "B, T = 1, 1"};
    const char *sizes = RANDOM_ITEM(random, dimensions), *gate = RANDOM_ITEM(random, gates);
    text_format(&text,
                "use std.activations (glu, relu)\nuse std.adapters (Adapter)\n"
                "use std.attention (attention, join_heads, split_heads)\n"
                "use std.nn (LayerNorm, Linear, l2_normalize)\n"
                "use std.routing (mixture, top_mask, top_softmax, within_capacity)\n"
                "%s\nD, E = 6, %d\nclosed = [param([count]) for count in [D, 3, E]]\n"
                "z, z_heads, z_experts = closed\n",
                sizes, random_between(random, 3, 5));
    int depth = random_between(random, 1, 2);
    for (int i = 0; i < depth; i++, gate = RANDOM_ITEM(random, gates)) {
        text_format(&text, "module Layer%d() {\nf = [%s for e in range(E)]\n", i,
                    RANDOM_ITEM(random, experts));
        text_format(&text,
                    "router, w, u = Linear(D, E), param([E, D, 20]), param([E, 20, D])\n"
                    "fn forward(x) {\ns = router(x)\n%s\n%s\nreturn tanh(y) }\n}\n",
                    gate, RANDOM_ITEM(random, uses));
    }
    text_format(&text,
                "layers = [Layer0()%s]\nentry forward(x: f32[B, T, D]) -> (y) { y = layers(x) }\n",
                depth > 1 ? ", Layer1()" : "");
    return text_string(&text);
}

static int from_environment(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static bool skips_work(const Module *module) {
    EACH (i, module->remarks)
        if (string_equal(module->remarks.items[i].pass, "prune") ||
            !strncmp(module->remarks.items[i].text, "runs only", strlen("runs only")))
            return true;
    return false;
}

static void passes_keep_the_results(void **state) {
    (void)state;
    int first = from_environment("SLUICE_SEED", 1), count = from_environment("SLUICE_SEEDS", 80),
        skipping = 0;
    for (int seed = first; seed < first + count; seed++) {
        Arena arena = {0};
        Random random = {(uint64_t)seed};
        Trial trial = {random_model(&arena, &random), .seed = (uint64_t)seed};
        trial.sizes[0] = random_between(&random, 1, 3);
        trial.sizes[1] = random_between(&random, 1, 6);
        trial.differentiates = random_chance(&random, 50);
        if (getenv("SLUICE_SHOW")) printf("# seed %d\n%s\n", seed, trial.text);
        skipping += skips_work(run_sparse(&arena, trial).module);
        arena_release(&arena);
    }
    assert_true(skipping >= count / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(passes_keep_the_results)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
