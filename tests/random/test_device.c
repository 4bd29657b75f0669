/* Random programs on a GPU, against the interpreter. SLUICE_DEVICE names it, and is `opencl` by
 * default. */
#include "tests/common/test.h"
#include "tests/random/compiled.h"

#include <stdlib.h>

static void whole_runs_agree_with_the_interpreter(void **device) {
    check_programs(compiled_agrees, *device, false, 3);
}

static void streams_agree_with_the_interpreter(void **device) {
    check_programs(compiled_agrees, *device, true, 2);
}

static void gradients_agree_with_the_interpreter(void **device) {
    check_programs(compiled_gradient_agrees, *device, false, 1);
}

static void programs_over_all_types_agree(void **device) {
    check_programs_like(compiled_agrees, *device, ALL_TYPES(false), 2);
}

static int choose_device(void **device) {
    *device = getenv("SLUICE_DEVICE") ? getenv("SLUICE_DEVICE") : "opencl";
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_runs_agree_with_the_interpreter),
        cmocka_unit_test(streams_agree_with_the_interpreter),
        cmocka_unit_test(gradients_agree_with_the_interpreter),
        cmocka_unit_test(programs_over_all_types_agree),
    };
    return cmocka_run_group_tests(tests, choose_device, NULL);
}
