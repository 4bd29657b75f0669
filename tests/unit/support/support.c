/* Arenas, containers, text, numbers and diagnostics. */
#include "tests/common/random.h"
#include "tests/common/test.h"

#include "support/diagnostic.h"
#include "support/integer.h"
#include "support/map.h"
#include "support/real.h"
#include "support/sha256.h"
#include "support/vector.h"

#include <math.h>
#include <stdalign.h>

static void allocations_are_zeroed_aligned_and_apart(void **state) {
    Random random = {1};
    for (int i = 0; i < 300; i++) {
        size_t size = (size_t)random_below(&random, i % 10 ? 100 : 300000);
        unsigned char *memory = arena_allocate(*state, size);
        assert_int_equal((uintptr_t)memory % alignof(max_align_t), 0);
        assert_true(!size || (!memory[0] && memcmp(memory, memory + 1, size - 1) == 0));
        memset(memory, 0xff, size);
    }
}

static void arenas_know_their_memory(void **state) {
    Arena other = {0};
    const char *small = arena_allocate(&other, 32), *large = arena_allocate(&other, 1 << 20);
    assert_int_equal(arena_used(&other), 32 + (1 << 20));
    assert_true(arena_holds(&other, small) && arena_holds(&other, large + (1 << 20) - 1));
    assert_false(arena_holds(*state, small) || arena_holds(&other, &other));
    arena_adopt(*state, &other);
    assert_true(arena_holds(*state, small) && arena_holds(*state, large));
    assert_false(arena_holds(&other, small));
}

static void vectors_keep_their_items(void **state) {
    VECTOR(int) numbers = {0};
    for (int i = 0; i < 10000; i++)
        PUSH(*state, numbers, numbers.count ? LAST(numbers) + 3 : 0);
    assert_int_equal(numbers.count, 10000);
    EACH (i, numbers)
        assert_int_equal(numbers.items[i], 3 * i);
}

static void maps_agree_with_a_table(void **state) {
    enum { KEY_COUNT = 2000 };
    static const char values[100];
    const void *table[KEY_COUNT] = {0};
    Random random = {2};
    Map map = {0};
    for (int i = 0; i < 10 * KEY_COUNT; i++) {
        int number = random_below(&random, KEY_COUNT);
        const char *key = string_format(*state, "%*.0d", number % 20, number);
        assert_ptr_equal(map_get_string(&map, key), table[number]);
        table[number] = &RANDOM_ITEM(&random, values);
        map_set_string(*state, &map, key, table[number]);
    }
}

static void text_grows_and_quotes(void **state) {
    Text text = {.arena = *state};
    assert_string_equal(text_string(&text), "");
    for (int i = 0; i < 300; i++)
        text_format(&text, "%*s", i, "");
    assert_int_equal(strspn(text_string(&text), " "), 299 * 300 / 2);
    text_append_quoted(&text, "a\"\\?\n\377");
    assert_true(string_ends_with(text_string(&text), " \"a\\042\\134\\077\\012\\377\""));
}

static void division_rounds_the_named_way(void **state) {
    (void)state;
    for (int dividend = -9; dividend <= 9; dividend++) {
        for (int divisor = -4; divisor <= 4; divisor += divisor == -1 ? 2 : 1) {
            assert_true(floor_divide(dividend, divisor) == floor((double)dividend / divisor));
            assert_true(ceil_divide(dividend, divisor) == ceil((double)dividend / divisor));
        }
    }
    assert_int_equal(round_up(17, 8), 24);
    assert_int_equal(common_divisor(-12, 18), 6);
}

static const char *real_text(Arena *arena, double value) {
    Text text = {.arena = arena};
    text_append_real(&text, value);
    return text_string(&text);
}

static void reals_are_short_and_exact(void **state) {
    static const char *const samples[] = {"0.0",    "-0.0",   "0.1", "100.0", "-12.5", "0.00025",
                                          "1.0e-5", "1.5e20", "inf", "-inf",  "nan"};
    double value;
    for (int i = 0; i < COUNT_OF(samples); i++) {
        assert_true(real_parse(*state, samples[i], strlen(samples[i]), &value));
        assert_string_equal(real_text(*state, value), samples[i]);
    }
    Random random = {3};
    for (int i = 0; i < 20000; i++) {
        uint64_t bits = random_bits(&random) >> (i % 4 ? 0 : i % 64); /* some are denormal */
        memcpy(&value, &bits, sizeof value);
        if (isnan(value)) continue;
        const char *text = real_text(*state, value);
        assert_true(real_parse(*state, text, strlen(text), &value));
        assert_memory_equal(&value, &bits, sizeof value);
    }
    static const char *const refused[] = {"", "-", ".5", "1e", "1e+", "1,5", "0x10", "1 ", "--1"};
    for (int i = 0; i < COUNT_OF(refused); i++)
        assert_false(real_parse(*state, refused[i], strlen(refused[i]), &value));
}

static void errors_show_the_users_line(void **state) {
    Source model = {.path = "model.slc", .text = "first\n\ty = \303\251 + f(x)\r\n"};
    Source library = {.path = "std.slc", .text = "a @ b", .is_library = true};
    Span call = {&model, 2, 11, .length = 4};
    Error error = {.arena = *state};
    assert_false(fail(&error, (Span){&library, 1, 3, 1, .caller = &call}, "%d shapes differ", 2));
    fail_as(&error, FAULT_INTERNAL, "a later error is dropped");
    assert_int_equal(error.fault, FAULT_INPUT);
    assert_string_equal(error_render(&error), "model.slc:2:11: error: 2 shapes differ\n"
                                              "    2 | \ty = \303\251 + f(x)\n"
                                              "      | \t        ^~~~\n"
                                              "std.slc:1:3: note: in the library\n"
                                              "    1 | a @ b\n"
                                              "      |   ^\n");
}

static void assert_hash(Arena *arena, const char *message, const char *expected) {
    Sha256 hash = sha256(message, strlen(message));
    Text digits = {.arena = arena};
    for (size_t i = 0; i < sizeof hash.bytes; i++)
        text_format(&digits, "%02x", hash.bytes[i]);
    assert_string_equal(text_string(&digits), expected);
}

/* The lengths lie around those at which the padding takes a second block. */
static void sha256_agrees_with_another_implementation(void **state) {
    assert_hash(*state, "", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    assert_hash(*state, string_format(*state, "%055d", 7),
                "b62d832caf90f88fe8c353ed26a2650be351ffbb54e2562a846172221412b838");
    assert_hash(*state, string_format(*state, "%056d", 7),
                "70d9b84d6a8b3539facdd0627490973c0df9781bbe21d9d052cacb68e32d8539");
    assert_hash(*state, string_format(*state, "%064d", 7),
                "77982011336d915790e77d8301a52da5654857a870de65fb16d0cb1a44820b9c");
    assert_hash(*state, string_format(*state, "%01000d", 7),
                "364fc07ca107374124b4446a114a78b16891d37e6c4b1069c0cafe542404b411");
}

static void give_up(void *arena) {
    (void)arena;
    run_out_of_memory();
}

static void recover_and_go_on(void *arena) {
    assert_false(try_allocating(give_up, arena));
    assert_non_null(arena_allocate(arena, 1));
}

static void lack_of_memory_ends_the_innermost_try(void **state) {
    assert_true(try_allocating(recover_and_go_on, *state));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(allocations_are_zeroed_aligned_and_apart),
        ARENA_TEST(arenas_know_their_memory),
        ARENA_TEST(vectors_keep_their_items),
        ARENA_TEST(maps_agree_with_a_table),
        ARENA_TEST(text_grows_and_quotes),
        ARENA_TEST(division_rounds_the_named_way),
        ARENA_TEST(reals_are_short_and_exact),
        ARENA_TEST(sha256_agrees_with_another_implementation),
        ARENA_TEST(lack_of_memory_ends_the_innermost_try),
        ARENA_TEST(errors_show_the_users_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
