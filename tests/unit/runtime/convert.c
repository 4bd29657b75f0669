/* Conversion between element types. */
#include "runtime/files/element.h"
#include "tests/unit/runtime/scratch.h"

#define VECTOR_OF(host_type, c_type, ...)                                                          \
    (&(HostTensor){.name = "x",                                                                    \
                   .type = (host_type),                                                            \
                   .rank = 1,                                                                      \
                   .shape = {sizeof((c_type[]){__VA_ARGS__}) / sizeof(c_type)},                    \
                   .data = (c_type[]){__VA_ARGS__}})

static void every_stored_type_widens_exactly(void **state) {
    assert_tensor(*state,
                  VECTOR_OF(ELEMENT_F16, uint16_t, 0x3c00, 0xc100, 0x7bff, 1, 0x8000, 0xfc00),
                  "[6] 1 -2.5 65504 5.9604644775390625e-08 -0 -inf");
    assert_tensor(*state, VECTOR_OF(ELEMENT_BF16, uint16_t, 0x3fc0, 0xc2f7, 0x7fc0),
                  "[3] 1.5 -123.5 nan");
    assert_tensor(*state, VECTOR_OF(ELEMENT_I8, int8_t, -128, 127), "[2] -128 127");
    assert_tensor(*state, VECTOR_OF(ELEMENT_I16, int16_t, -32768, 3), "[2] -32768 3");
    assert_tensor(*state, VECTOR_OF(ELEMENT_I32, int32_t, INT32_MIN), "[1] -2147483648");
    assert_tensor(*state, VECTOR_OF(ELEMENT_U8, uint8_t, 255), "[1] 255");
    assert_tensor(*state, VECTOR_OF(ELEMENT_U16, uint16_t, 65535), "[1] 65535");
    assert_tensor(*state, VECTOR_OF(ELEMENT_U32, uint32_t, UINT32_MAX), "[1] 4294967295");
    assert_tensor(*state, VECTOR_OF(ELEMENT_U64, uint64_t, 1ull << 63),
                  "[1] 9.2233720368547758e+18");
    assert_tensor(*state, VECTOR_OF(ELEMENT_BOOL, uint8_t, 0, 1), "[2] 0 1");
}

static void every_half_narrows_back_to_itself(void **state) {
    (void)state;
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        assert_int_equal(narrowed_bits(float_from_half((uint16_t)bits), ELEMENT_F16), bits);
        assert_int_equal(narrowed_bits(float_from_bits(bits << 16), ELEMENT_BF16), bits);
    }
}

static void aligned_data_is_shared_and_misaligned_data_copied(void **state) {
    float values[3] = {1.5f, -2};
    HostTensor tensor = {.type = ELEMENT_F32, .rank = 1, .shape = {2}, .data = values}, result;
    assert_ok(*state, try_convert(*state, &tensor, ELEMENT_F32, &result));
    assert_ptr_equal(result.data, values);

    tensor.data = memmove((char *)values + 1, values, 2 * sizeof(float));
    assert_ok(*state, try_convert(*state, &tensor, ELEMENT_F32, &result));
    assert_int_equal((uintptr_t)result.data % sizeof(float), 0);
    assert_tensor(*state, &result, "[2] 1.5 -2");
}

static void whole_floats_become_integers(void **state) {
    HostTensor result;
    assert_ok(*state, try_convert(*state, VECTOR_OF(ELEMENT_F64, double, -0x1p31, 7, -0.0),
                                  ELEMENT_I32, &result));
    assert_tensor(*state, &result, "[3] -2147483648 7 0");
}

static void assert_refused(Scratch *scratch, const HostTensor *tensor, Element type,
                           const char *cause) {
    assert_fails(scratch, try_convert(scratch, tensor, type, &(HostTensor){0}), cause);
}

static void a_value_that_does_not_fit_is_named(void **state) {
    assert_refused(*state, VECTOR_OF(ELEMENT_F32, float, 1, 2.5f), ELEMENT_I32,
                   "tensor 'x' has the value 2.5 at [1], which is not a whole number");
    assert_refused(*state, VECTOR_OF(ELEMENT_F32, float, NAN), ELEMENT_I64, "nan at [0]");
    assert_refused(*state, VECTOR_OF(ELEMENT_F64, double, 0x1p63), ELEMENT_I64,
                   "out of range for i64");
    assert_refused(*state, VECTOR_OF(ELEMENT_I64, int64_t, 1LL << 31), ELEMENT_I32,
                   "2147483648 at [0]");
    assert_refused(*state, VECTOR_OF(ELEMENT_U64, uint64_t, UINT64_MAX), ELEMENT_I64,
                   "18446744073709551615");
    assert_refused(*state, VECTOR_OF(ELEMENT_F64, double, INFINITY, 1e39), ELEMENT_F32,
                   "1e+39 at [1]");
    assert_refused(*state, VECTOR_OF(ELEMENT_BOOL, uint8_t, 1, 2), ELEMENT_BOOL, "neither 0 nor 1");
}

static void sizes_that_overflow_are_refused(void **state) {
    Scratch *scratch = *state;
    HostTensor tensor = {.rank = 3, .shape = {1LL << 32, 0, 1LL << 32}};
    assert_fails(scratch, tensor_allocate(&scratch->store, &tensor, &scratch->error),
                 "impossible shape");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_stored_type_widens_exactly),
        cmocka_unit_test(every_half_narrows_back_to_itself),
        SCRATCH_TEST(aligned_data_is_shared_and_misaligned_data_copied),
        SCRATCH_TEST(whole_floats_become_integers),
        SCRATCH_TEST(a_value_that_does_not_fit_is_named),
        SCRATCH_TEST(sizes_that_overflow_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
