/* Random programs on a GPU, against the interpreter. SLUICE_DEVICE names it, and is `opencl` by
 * default. An argument is a pattern for the names of the tests to run. */
#include "tests/common/test.h"
#include "tests/random/compiled.h"

#include <stdlib.h>

static void check_on_device(Property *property, void *device, ProgramOptions options, int count) {
    options.avoided = "external,fourier";
    check_programs_like(property, device, options, count);
}

static void whole_runs_agree_with_the_interpreter(void **device) {
    check_on_device(compiled_agrees, *device, (ProgramOptions){0}, 3);
}

static void streams_agree_with_the_interpreter(void **device) {
    check_on_device(compiled_agrees, *device, (ProgramOptions){.streams = true}, 2);
}

static void gradients_agree_with_the_interpreter(void **device) {
    check_on_device(compiled_gradient_agrees, *device, (ProgramOptions){0}, 1);
}

static void programs_over_all_types_agree(void **device) {
    check_on_device(compiled_agrees, *device, ALL_TYPES(false), 2);
}

static void matrix_states_agree(void **device) {
    check_on_device(compiled_gradient_agrees, *device, (ProgramOptions){.has_matrix = true}, 1);
}

static int choose_device(void **device) {
    *device = getenv("SLUICE_DEVICE") ? getenv("SLUICE_DEVICE") : "opencl";
    return 0;
}

int main(int argc, char **argv) {
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_runs_agree_with_the_interpreter),
        cmocka_unit_test(streams_agree_with_the_interpreter),
        cmocka_unit_test(gradients_agree_with_the_interpreter),
        cmocka_unit_test(programs_over_all_types_agree),
        cmocka_unit_test(matrix_states_agree),
    };
    return cmocka_run_group_tests(tests, choose_device, NULL);
}
