/* The elementary functions, compiled for every target that runs here, against libm in double. The
 * bounds are those of docs/numerics.md. The test tries every 4099th f32; an argument gives another
 * stride, and 1 tries them all. */
#include "tests/common/random.h"
#include "tests/common/scalar_kernels.h"
#include "tests/common/test.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_STRIDE = 4099, BATCH = 256 * KERNEL_LANES };

/* Results below this may be zero. */
#define UNDERFLOW_LIMIT 0x1p-125
/* Near their zeros, errors are in the ulps of a result of this size. */
#define TRIGONOMETRIC_FLOOR 0x1p-16

typedef struct Bound {
    ScalarOp op;
    double ulps, unfused_ulps; /* with and without fused multiply-add */
    double least, most;        /* no result lies outside */
} Bound;

static const Bound bounds[] = {
    {SCALAR_EXP, 2.5, 2.5, 0, INFINITY},
    {SCALAR_EXPM1, 2, 2, -1, INFINITY},
    {SCALAR_LOG, 1.5, 1.5, -INFINITY, INFINITY},
    {SCALAR_LOG1P, 2, 2, -INFINITY, INFINITY},
    {SCALAR_SIGMOID, 3, 3, 0, 1},
    {SCALAR_TANH, 3, 4.5, -1, 1},
    {SCALAR_ERF, 3.5, 3.5, -1, 1},
    {SCALAR_SIN, 3, 3, -1, 1},
    {SCALAR_COS, 3, 3, -1, 1},
    {SCALAR_POWER, 2, 2, -INFINITY, INFINITY}, /* plus |y| / 8 */
};

/* Exponents that power is also compiled with, as constants. */
static const Scalar constant_exponents[] = {{-1}, {0.5}, {1}, {2}, {3}};

/* Each is tried with both signs, and power takes all pairs. */
static const float edges[] = {
    0,     1e-40F,  FLT_MIN,  1e-30F, 0.5F,      0x1.fffffep-1F, 1,   0x1.000002p0F,  2,
    2.5F,  3,       86.9F,    87.4F,  88.72283F, 88.72284F,      104, 0x1.000002p23F, 0x1p24F,
    1e30F, FLT_MAX, INFINITY, NAN};

typedef struct Suite {
    Arena arena;
    const char *name;
    const Target *target;
    int64_t stride;
    Kernels kernels; /* one for each bound, then the constant powers */
} Suite;

typedef struct Batch {
    float x[BATCH], y[BATCH], scalar[BATCH], vector[BATCH];
} Batch;

static float float_from_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static bool identical(float left, float right) {
    return isnan(left) ? isnan(right) : left == right && !signbit(left) == !signbit(right);
}

/* Where denormals are flushed, they are other spellings of zero. */
static float as_seen_by(const Target *target, float x) {
    return target->can_flush_denormals && fabsf(x) < FLT_MIN ? x * 0 : x;
}

static double error_in_ulps(ScalarOp op, float x, double expected, float actual) {
    if (isnan(expected) || isnan(actual)) return identical((float)expected, actual) ? 0 : INFINITY;
    bool is_trigonometric = op == SCALAR_SIN || op == SCALAR_COS;
    if (expected == 0) return identical((float)expected, actual) ? 0 : INFINITY;
    if (fabs(expected) < UNDERFLOW_LIMIT && actual == 0) return 0;
    if (isinf((float)expected)) return (float)expected == actual ? 0 : INFINITY;
    double size = fmax(fabs(expected), FLT_MIN);
    if (is_trigonometric && fabsf(x) > 1) size = fmax(size, TRIGONOMETRIC_FLOOR);
    /* Infinity counts as the value after FLT_MAX. */
    double finite = isinf(actual) ? copysign(0x1p128, actual) : actual;
    return ldexp(fabs(finite - expected), FLT_MANT_DIG - 1 - ilogb(size));
}

/* Returns the largest error, less what power's exponents allow. */
static double check_batch(const Suite *suite, const Kernel *kernel, const Bound *bound,
                          Batch *batch) {
    const char *name = scalar_info(kernel->op)->name;
    kernel->scalar(batch->x, batch->y, NULL, batch->scalar, BATCH);
    if (kernel->vector) kernel->vector(batch->x, batch->y, NULL, batch->vector, BATCH);
    double allowed = suite->target->has_fused_multiply_add ? bound->ulps : bound->unfused_ulps;
    double largest = 0;
    for (int i = 0; i < BATCH; i++) {
        float x = batch->x[i], actual = batch->scalar[i];
        float y = kernel->constants[1] ? (float)kernel->constants[1]->real : batch->y[i];
        if (kernel->vector && !identical(actual, batch->vector[i]))
            FAIL_TEST("%s(%a, %a) is %a, but %a in a vector", name, x, y, actual, batch->vector[i]);
        Scalar operands[] = {{as_seen_by(suite->target, x)}, {as_seen_by(suite->target, y)}};
        double expected = scalar_evaluate(kernel->op, ELEMENT_F32, operands).real;
        double error = error_in_ulps(kernel->op, x, expected, as_seen_by(suite->target, actual));
        if (kernel->op == SCALAR_POWER) error -= fmin(fabsf(y), 256) / 8;
        if (error > allowed || actual < bound->least || actual > bound->most)
            FAIL_TEST("%s(%a, %a) is %a, not %a: %.2f ulp", name, x, y, actual, expected, error);
        if (error > largest) largest = error;
    }
    return largest;
}

static const Bound *bound_of(const Kernel *kernel) {
    const Bound *bound = bounds;
    while (bound->op != kernel->op)
        bound++;
    return bound;
}

static float signed_edge(int index) {
    float edge = edges[index / 2 % COUNT_OF(edges)];
    return index % 2 ? -edge : edge;
}

static void special_values_follow_libm(void **state) {
    Suite *suite = *state;
    Batch *batch = NEW(&suite->arena, Batch);
    for (int i = 0; i < BATCH; i++) {
        batch->x[i] = signed_edge(i);
        batch->y[i] = signed_edge(i / (2 * COUNT_OF(edges)));
    }
    EACH (i, suite->kernels)
        check_batch(suite, &suite->kernels.items[i], bound_of(&suite->kernels.items[i]), batch);
}

static void limits_are_reached_exactly(void **state) {
    static const struct {
        ScalarOp op;
        float x, result;
    } cases[] = {
        {SCALAR_EXP, 0, 1},           {SCALAR_EXP, -88, 0},
        {SCALAR_EXP, -1e30F, 0},      {SCALAR_EXPM1, -20, -1},
        {SCALAR_SIGMOID, 0, 0.5F},    {SCALAR_SIGMOID, 18, 1},
        {SCALAR_SIGMOID, 1e30F, 1},   {SCALAR_SIGMOID, -89, 0},
        {SCALAR_SIGMOID, -1e30F, 0},  {SCALAR_TANH, 10, 1},
        {SCALAR_TANH, -10, -1},       {SCALAR_TANH, 1e-20F, 1e-20F},
        {SCALAR_ERF, 4, 1},           {SCALAR_ERF, -4, -1},
        {SCALAR_COS, 0, 1},           {SCALAR_LOG1P, 1e-20F, 1e-20F},
        {SCALAR_SIN, 1e-20F, 1e-20F},
    };
    const Suite *suite = *state;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        float x[KERNEL_LANES] = {cases[i].x}, result[KERNEL_LANES];
        const Kernel *kernel = suite->kernels.items;
        while (kernel->op != cases[i].op)
            kernel++;
        kernel->scalar(x, NULL, NULL, result, KERNEL_LANES);
        if (result[0] != cases[i].result)
            FAIL_TEST("%s(%g) is %a", scalar_info(cases[i].op)->name, x[0], result[0]);
    }
}

/* Small integers, ordinary fractions, and exponents that take the result over f32's whole range. */
static float exponent_for(Random *random, float x) {
    double uniform = random_real(random, -1, 1);
    switch (random_below(random, 3)) {
    case 0: return (float)rint(8 * uniform);
    case 1: return (float)(4 * uniform);
    default: return (float)(87 * uniform / logf(fabsf(x)));
    }
}

static double sweep(const Suite *suite, const Kernel *kernel, Batch *batch) {
    Random random = {1};
    double largest = 0;
    for (int64_t bits = 0; bits <= UINT32_MAX;) {
        for (int i = 0; i < BATCH; i++, bits += suite->stride) {
            batch->x[i] = float_from_bits((uint32_t)bits);
            if (kernel->op == SCALAR_POWER) batch->y[i] = exponent_for(&random, batch->x[i]);
        }
        largest = fmax(largest, check_batch(suite, kernel, bound_of(kernel), batch));
    }
    return largest;
}

static void errors_stay_within_their_bounds(void **state) {
    Suite *suite = *state;
    Batch *batch = NEW(&suite->arena, Batch);
    for (int i = 0; i < COUNT_OF(bounds); i++)
        print_message("%s %s: %.2f ulp\n", suite->name, scalar_info(bounds[i].op)->name,
                      sweep(suite, &suite->kernels.items[i], batch));
}

static void add_kernels(Suite *suite) {
    Kernel kernel = {.operand = ELEMENT_F32, .result = ELEMENT_F32, .flushes = true};
    for (int i = 0; i < COUNT_OF(bounds); i++) {
        kernel.op = bounds[i].op;
        PUSH(&suite->arena, suite->kernels, kernel);
    }
    kernel.op = SCALAR_POWER;
    for (int i = 0; i < COUNT_OF(constant_exponents); i++) {
        kernel.constants[1] = &constant_exponents[i];
        PUSH(&suite->arena, suite->kernels, kernel);
    }
}

static int test_variant(const Variant *variant, int64_t stride) {
    Suite suite = {.name = variant->name, .target = variant->target, .stride = stride};
    add_kernels(&suite);
    KernelCode code = kernels_compile(&suite.arena, variant, suite.kernels);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(special_values_follow_libm, &suite),
        cmocka_unit_test_prestate(limits_are_reached_exactly, &suite),
        cmocka_unit_test_prestate(errors_stay_within_their_bounds, &suite),
    };
    int failures = cmocka_run_group_tests_name(variant->name, tests, NULL, NULL);
    kernels_release(code);
    arena_release(&suite.arena);
    return failures;
}

int main(int argc, char **argv) {
    int64_t stride = argc > 1 ? strtoll(argv[1], NULL, 10) : DEFAULT_STRIDE;
    assert_in_range(stride, 1, UINT32_MAX);
    int failures = 0;
    Arena arena = {0};
    Variants variants = kernel_variants(&arena);
    EACH (i, variants)
        failures += test_variant(&variants.items[i], stride);
    arena_release(&arena);
    return failures;
}
