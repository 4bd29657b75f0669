/* Every exactly rounded scalar operation, compiled for every target that runs here, against
 * scalar_evaluate: on all pairs of edge values, on random bits, and with constant operands. */
#include "tests/common/random.h"
#include "tests/common/scalar_kernels.h"
#include "tests/common/test.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { SAMPLE_COUNT = 512 * KERNEL_LANES };

/* Each is tried with both signs. */
static const float float_edges[] = {0,
                                    FLT_TRUE_MIN,
                                    1e-40F,
                                    FLT_MIN,
                                    1e-20F,
                                    0.1F,
                                    0x1.fffffep-2F,
                                    0.5F,
                                    1,
                                    1.5F,
                                    2.5F,
                                    3,
                                    7,
                                    0x1.fffffep22F,
                                    0x1p23F,
                                    0x1.000002p23F,
                                    0x1.fffffep30F,
                                    0x1p31F,
                                    0x1.fffffep62F,
                                    0x1p63F,
                                    1e30F,
                                    FLT_MAX,
                                    INFINITY,
                                    NAN};
static const int64_t integer_edges[] = {0,
                                        1,
                                        2,
                                        3,
                                        7,
                                        8,
                                        31,
                                        32,
                                        33,
                                        63,
                                        64,
                                        65,
                                        16777217,
                                        INT32_MAX,
                                        INT64_C(1) << 31,
                                        INT64_C(1) << 32,
                                        INT64_MAX,
                                        INT64_MIN};

/* Constants that the lowering has shorter forms for, and their neighbours. */
static const Scalar float_constants[] = {{0}, {1}, {-4}, {3}, {0x1p127}, {0x1p-128}, {NAN}};
static const Scalar integer_constants[] = {{.integer = 0}, {.integer = 1},  {.integer = -1},
                                           {.integer = 8}, {.integer = -8}, {.integer = 67}};

typedef union Column {
    float floats[SAMPLE_COUNT];
    int32_t narrow[SAMPLE_COUNT];
    int64_t wide[SAMPLE_COUNT];
} Column;

static Scalar column_get(const Column *column, Element element, int index) {
    if (element == ELEMENT_F32) return (Scalar){.real = column->floats[index]};
    if (element == ELEMENT_I64) return (Scalar){.integer = column->wide[index]};
    return (Scalar){.integer = column->narrow[index]};
}

static void set_bits(Column *column, Element element, int index, uint64_t bits) {
    if (element == ELEMENT_I64)
        column->wide[index] = (int64_t)bits;
    else
        column->narrow[index] = (int32_t)(element == ELEMENT_BOOL ? bits & 1 : bits);
}

static int edge_count(Element element) {
    if (element == ELEMENT_BOOL) return 2;
    return 2 * (element == ELEMENT_F32 ? COUNT_OF(float_edges) : COUNT_OF(integer_edges));
}

static void set_edge(Column *column, Element element, int index, int edge) {
    if (element == ELEMENT_F32) {
        column->floats[index] = edge % 2 ? -float_edges[edge / 2] : float_edges[edge / 2];
    } else if (element == ELEMENT_BOOL) {
        column->narrow[index] = edge;
    } else {
        uint64_t bits = (uint64_t)integer_edges[edge / 2];
        set_bits(column, element, index, edge % 2 ? -bits : bits);
    }
}

/* Every combination of edge values, and then random bits. */
static void fill_operands(const Kernel *kernel, Column *operands) {
    Random random = {1};
    for (int sample = 0; sample < SAMPLE_COUNT; sample++) {
        int combination = sample;
        for (int i = 0; i < scalar_info(kernel->op)->arity; i++) {
            Element element = kernel_operand_element(kernel, i);
            set_edge(&operands[i], element, sample, combination % edge_count(element));
            combination /= edge_count(element);
        }
        for (int i = 0; combination && i < scalar_info(kernel->op)->arity; i++)
            set_bits(&operands[i], kernel_operand_element(kernel, i), sample, random_bits(&random));
    }
}

static bool agree(const Kernel *kernel, Scalar expected, Scalar actual) {
    if (kernel->result != ELEMENT_F32) return expected.integer == actual.integer;
    float rounded = (float)expected.real;
    if (isnan(rounded)) return isnan(actual.real);
    bool zero_has_any_sign = kernel->op == SCALAR_MIN || kernel->op == SCALAR_MAX;
    return rounded == actual.real &&
           (zero_has_any_sign || !signbit(rounded) == !signbit(actual.real));
}

static const char *describe(Arena *arena, Element element, Scalar value) {
    if (element == ELEMENT_F32) return string_format(arena, "%a", value.real);
    return string_format(arena, "%lld", (long long)value.integer);
}

static void check_form(Arena *arena, const Kernel *kernel, KernelFunction *function,
                       Column *columns) {
    const ScalarInfo *info = scalar_info(kernel->op);
    function(&columns[0], &columns[1], &columns[2], &columns[3], SAMPLE_COUNT);
    for (int sample = 0; sample < SAMPLE_COUNT; sample++) {
        Scalar operands[3] = {0};
        for (int i = 0; i < info->arity; i++)
            operands[i] = i < 2 && kernel->constants[i]
                              ? *kernel->constants[i]
                              : column_get(&columns[i], kernel_operand_element(kernel, i), sample);
        Scalar expected = kernel->op == SCALAR_CONVERT
                              ? scalar_convert(kernel->operand, kernel->result, operands[0])
                              : scalar_evaluate(kernel->op, kernel->operand, operands);
        Scalar actual = column_get(&columns[3], kernel->result, sample);
        if (agree(kernel, expected, actual)) continue;
        FAIL_TEST("%s %s %s(%s, %s) is %s, not %s",
                  function == kernel->vector ? "vector" : "scalar", element_name(kernel->operand),
                  info->name, describe(arena, kernel_operand_element(kernel, 0), operands[0]),
                  describe(arena, kernel->operand, operands[1]),
                  describe(arena, kernel->result, actual),
                  describe(arena, kernel->result, expected));
    }
}

static void add_with_constants(Arena *arena, Kernels *kernels, Kernel kernel) {
    bool is_float = kernel.operand == ELEMENT_F32;
    const Scalar *constants = is_float ? float_constants : integer_constants;
    int count = is_float ? COUNT_OF(float_constants) : COUNT_OF(integer_constants);
    int first_side = scalar_is_commutative(kernel.op) ? 0 : 1;
    for (int side = first_side; side < 2; side++) {
        for (int i = 0; i < count; i++) {
            PUSH(arena, *kernels, kernel);
            LAST(*kernels).constants[side] = &constants[i];
        }
    }
}

static bool treats_constants_apart(ScalarOp op, Element element) {
    if (op == SCALAR_MIN || op == SCALAR_MAX) return element == ELEMENT_F32;
    return op == SCALAR_DIVIDE || op == SCALAR_MODULO || op == SCALAR_SHIFT_LEFT ||
           op == SCALAR_SHIFT_RIGHT;
}

static void add_kernels(Arena *arena, Kernels *kernels, ScalarOp op, Element element) {
    Kernel kernel = {op, element, .result = scalar_is_comparison(op) ? ELEMENT_BOOL : element};
    if (op == SCALAR_CONVERT) {
        for (kernel.result = 0; kernel.result < ELEMENT_BOOL + 1; kernel.result++)
            PUSH(arena, *kernels, kernel);
        return;
    }
    PUSH(arena, *kernels, kernel);
    if (treats_constants_apart(op, element)) add_with_constants(arena, kernels, kernel);
}

static void operations_match_the_interpreter(void **state) {
    const Variant *variant = *state;
    Arena arena = {0};
    Kernels kernels = {0};
    for (ScalarOp op = 0; op < SCALAR_OP_COUNT; op++) {
        bool is_approximated = (op >= SCALAR_EXP && op <= SCALAR_COS) || op == SCALAR_POWER ||
                               op == SCALAR_FLOOR_DIVIDE;
        for (Element element = 0; !is_approximated && element < ELEMENT_BOOL + 1; element++)
            if (scalar_info(op)->takes & 1U << element) add_kernels(&arena, &kernels, op, element);
    }
    KernelCode code = kernels_compile(&arena, variant, kernels);
    Column *columns = NEW_ARRAY(&arena, Column, 4);
    EACH (i, kernels) {
        const Kernel *kernel = &kernels.items[i];
        fill_operands(kernel, columns);
        check_form(&arena, kernel, kernel->scalar, columns);
        if (kernel->vector) check_form(&arena, kernel, kernel->vector, columns);
    }
    kernels_release(code);
    arena_release(&arena);
}

int main(void) {
    Arena arena = {0};
    Variants variants = kernel_variants(&arena);
    int failures = 0;
    EACH (i, variants) {
        Variant *variant = &variants.items[i];
        const struct CMUnitTest tests[] = {
            {variant->name, operations_match_the_interpreter, .initial_state = variant}};
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    arena_release(&arena);
    return failures;
}
