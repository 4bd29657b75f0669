/* Random programs, compiled, against the interpreter. */
#include "tests/common/test.h"
#include "tests/random/compiled.h"

static void whole_runs_agree_with_the_interpreter(void **state) {
    (void)state;
    check_programs(compiled_agrees, NULL, false, 24);
}

static void streams_agree_with_the_interpreter(void **state) {
    (void)state;
    check_programs(compiled_agrees, NULL, true, 12);
}

static void gradients_agree_with_the_interpreter(void **state) {
    (void)state;
    check_programs(compiled_gradient_agrees, NULL, false, 12);
}

static void programs_over_all_types_agree(void **state) {
    (void)state;
    check_programs_like(compiled_agrees, NULL, ALL_TYPES(false), 12);
    check_programs_like(compiled_agrees, NULL, ALL_TYPES(true), 4);
    check_programs_like(compiled_gradient_agrees, NULL, ALL_TYPES(false), 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_runs_agree_with_the_interpreter),
        cmocka_unit_test(streams_agree_with_the_interpreter),
        cmocka_unit_test(gradients_agree_with_the_interpreter),
        cmocka_unit_test(programs_over_all_types_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
