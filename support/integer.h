/* Integer arithmetic that C leaves out. */
#ifndef SLUICE_SUPPORT_INTEGER_H
#define SLUICE_SUPPORT_INTEGER_H

#include <assert.h>
#include <stdint.h>

static inline int64_t smaller(int64_t left, int64_t right) {
    return left < right ? left : right;
}

static inline int64_t larger(int64_t left, int64_t right) {
    return left > right ? left : right;
}

static inline int64_t floor_divide(int64_t dividend, int64_t divisor) {
    assert(divisor != 0);
    int64_t quotient = dividend / divisor;
    return quotient - (dividend % divisor != 0 && (dividend < 0) != (divisor < 0));
}

static inline int64_t ceil_divide(int64_t dividend, int64_t divisor) {
    return -floor_divide(-dividend, divisor);
}

static inline int64_t round_up(int64_t value, int64_t multiple) {
    return ceil_divide(value, multiple) * multiple;
}

/* The least k >= 0 with base ** k >= value. */
static inline int64_t ceil_log(int64_t value, int64_t base) {
    assert(base >= 2);
    int64_t count = 0;
    for (int64_t rest = larger(value, 1) - 1; rest; rest /= base)
        count++;
    return count;
}

static inline int64_t common_divisor(int64_t left, int64_t right) {
    while (right) {
        int64_t remainder = left % right;
        left = right;
        right = remainder;
    }
    return left < 0 ? -left : left;
}

#endif
