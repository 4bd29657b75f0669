/* The elementary functions, compiled for every target that runs here, against libm in a wider
 * type. The bounds are those of docs/numerics.md. The test tries every 4099th f32, and a fifteenth
 * as many random f64s; an argument gives another stride, and 1 tries every f32. */
#include "support/half.h"
#include "tests/common/random.h"
#include "tests/common/scalar_kernels.h"
#include "tests/common/test.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { DEFAULT_STRIDE = 4099, BATCH = 256 * KERNEL_LANES };

/* Near their zeros, an f32's errors are in the ulps of a result of this size. */
#define TRIGONOMETRIC_FLOOR 0x1p-16

typedef struct Bound {
    ScalarOp op;
    double ulps[2][2];  /* for f32 and for f64, each with and without fused multiply-add */
    double least, most; /* no result lies outside */
} Bound;

static const Bound bounds[] = {
    {SCALAR_EXP, {{2.5, 2.5}, {1, 1.5}}, 0, INFINITY},
    {SCALAR_EXPM1, {{2, 2}, {2.5, 2.5}}, -1, INFINITY},
    {SCALAR_LOG, {{1.5, 1.5}, {1.5, 2}}, -INFINITY, INFINITY},
    {SCALAR_LOG1P, {{2, 2}, {2, 2}}, -INFINITY, INFINITY},
    {SCALAR_SIGMOID, {{3, 3}, {3, 3}}, 0, 1},
    {SCALAR_TANH, {{3, 4.5}, {3, 4.5}}, -1, 1},
    {SCALAR_ERF, {{3.5, 3.5}, {3.5, 3.5}}, -1, 1},
    {SCALAR_SIN, {{3, 3}, {2.5, 2.5}}, -1, 1},
    {SCALAR_COS, {{3, 3}, {3, 3}}, -1, 1},
    {SCALAR_POWER, {{2, 2}, {1.5, 1.5}}, -INFINITY, INFINITY}, /* plus |y| / 8 for an f32 */
    {SCALAR_MODULO, {{0.5, 0.5}, {0, 0}}, -INFINITY, INFINITY},
};

/* Exponents that power is also compiled with, as constants. */
static const Scalar constant_exponents[] = {{-1}, {0.5}, {1}, {2}, {3}};

enum { EDGE_COUNT = 22 };

typedef struct Format {
    Element element;
    int digits, top_exponent;
    double least_normal;
    double edges[EDGE_COUNT]; /* each is tried with both signs, and in all pairs */
} Format;

/* No f64 is nearer to a multiple of pi/2 than the edge near 2^849. */
// clang-format off
static const Format formats[] = {
    {ELEMENT_F32, FLT_MANT_DIG, FLT_MAX_EXP, FLT_MIN,
     {0, 1e-40F, FLT_MIN, 1e-30F, 0.5F, 0x1.fffffep-1F, 1, 0x1.000002p0F, 2, 2.5F, 3, 86.9F, 87.4F,
      88.72283F, 88.72284F, 104, 0x1.000002p23F, 0x1p24F, 1e30F, FLT_MAX, INFINITY, NAN}},
    {ELEMENT_F64, DBL_MANT_DIG, DBL_MAX_EXP, DBL_MIN,
     {0, 1e-310, DBL_MIN, 1e-200, 0.5, 1 - DBL_EPSILON / 2, 1, 1 + DBL_EPSILON, 2, 2.5, 3, 708,
      708.5, 0x1.62e42fefa39efp9, 0x1.62e42fefa39fp9, 746, 0x1p52 + 1, 0x1p53,
      0x1.6ac5b262ca1ffp849, DBL_MAX, INFINITY, NAN}},
};
// clang-format on

typedef struct Suite {
    Arena arena;
    const char *name;
    const Target *target;
    const Format *format;
    int64_t stride;
    Kernels kernels; /* one for each bound, then the constant powers */
} Suite;

typedef union Floats {
    float f32[BATCH];
    double f64[BATCH];
} Floats;

typedef struct Batch {
    Floats x, y, scalar, vector;
} Batch;

static bool is_f64(const Suite *suite) {
    return suite->format->element == ELEMENT_F64;
}

static double get(const Suite *suite, const Floats *floats, int index) {
    return is_f64(suite) ? floats->f64[index] : floats->f32[index];
}

static void set(const Suite *suite, Floats *floats, int index, double value) {
    if (is_f64(suite))
        floats->f64[index] = value;
    else
        floats->f32[index] = (float)value;
}

static bool identical(double left, double right) {
    return isnan(left) ? isnan(right) : left == right && !signbit(left) == !signbit(right);
}

/* Where denormals are flushed, they are other spellings of zero. */
static double as_seen(const Suite *suite, double x) {
    return suite->target->can_flush_denormals && fabs(x) < suite->format->least_normal ? x * 0 : x;
}

static long double true_value(const Suite *suite, ScalarOp op, double x, double y) {
    if (op == SCALAR_MODULO) {
        double rest = as_seen(suite, fmod(x, y));
        return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
    }
    if (!is_f64(suite)) return scalar_evaluate(op, ELEMENT_F32, (Scalar[]){{x}, {y}}).real;
    switch (op) {
    case SCALAR_EXP: return expl(x);
    case SCALAR_EXPM1: return expm1l(x);
    case SCALAR_LOG: return logl(x);
    case SCALAR_LOG1P: return log1pl(x);
    case SCALAR_SIGMOID: return 1 / (1 + expl(-x));
    case SCALAR_TANH: return tanhl(x);
    case SCALAR_ERF: return erfl(x);
    case SCALAR_SIN: return sinl(x);
    case SCALAR_COS: return cosl(x);
    default: return powl(x, y);
    }
}

static double error_in_ulps(const Suite *suite, ScalarOp op, double x, long double expected,
                            double actual) {
    const Format *format = suite->format;
    double rounded = is_f64(suite) ? (double)expected : (float)expected;
    if (isnan(rounded) || isnan(actual) || isinf(rounded) || expected == 0)
        return identical(rounded, actual) ? 0 : INFINITY;
    if (fabs(rounded) < 2 * format->least_normal && actual == 0) return 0;
    double size = fmax(fabs((double)expected), format->least_normal);
    if ((op == SCALAR_SIN || op == SCALAR_COS) && !is_f64(suite) && fabs(x) > 1)
        size = fmax(size, TRIGONOMETRIC_FLOOR);
    /* Infinity counts as the value after the largest. */
    long double finite = isinf(actual) ? ldexpl(copysign(1, actual), format->top_exponent) : actual;
    return (double)(fabsl(finite - expected) / ldexp(1, ilogb(size))) *
           ldexp(1, format->digits - 1);
}

/* Returns the largest error, less what power's exponents allow. */
static double check_batch(const Suite *suite, const Kernel *kernel, const Bound *bound,
                          Batch *batch) {
    const char *name = scalar_info(kernel->op)->name;
    kernel->scalar(&batch->x, &batch->y, NULL, &batch->scalar, BATCH);
    if (kernel->vector) kernel->vector(&batch->x, &batch->y, NULL, &batch->vector, BATCH);
    double allowed = bound->ulps[is_f64(suite)][!suite->target->has_fused_multiply_add];
    double largest = 0;
    for (int i = 0; i < BATCH; i++) {
        double x = get(suite, &batch->x, i), actual = get(suite, &batch->scalar, i);
        double y = kernel->constants[1] ? kernel->constants[1]->real : get(suite, &batch->y, i);
        double lane = kernel->vector ? get(suite, &batch->vector, i) : actual;
        if (!identical(actual, lane))
            FAIL_TEST("%s(%a, %a) is %a, but %a in a vector", name, x, y, actual, lane);
        long double expected = true_value(suite, kernel->op, as_seen(suite, x), as_seen(suite, y));
        double error = error_in_ulps(suite, kernel->op, x, expected, as_seen(suite, actual));
        if (kernel->op == SCALAR_POWER && !is_f64(suite)) error -= fmin(fabs(y), 256) / 8;
        if (error > allowed || actual < bound->least || actual > bound->most)
            FAIL_TEST("%s(%a, %a) is %a, not %a: %.2f ulp", name, x, y, actual, (double)expected,
                      error);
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

static double signed_edge(const Suite *suite, int index) {
    double edge = suite->format->edges[index / 2 % EDGE_COUNT];
    return index % 2 ? -edge : edge;
}

static void special_values_follow_libm(void **state) {
    Suite *suite = *state;
    Batch *batch = NEW(&suite->arena, Batch);
    for (int i = 0; i < BATCH; i++) {
        set(suite, &batch->x, i, signed_edge(suite, i));
        set(suite, &batch->y, i, signed_edge(suite, i / (2 * EDGE_COUNT)));
    }
    EACH (i, suite->kernels)
        check_batch(suite, &suite->kernels.items[i], bound_of(&suite->kernels.items[i]), batch);
}

static void limits_are_reached_exactly(void **state) {
    static const struct {
        ScalarOp op;
        double x[2], result; /* x is for f32 and for f64 */
    } cases[] = {
        {SCALAR_EXP, {0, 0}, 1},
        {SCALAR_EXP, {-88, -709}, 0},
        {SCALAR_EXP, {-1e30, -1e300}, 0},
        {SCALAR_EXPM1, {-20, -38}, -1},
        {SCALAR_SIGMOID, {0, 0}, 0.5},
        {SCALAR_SIGMOID, {18, 38}, 1},
        {SCALAR_SIGMOID, {1e30, 1e300}, 1},
        {SCALAR_SIGMOID, {-89, -710}, 0},
        {SCALAR_SIGMOID, {-1e30, -1e300}, 0},
        {SCALAR_TANH, {10, 20}, 1},
        {SCALAR_TANH, {-10, -20}, -1},
        {SCALAR_TANH, {1e-20F, 1e-20F}, 1e-20F},
        {SCALAR_ERF, {4, 6}, 1},
        {SCALAR_ERF, {-4, -6}, -1},
        {SCALAR_COS, {0, 0}, 1},
        {SCALAR_LOG1P, {1e-20F, 1e-20F}, 1e-20F},
        {SCALAR_SIN, {1e-20F, 1e-20F}, 1e-20F},
    };
    Suite *suite = *state;
    Batch *batch = NEW(&suite->arena, Batch);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        double x = cases[i].x[is_f64(suite)];
        const Kernel *kernel = suite->kernels.items;
        while (kernel->op != cases[i].op)
            kernel++;
        set(suite, &batch->x, 0, x);
        kernel->scalar(&batch->x, NULL, NULL, &batch->scalar, KERNEL_LANES);
        double result = get(suite, &batch->scalar, 0);
        if (result != cases[i].result)
            FAIL_TEST("%s(%g) is %a", scalar_info(cases[i].op)->name, x, result);
    }
}

/* All 53 bits are random, and the exponent is between the two. */
static double random_double(Random *random, int least, int most) {
    double significand = 1 + (double)(random_bits(random) >> 12) * DBL_EPSILON;
    return ldexp(random_chance(random, 50) ? significand : -significand,
                 random_between(random, least, most));
}

/* Few f64s lie where the functions vary, so most are drawn from there: of an ordinary size, near 1,
 * or near a multiple of pi/2. */
static double random_argument(Random *random) {
    switch (random_below(random, 6)) {
    case 0: return random_double(random, DBL_MIN_EXP - DBL_MANT_DIG, DBL_MAX_EXP - 1);
    case 1: return random_double(random, -60, 60);
    case 2: return random_double(random, -DBL_MANT_DIG, -1) + (random_chance(random, 75) ? 1 : -1);
    case 3: return (double)(rint(random_double(random, 0, 40)) * acosl(0));
    default: return random_double(random, -4, random_chance(random, 50) ? 1 : 9);
    }
}

/* Exponents are small integers, ordinary fractions, and those that take the result over the whole
 * range. Divisors are of any size, or not far below x. */
static double second_operand(const Suite *suite, Random *random, ScalarOp op, double x) {
    int top = suite->format->top_exponent, digits = suite->format->digits;
    if (op == SCALAR_MODULO)
        return random_chance(random, 50) ? random_double(random, -top - digits, top - 1)
                                         : x * random_double(random, -digits, 0);
    double uniform = random_real(random, -1, 1);
    switch (random_below(random, 3)) {
    case 0: return rint(8 * uniform);
    case 1: return 4 * uniform;
    default: return (top - 2.5) * uniform / log2(fabs(x));
    }
}

static double sweep(const Suite *suite, const Kernel *kernel, Batch *batch) {
    Random random = {1};
    double largest = 0;
    bool is_slow = is_f64(suite) || kernel->op == SCALAR_MODULO;
    int64_t stride = suite->stride * (is_slow ? 15 : 1);
    for (int64_t bits = 0; bits <= UINT32_MAX;) {
        for (int i = 0; i < BATCH; i++, bits += stride) {
            double x = is_f64(suite) ? random_argument(&random) : float_from_bits((uint32_t)bits);
            set(suite, &batch->x, i, x);
            if (scalar_info(kernel->op)->arity == 2)
                set(suite, &batch->y, i, second_operand(suite, &random, kernel->op, x));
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
    Kernel kernel = {
        .operand = suite->format->element, .result = suite->format->element, .flushes = true};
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

static int test_variant(const Variant *variant, const Format *format, int64_t stride) {
    Suite suite = {.target = variant->target, .format = format, .stride = stride};
    suite.name = string_format(&suite.arena, "%s %s", variant->name, element_name(format->element));
    add_kernels(&suite);
    KernelCode code = kernels_compile(&suite.arena, variant, suite.kernels);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(special_values_follow_libm, &suite),
        cmocka_unit_test_prestate(limits_are_reached_exactly, &suite),
        cmocka_unit_test_prestate(errors_stay_within_their_bounds, &suite),
    };
    int failures = cmocka_run_group_tests_name(suite.name, tests, NULL, NULL);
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
        for (int format = 0; format < COUNT_OF(formats); format++)
            failures += test_variant(&variants.items[i], &formats[format], stride);
    arena_release(&arena);
    return failures;
}
