/* The functions of functions.c. Each takes two arguments of the type that it returns. */
#ifndef SLUICE_TESTS_IMPORTS_FUNCTIONS_H
#define SLUICE_TESTS_IMPORTS_FUNCTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// clang-format off
#define LIBRARY_FUNCTIONS(X) \
    X(fabs) X(floor) X(ceil) X(trunc) X(round) X(rint) X(nearbyint) X(sqrt) X(exp) X(exp2) \
    X(expm1) X(log) X(log1p) X(tanh) X(sinh) X(cosh) X(erf)
#define ANGLE_FUNCTIONS(X) X(sin) X(cos) X(tan)
#define FLOAT_FUNCTIONS(X) \
    X(mixed) X(truncated) X(large_unsigned) X(classes) X(with_fmax) X(with_fmin) X(with_bounds) \
    X(with_fdim) X(with_fmod) X(with_copysign) X(with_pow) X(with_whole_pow) X(with_fma) \
    X(with_lround) X(with_exact_exp2) X(returns) X(horner) X(root)
#define INT_FUNCTIONS(X) \
    X(quotient) X(rest) X(by_constants) X(shifts) X(unsigned_quotient) X(unsigned_rest) X(orders) \
    X(narrow) X(logic) X(constants) X(jumps) X(choices) X(updates)
#define LONG_FUNCTIONS(X) X(long_quotient) X(long_unsigned) X(widths) X(hash)

#define X(name) float with_##name(float x, float y), with_plain_##name(float x, float y);
LIBRARY_FUNCTIONS(X)
ANGLE_FUNCTIONS(X)
#undef X
#define X(name) float name(float x, float y);
FLOAT_FUNCTIONS(X)
#undef X
#define X(name) int32_t name(int32_t x, int32_t y);
INT_FUNCTIONS(X)
#undef X
#define X(name) int64_t name(int64_t x, int64_t y);
LONG_FUNCTIONS(X)
#undef X
// clang-format on

void fill(float *values, size_t count);

#endif
