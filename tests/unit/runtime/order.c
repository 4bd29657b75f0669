/* The order in which training takes its examples. */
#include "runtime/train/order.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include <cmocka.h>

enum { MOST = 300 };

static void an_epoch_has_every_example_once(void **state) {
    (void)state;
    for (int64_t count = 1; count <= MOST; count++) {
        bool is_seen[MOST] = {false};
        for (int64_t number = 3 * count; number < 4 * count; number++) {
            int64_t example = order_shuffled(7, count, number);
            assert_in_range(example, 0, count - 1);
            assert_false(is_seen[example]);
            is_seen[example] = true;
        }
    }
}

/* Each of the 20 pairs is expected 500 times, with a deviation of 22. */
static void any_two_examples_start_an_epoch_about_equally_often(void **state) {
    (void)state;
    enum { COUNT = 5, EPOCHS = 10000 };
    int times[COUNT][COUNT] = {{0}};
    for (int64_t epoch = 0; epoch < EPOCHS; epoch++)
        times[order_shuffled(0, COUNT, epoch * COUNT)]
             [order_shuffled(0, COUNT, epoch * COUNT + 1)]++;
    for (int first = 0; first < COUNT; first++)
        for (int second = 0; second < COUNT; second++)
            if (first != second) assert_in_range(times[first][second], 410, 590);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_epoch_has_every_example_once),
        cmocka_unit_test(any_two_examples_start_an_epoch_about_equally_often),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
