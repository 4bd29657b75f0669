/* cmocka, after the headers that it expects, and a fresh arena as each test's state. */
#ifndef SLUICE_TESTS_COMMON_TEST_H
#define SLUICE_TESTS_COMMON_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#undef fail /* the name belongs to support/diagnostic.h */

#include "support/arena.h"

#define FAIL_TEST(...)                                                                             \
    (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__), abort())

#define ASSERT_CONTAINS(text, part)                                                                \
    (strstr(text, part) ? (void)0 : FAIL_TEST("\"%s\" is not in:\n%s", part, text))

static inline int create_arena(void **state) {
    *state = calloc(1, sizeof(Arena));
    return *state == NULL;
}

static inline int destroy_arena(void **state) {
    arena_release(*state);
    free(*state);
    return 0;
}

#define ARENA_TEST(function) cmocka_unit_test_setup_teardown(function, create_arena, destroy_arena)

#endif
