/* Prints the first, a middle and the last row of a large embedded table. */
#include "tests/generated/user.h"

enum { COUNT = 3 * 64 };

int main(void) {
    model_forward_args args = {(const int64_t[]){0, 123456, 199999}, floats(COUNT)};
    model_context context = whole_context(NULL, NULL);
    CHECK_OK(model_forward(model_embedded_weights(), NULL, &args, &context));
    for (int i = 0; i < COUNT; i++)
        printf("%.9g\n", args.y[i]);
    return 0;
}
