/* Symbolic sizes against direct arithmetic, on random expressions and at every point of a grid. */
#include "tests/common/ir_text.h"
#include "tests/common/random.h"

#include "support/integer.h"

enum { VARIABLE_COUNT = 3, POINT_COUNT = 10 * 4 * 7, POOL_SIZE = 24, SEED_COUNT = 500 };

static const char *const names[VARIABLE_COUNT] = {"a", "b", "c"};
static const Range ranges[VARIABLE_COUNT] = {{0, 9}, {1, 4}, {-3, 3}};

/* A size, and what it must be at each point. */
typedef struct Sample {
    const Size *size;
    int64_t values[POINT_COUNT];
} Sample;

typedef struct Pool {
    int seed;
    Random random;
    Module *module;
    Sample samples[POOL_SIZE]; /* the variables come first */
    int count;
} Pool;

typedef enum Operation {
    ADD,
    SUBTRACT,
    MULTIPLY,
    FLOORDIV,
    CEILDIV,
    MODULO,
    MINIMUM,
    MAXIMUM,
    BOUNDED,
    CEIL_LOG,
    EXPANDED_LOG,
    OPERATION_COUNT
} Operation;

static const Size *ternary_log(const Size *left, const Size *right) {
    return size_ceil_log(size_add(left, right), 3);
}

static const Size *expanded_ternary_log(const Size *left, const Size *right) {
    const Size *logarithm = ternary_log(left, right);
    return size_atom(logarithm) ? size_expand_log(size_atom(logarithm)) : logarithm;
}

static const Size *(*const constructors[OPERATION_COUNT])(const Size *, const Size *) = {
    size_add, size_subtract, size_multiply, size_floordiv, size_ceildiv,        size_modulo,
    size_min, size_max,      size_bounded,  ternary_log,   expanded_ternary_log};

/* False where the operation isn't defined, or grows large. */
static bool compute(Operation operation, int64_t left, int64_t right, int64_t *result) {
    if ((operation == CEILDIV || operation == MODULO) && right < 1) return false;
    if (operation == BOUNDED && (left < 0 || left > right)) return false;
    switch (operation) {
    case ADD: *result = left + right; break;
    case SUBTRACT: *result = left - right; break;
    case MULTIPLY: *result = left * right; break;
    case FLOORDIV: *result = floor_divide(left, larger(right, 1)); break;
    case CEILDIV: *result = ceil_divide(left, right); break;
    case MODULO: *result = left - floor_divide(left, right) * right; break;
    case MINIMUM: *result = smaller(left, right); break;
    case MAXIMUM: *result = larger(left, right); break;
    case CEIL_LOG:
    case EXPANDED_LOG:
        *result = 0;
        for (int64_t power = 1; power < left + right; power *= 3)
            ++*result;
        break;
    default: *result = left;
    }
    return llabs(*result) < 5000;
}

static void add_variables(Pool *pool) {
    int64_t period = 1;
    for (int i = 0; i < VARIABLE_COUNT; i++) {
        Sample *sample = &pool->samples[pool->count++];
        sample->size = size_variable(&pool->module->sizes, names[i], ranges[i]);
        int64_t width = ranges[i].most - ranges[i].least + 1;
        for (int point = 0; point < POINT_COUNT; point++)
            sample->values[point] = ranges[i].least + point / period % width;
        period *= width;
    }
}

static void add_constant(Pool *pool, int value) {
    Sample *sample = &pool->samples[pool->count++];
    sample->size = size_constant(&pool->module->sizes, value);
    for (int point = 0; point < POINT_COUNT; point++)
        sample->values[point] = value;
}

static const Sample *any_sample(Pool *pool) {
    return &pool->samples[random_below(&pool->random, pool->count)];
}

static void try_operation(Pool *pool) {
    const Sample *left = any_sample(pool), *right = any_sample(pool);
    Operation operation = (Operation)random_below(&pool->random, OPERATION_COUNT);
    Sample *sample = &pool->samples[pool->count];
    for (int point = 0; point < POINT_COUNT; point++)
        if (!compute(operation, left->values[point], right->values[point], &sample->values[point]))
            return;
    sample->size = constructors[operation](left->size, right->size);
    pool->count++;
}

static int64_t evaluate(const Pool *pool, const Size *size, int point) {
    Binding items[VARIABLE_COUNT];
    for (int i = 0; i < VARIABLE_COUNT; i++)
        items[i] = (Binding){pool->samples[i].size, pool->samples[i].values[point]};
    return size_evaluate(size, &(Bindings){items, VARIABLE_COUNT, VARIABLE_COUNT});
}

static void check(const Pool *pool, bool holds, const char *what, const Size *size) {
    if (!holds) FAIL_TEST("seed %d: %s: %s", pool->seed, what, size_string(size));
}

static void for_each_sample(void (*test)(Pool *, const Sample *)) {
    for (int seed = 0; seed < SEED_COUNT; seed++) {
        Arena arena = {0};
        Pool *pool = NEW(&arena, Pool);
        pool->seed = seed;
        pool->random = (Random){(uint64_t)seed};
        pool->module = module_create(&arena);
        add_variables(pool);
        for (int i = 0; i < 3; i++)
            add_constant(pool, random_between(&pool->random, -2 * i, 12));
        while (pool->count < POOL_SIZE)
            try_operation(pool);
        for (int i = 0; i < pool->count; i++)
            test(pool, &pool->samples[i]);
        arena_release(&arena);
    }
}

static void check_value_and_range(Pool *pool, const Sample *sample) {
    const Size *size = sample->size;
    for (int point = 0; point < POINT_COUNT; point++) {
        int64_t value = sample->values[point];
        check(pool, evaluate(pool, size, point) == value, "wrong value", size);
        check(pool, value >= size->range.least && value <= size->range.most, "wrong range", size);
    }
}

static void check_order(Pool *pool, const Sample *sample) {
    for (int i = 0; i < pool->count; i++) {
        const Sample *other = &pool->samples[i];
        if (!size_at_most(sample->size, other->size)) continue;
        for (int point = 0; point < POINT_COUNT; point++)
            check(pool, sample->values[point] <= other->values[point], "wrongly proved nonnegative",
                  size_subtract(other->size, sample->size));
    }
}

/* Replaces the first variable, whose value is the last digit of a point's number. */
static void check_substitution(Pool *pool, const Sample *sample) {
    const Sample *replacement = any_sample(pool);
    for (int point = 0; point < POINT_COUNT; point++)
        if (replacement->values[point] < 0 || replacement->values[point] > 9) return;
    const Size *size = size_substitute(sample->size, pool->samples[0].size, replacement->size);
    for (int point = 0; point < POINT_COUNT; point++)
        check(pool,
              evaluate(pool, size, point) ==
                  sample->values[point - point % 10 + replacement->values[point]],
              "wrong substitution", sample->size);
}

static void check_slope_and_quotient(Pool *pool, const Sample *sample) {
    const Size *slope = size_slope(sample->size, pool->samples[0].size);
    for (int point = 0; slope && point < POINT_COUNT; point++)
        check(pool,
              point % 10 == 0 ||
                  sample->values[point] - sample->values[point - 1] == evaluate(pool, slope, point),
              "wrong slope", sample->size);
    const Size *divisor = any_sample(pool)->size;
    const Size *quotient = size_is(divisor, 0) ? NULL : size_divide_exactly(sample->size, divisor);
    if (quotient)
        check(pool, size_multiply(quotient, divisor) == sample->size, "wrong quotient", quotient);
}

static void check_text(Pool *pool, const Sample *sample) {
    if (pool->seed % 10) return;
    Arena *arena = pool->module->arena;
    const Module *module = module_of(
        arena, string_format(arena,
                             "sluice-ir variable a in [0, 9] variable b in [1, 4] "
                             "variable c in [-3, 3] function f() -> () dimensions=[a, b, c] "
                             "require(%s, x) { yield }",
                             size_string(sample->size)));
    const Function *function = module->functions.items[0];
    for (int point = 0; point < POINT_COUNT; point++) {
        Bindings bindings = {0};
        EACH (i, function->dimensions)
            PUSH(arena, bindings,
                 (Binding){function->dimensions.items[i], pool->samples[i].values[point]});
        check(pool,
              size_evaluate(function->requirements.items[0].margin, &bindings) ==
                  sample->values[point],
              "read back wrongly", sample->size);
    }
}

static void constructors_and_ranges_are_sound(void **state) {
    (void)state;
    for_each_sample(check_value_and_range);
}

static void proofs_of_order_are_sound(void **state) {
    (void)state;
    for_each_sample(check_order);
}

static void substitution_is_sound(void **state) {
    (void)state;
    for_each_sample(check_substitution);
}

static void slopes_and_quotients_are_sound(void **state) {
    (void)state;
    for_each_sample(check_slope_and_quotient);
}

static void text_keeps_the_value(void **state) {
    (void)state;
    for_each_sample(check_text);
}

static void equal_sizes_are_one_pointer(void **state) {
    Sizes sizes = {.arena = *state};
    const Size *r = size_variable(&sizes, "r", (Range){0, DIMENSION_LIMIT});
    const Size *t = size_variable(&sizes, "T", (Range){1, DIMENSION_LIMIT});
    assert_ptr_equal(size_multiply(size_add(r, t), size_subtract(r, t)),
                     size_subtract(size_multiply(r, r), size_multiply(t, t)));
    assert_ptr_equal(size_add(size_multiply(size_floordiv(r, t), t), size_modulo(r, t)), r);
    assert_ptr_equal(size_min(r, t), size_min(t, r));
    assert_ptr_equal(size_ceiling(size_offset(size_bounded(r, t), 1)), size_offset(t, 1));
    assert_false(sizes.overflowed);
    size_scale(size_scale(r, INT64_MAX), 2);
    assert_true(sizes.overflowed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constructors_and_ranges_are_sound),
        cmocka_unit_test(proofs_of_order_are_sound),
        cmocka_unit_test(substitution_is_sound),
        cmocka_unit_test(slopes_and_quotients_are_sound),
        cmocka_unit_test(text_keeps_the_value),
        ARENA_TEST(equal_sizes_are_one_pointer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
