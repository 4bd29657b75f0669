/* A random model, written again in other spellings, compiles to the same kernels.
 *
 * One stream of random numbers chooses the layers, and another how each is spelled. Two models
 * count as the same if their kernels have the same domains, sweeps and sums. The order of the
 * elementwise work within a kernel may differ, as that of the operands of a product does. */
#include "tests/common/test.h"

#include "frontend/frontend.h"
#include "passes/pipeline.h"
#include "tests/common/random.h"

#include <stdio.h>
#include <stdlib.h>

enum { MODEL_COUNT = 24, SPELLING_COUNT = 4, LAYER_COUNT = 3 };

typedef struct Writer {
    Text text;
    Random layers, spellings;
    int weight_count;
} Writer;

#define ONE_OF(writer, ...) RANDOM_TEXT(&(writer)->spellings, __VA_ARGS__)
#define LINE(writer, ...) text_format(&(writer)->text, "  %s\n", ONE_OF(writer, __VA_ARGS__))

/* Each layer takes and gives x, of the shape [B, T, 128]. This names a product of it. */
static void project(Writer *writer, const char *name) {
    text_format(&writer->text, "  w = weights[%d]\n  %s = %s\n", writer->weight_count++, name,
                ONE_OF(writer, "x @ w", "einsum(\"btc,co->bto\", x, w)",
                       "einsum(\"co,btc->bto\", w, x)", "sum(x[..., none] * w, -2)",
                       "sum(w * x[..., none], -2)", "(x[..., none, :] @ w)[..., 0, :]",
                       "(w.T @ x[..., none])[..., 0]", "product(x, w)"));
}

static void split_heads(Writer *writer, const char *name) {
    project(writer, name);
    text_format(&writer->text, "  %s = reshape(%s, %s\n", name, name,
                ONE_OF(writer, "[B, T, 2, 64])", "[B, T, 2, 1, 64])[..., 0, :]"));
}

static void write_gated_layer(Writer *writer) {
    project(writer, "a");
    project(writer, "g");
    LINE(writer, "x = sigmoid(g) * a", "x = a * sigmoid(g)", "x = gated(a, g)",
         "x = einsum(\"btc,btc->btc\", a, sigmoid(g))");
}

static void write_attention(Writer *writer) {
    split_heads(writer, "q");
    split_heads(writer, "k");
    split_heads(writer, "v");
    LINE(writer, "q, v = permute(q, [0, 2, 1, 3]), permute(v, [0, 2, 1, 3])");
    LINE(writer, "k = permute(k, [0, 2, 3, 1])",
         "k = permute(permute(k, [0, 2, 1, 3]), [0, 1, 3, 2])",
         "k = reshape(permute(reshape(permute(k, [0, 2, 1, 3]), [B * 2, T, 64]), [0, 2, 1]), "
         "[B, 2, 64, T])");
    LINE(writer, "s = q @ k", "s = einsum(\"bhid,bhdj->bhij\", q, k)",
         "s = sum(q[..., none] * k[:, :, none], -2)");
    LINE(writer, "x = softmax(s) @ v", "x = einsum(\"bhjd,bhij->bhid\", v, softmax(s))",
         "x = sum(softmax(s)[..., none] * v[:, :, none], -2)");
    LINE(writer, "x = reshape(permute(x, [0, 2, 1, 3]), [B, T, 128])");
}

static void write_matrix_state(Writer *writer) {
    split_heads(writer, "q");
    split_heads(writer, "k");
    split_heads(writer, "v");
    LINE(writer, "x = recur q in q, k in k, v in v over T from S = zeros([B, 2, 64, 64]) {");
    LINE(writer, "g = sigmoid(q[..., 0])");
    LINE(writer, "kv = (g[..., none] * k)[..., none] * v[..., none, :]",
         "kv = g[..., none, none] * (k[..., none] * v[..., none, :])",
         "kv = k[..., none] * v[..., none, :] * g[..., none, none]",
         "kv = einsum(\"bhk,bhv->bhkv\", k * g[..., none], v)",
         "kv = (g[..., none] * k)[..., none] @ v[..., none, :]");
    LINE(writer, "S = 0.9 * S + kv", "S = kv + S * 0.9");
    LINE(writer, "yield einsum(\"bhk,bhkv->bhv\", q, S)", "yield sum(q[..., none] * S, -2)",
         "yield (q[..., none, :] @ S)[..., 0, :]");
    LINE(writer, "next S\n  }\n  x = reshape(x, [B, T, 128])");
}

static void write_gated_recurrence(Writer *writer) {
    project(writer, "c");
    project(writer, "z");
    LINE(writer, "x = recur c in c, z in sigmoid(z) over T from h = zeros([B, 128]) {");
    LINE(writer, "next lerp(h, c, z)", "next (1 - z) * h + z * c", "next c * z + h * (1 - z)",
         "next h + z * (c - h)");
    LINE(writer, "}");
}

static void write_pooling(Writer *writer) {
    LINE(writer, "p = softmax(x @ query, 1)", "p = softmax(x @ query[:, none], 1)[..., 0]",
         "p = softmax(sum(x * query, -1), 1)");
    LINE(writer, "x += einsum(\"bt,btc->bc\", p, x)[:, none]", "x += p[:, none] @ x",
         "x += sum(p[..., none] * x, 1, true)");
}

static const char *write_model(Arena *arena, uint64_t seed, uint64_t spelling) {
    static void (*const layers[])(Writer *) = {write_gated_layer, write_attention, write_pooling,
                                               write_matrix_state, write_gated_recurrence};
    Writer writer = {{.arena = arena}, {seed}, {seed * SPELLING_COUNT + spelling}, 0};
    text_format(&writer.text,
                "dim B, T\nweights = [param([128, 128]) for _ in range(%d)]\nquery = param([128])\n"
                "fn product(x, w) = x @ w\nfn gated(x, gate) = sigmoid(gate) * x\n"
                "entry forward(x: f32[B, T, 128]) -> (y) {\n",
                3 * LAYER_COUNT);
    for (int i = 0; i < LAYER_COUNT; i++)
        layers[random_below(&writer.layers, COUNT_OF(layers))](&writer);
    text_append(&writer.text, "  y = x\n}\n");
    return text_string(&writer.text);
}

static int by_text(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static const char *joined(Arena *arena, Strings parts, const char *separator) {
    Text text = {.arena = arena};
    if (parts.count) qsort(parts.items, (size_t)parts.count, sizeof *parts.items, by_text);
    EACH (i, parts)
        text_format(&text, "%s%s", parts.items[i], separator);
    return text_string(&text);
}

static void outline_steps(Arena *arena, Steps steps, Strings *lines) {
    EACH (i, steps) {
        const Kernel *kernel = steps.items[i]->kernel;
        outline_steps(arena, steps.items[i]->bodies[0], lines);
        outline_steps(arena, steps.items[i]->bodies[1], lines);
        if (!kernel) continue;
        Strings sums = {0};
        EACH (j, kernel->sums) {
            Shape summed = summed_shape(kernel->sums.items[j].op);
            PUSH(arena, sums, shape_string(arena, &summed));
        }
        PUSH(arena, *lines,
             string_format(arena, "over %s: %d outputs, %d sweeps, sums over %s",
                           shape_string(arena, &kernel->domain), kernel->outputs.count,
                           kernel->sweeps.count, joined(arena, sums, " ")));
    }
}

static void take_outline(void *context, const char *pass, Snapshot snapshot) {
    Text *outline = context;
    Strings lines = {0};
    if (!string_equal(pass, "fuse")) return;
    EACH (i, snapshot.kernels->functions)
        outline_steps(outline->arena, snapshot.kernels->functions.items[i]->steps, &lines);
    text_append(outline, joined(outline->arena, lines, "\n"));
}

static const char *outline_of(Arena *arena, const char *text, Names disabled) {
    Error error = {.arena = arena};
    Text outline = {.arena = arena};
    Source source = {.path = "model.slc", .text = text, .length = strlen(text)};
    PassOptions options = {.prefix = "model",
                           .disabled = disabled,
                           .verify = true,
                           .observer = take_outline,
                           .observer_context = &outline};
    Module *module =
        frontend_compile_slc(arena, &source, &(FrontendOptions){.library_path = "models"}, &error);
    if (!module || !platform_from_name("avx2", &options.platform, &error) ||
        !run_graph_passes(module, &options, &error) || !run_lowering(module, &options, &error))
        FAIL_TEST("%s\n%s", text, error_render(&error));
    return text_string(&outline);
}

static void spellings_give_the_same_kernels(void **state) {
    for (uint64_t seed = 1; seed <= MODEL_COUNT; seed++) {
        const char *first = write_model(*state, seed, 0),
                   *expected = outline_of(*state, first, (Names){0});
        for (uint64_t spelling = 1; spelling < SPELLING_COUNT; spelling++) {
            const char *text = write_model(*state, seed, spelling),
                       *outline = outline_of(*state, text, (Names){0});
            if (string_equal(outline, expected)) continue;
            fprintf(stderr, "%s\n%s\n%s\n%s\n", first, expected, text, outline);
            FAIL_TEST("these two spellings have different kernels");
        }
    }
}

/* Otherwise the test above would be comparing too little. */
static void they_differ_without_the_normal_form(void **state) {
    Names disabled = {(const char *[]){"normalize"}, 1, 0};
    assert_string_not_equal(outline_of(*state, write_model(*state, 1, 0), disabled),
                            outline_of(*state, write_model(*state, 1, 1), disabled));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(spellings_give_the_same_kernels),
        ARENA_TEST(they_differ_without_the_normal_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
