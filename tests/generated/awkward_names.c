/* The parameter table keeps the names as they were, and no two of them have become one. */
#include "tests/generated/user.h"

int main(void) {
    const char *names[] = {"a.b",  "a_b",  "0",      "int",   "main",
                           "expf", "x*/y", "/*?\?/", "\"é\\", "%s%n"};
    CHECK(MODEL_PARAMETER_COUNT == sizeof names / sizeof *names);
    for (int i = 0; i < MODEL_PARAMETER_COUNT; i++)
        CHECK(strcmp(model_parameters()[i].name, names[i]) == 0);

    const float ones[] = {1, 1, 1}, zeros[3] = {0}, twos[] = {2, 2, 2}, threes[] = {3, 3, 3};
    float first[3], second[3];
    model_forward_dims dims = {1};
    model_forward_args args = {ones, ones, zeros, twos, threes, first, second};
    model_context context = whole_context(&dims, NULL);
    CHECK_OK(model_forward(model_embedded_weights(), &dims, &args, &context));
    CHECK(first[2] == 1024 && second[2] == -5);
    return 0;
}
