/* Compares the bits of special numbers that came through the generated code. */
#include "tests/generated/user.h"

#include <float.h>

static void check_numbers(const float *got) {
    const float wanted[] = {INFINITY, -INFINITY, -0.0F, 0x1p-149F, FLT_MAX, 0.1F, -1.5F};
    CHECK(same_bits(got, wanted, 7) && isnan(got[7]));
}

int main(void) {
    int64_t least = 0;
    model_forward_args args = {(const void *)"\1", floats(8), floats(8), floats(8), &least};
    model_context context = whole_context(NULL, NULL);
    CHECK_OK(model_forward(model_embedded_weights(), NULL, &args, &context));
    check_numbers(args.table);
    check_numbers(args.scalars);
    check_numbers(args.weights);
    CHECK(least == INT64_MIN);
    return 0;
}
