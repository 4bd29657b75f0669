/* Checks what fast-math breaks: NaN, infinite masks, and rounding by adding and subtracting. */
#include "tests/generated/user.h"

enum { WIDTH = 21, COUNT = 3 * WIDTH };

int main(void) {
    float *x = random_floats(COUNT, 12, 1), *masked = x + WIDTH, *spoiled = masked + WIDTH;
    for (int i = 0; i < WIDTH; i += 2)
        masked[i] = -INFINITY;
    spoiled[3] = NAN;
    model_forward_args args = {x, floats(COUNT), floats(COUNT), floats(COUNT)};
    model_context context = whole_context(NULL, NULL);
    CHECK_OK(model_forward(model_embedded_weights(), NULL, &args, &context));

    for (int i = 0; i < COUNT; i++) {
        double total = 0;
        for (int j = 0; j < WIDTH; j++)
            total += exp(x[i / WIDTH * WIDTH + j]);
        if (isnan(total)) {
            CHECK(isnan(args.weights[i]));
        } else {
            CHECK_CLOSE(args.weights[i], exp(x[i]) / total, 1e-6);
        }
        if (isnan(x[i])) {
            CHECK(isnan(args.gates[i]) && isnan(args.rounded[i]));
            continue;
        }
        CHECK_CLOSE(args.gates[i], 1 / (1 + exp(-x[i])), 1e-6);
        CHECK(args.rounded[i] == nearbyintf(x[i]));
        if (isinf(x[i])) CHECK(args.gates[i] == 0 && args.weights[i] == 0);
    }
    return 0;
}
