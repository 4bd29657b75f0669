/* Functions that are both imported by Sluice and compiled by the C compiler, for translation.c to
 * compare. They avoid what C leaves undefined, since there the two may differ. */
#include "tests/imports/functions.h"

#include <math.h>
#include <stddef.h>
#include <stdlib.h>

/* Narrowing, promotion and integer division are what is being tested. */
/* NOLINTBEGIN(bugprone-*,performance-*,cert-*) */

#define SQUARE(x) ((x) * (x))
#define REPEAT(i, count) for (int i = 0; i < (count); i++)
#define CLAMP(x, low, high)                                                                        \
    do {                                                                                           \
        if ((x) < (low)) (x) = (low);                                                              \
        if ((x) > (high)) (x) = (high);                                                            \
    } while (0)

typedef enum Rank { LOW = -2, MIDDLE, HIGH = 5 } Rank;
static const float slope = 0.125f;
static const float coefficients[5] = {1, -0.5f, 0.25f};

static bool is_small(float x) {
    return fabsf(x) < 1e6f;
}

static bool can_divide(int64_t x, int64_t y, int64_t least) {
    return y && !(x == least && y == -1);
}

/* Nothing uses this, so it needn't be translatable. */
void fill(float *values, size_t count) {
    while (count--)
        *values++ = 0;
}

#define DEFINE(type, name, ...)                                                                    \
    type name(type x, type y) {                                                                    \
        (void)x, (void)y;                                                                          \
        return __VA_ARGS__;                                                                        \
    }

DEFINE(int32_t, quotient, can_divide(x, y, INT32_MIN) ? x / y : 0)
DEFINE(int32_t, rest, can_divide(x, y, INT32_MIN) ? x % y : 0)
DEFINE(int32_t, by_constants, x / 8 + y % 7 + x % -3)
DEFINE(int32_t, shifts, (x >> (y & 31)) ^ (int32_t)((uint32_t)y >> (x & 31) << 1))
DEFINE(int32_t, unsigned_quotient, y ? (int32_t)((uint32_t)x / (uint32_t)y) : 0)
DEFINE(int32_t, unsigned_rest, y ? (int32_t)((uint32_t)x % (uint32_t)y) : 0)
DEFINE(int32_t, orders, (x < y) + 2 * ((uint32_t)x >= (uint32_t)y) + 4 * (x > 5L) + 8 * !y)
DEFINE(int32_t, narrow, (int8_t)x + (uint8_t)y + (int16_t)(uint16_t)x + (uint16_t)(int8_t)y)
DEFINE(int32_t, logic, (x && y) + 2 * (x || !y) + 4 * (bool)(x & 256) + (~x & 8) + abs(y / 2 % 9))
DEFINE(int32_t, constants,
       (int)sizeof(ptrdiff_t) + 'a' + -7 / 2 + (int)-2.75 + (int)(0xffffffffU >> 30))
DEFINE(int64_t, long_quotient, can_divide(x, y, INT64_MIN) ? x / y ^ x % y : 0)
DEFINE(int64_t, long_unsigned,
       y ? (int64_t)((uint64_t)x / (uint64_t)y + 3 * ((uint64_t)x % (uint64_t)y)) : 0)
DEFINE(int64_t, widths, (x >> (y & 63)) ^ ((int64_t)(uint32_t)x + (int32_t)y))
DEFINE(float, mixed,
       SQUARE(is_small(x) ? x : 1) * slope + (float)(1 / 2) + (float)(x > y) - (float)(y / 2.0))
DEFINE(float, truncated, is_small(x) ? (float)((int)x / 2) : NAN)
DEFINE(float, large_unsigned,
       x >= 0 && x < 4e9f      ? (float)(uint32_t)x
       : x >= 0 && x < 1.8e19f ? (float)(uint64_t)x
                               : -INFINITY)
DEFINE(float, classes,
       (float)(!!isnan(x) + 2 * !!isinf(x) + 4 * !!isfinite(y) + 8 * (!isnan(y) && signbit(y)) +
               16 * !x))
DEFINE(float, with_fmax, fmaxf(x, y))
DEFINE(float, with_fmin, (float)fmin(x, y))
DEFINE(float, with_bounds, fminf(6, fmaxf(x, 0)))
DEFINE(float, with_fdim, fdimf(x, y))
DEFINE(float, with_fmod, fmodf(x, y))
DEFINE(float, with_copysign, isnan(y) ? 0 : 1 / copysignf(x, y))
DEFINE(float, with_pow, powf(x, y))
DEFINE(float, with_whole_pow, is_small(x) ? powf(x, 3) + (float)pow(y, -2) : 0)
DEFINE(float, with_fma, is_small(x) ? fmaf(x, 0.5f, y) : 0)
DEFINE(float, with_lround, is_small(x) ? (float)(lroundf(x) * 3 + lrint(x)) : 0)
DEFINE(float, with_exact_exp2, fabsf(x) < 100 ? (float)(exp2f(floorf(x)) == 8) : 0)

/* Sluice's sine and cosine are accurate for moderate angles: see docs/numerics.md. */
static float angle(float x) {
    return is_small(x) || isinf(x) ? x : NAN;
}

#define X(name)                                                                                    \
    DEFINE(float, with_##name, name##f(x))                                                         \
    DEFINE(float, with_plain_##name, (float)name(x))
LIBRARY_FUNCTIONS(X)
#undef X
#define X(name)                                                                                    \
    DEFINE(float, with_##name, name##f(angle(x)))                                                  \
    DEFINE(float, with_plain_##name, (float)name(angle(x)))
ANGLE_FUNCTIONS(X)
#undef X

float returns(float x, float y) {
    if (x < 0) {
        if (y < 0) return -1;
        x = -x;
    } else if (x == y) {
        return 7;
    }
    float z;
    if (y > 1)
        z = 2;
    else
        z = y;
    CLAMP(x, 0.5f, 100);
    x *= z;
    return x;
}

float horner(float x, float y) {
    float total = 0, parts[2] = {y};
    if (!is_small(x)) return 0;
    for (size_t i = sizeof coefficients / sizeof *coefficients; i-- > 0;)
        total = total * x + coefficients[i];
    REPEAT(i, 3) parts[1] += (float)i;
    return total + parts[0] * parts[1];
}

float root(float x, float y) {
    float guess = 1;
    for (int step = 0; step < 12 && guess < y; ++step)
        guess = (guess + fabsf(x) / guess) / 2 + 1;
    return guess;
}

int32_t jumps(int32_t x, int32_t y) {
    int total = 0;
    for (int i = 0; i < 6; i++) {
        if (x >> i & 1) continue;
        if (i == y) break;
        int j = 0;
        while (true) {
            if (++j > 3 || j == (y & 3)) break;
            if (total > 20) return -total;
            total += j;
        }
        total++;
    }
    for (; total < 0 && false;)
        total = 1;
    do
        total *= 2;
    while (false);
    return total;
}

int32_t choices(int32_t x, int32_t y) {
    int total = 0;
    REPEAT(i, 2) {
        switch (x % 8 + i) {
        case LOW:
        case MIDDLE: total += 1; /* falls through */
        case 0: total += 10; break;
        default:
            if (y < 0) continue;
            total += 100; /* falls through */
        case 3: total += 1000; break;
        case HIGH: return total - 1;
        }
        total *= 2;
    }
    switch ((Rank)y) {
    case LOW: total = 0; break;
    case MIDDLE:
    case HIGH: total++;
    }
    return total;
}

int32_t updates(int32_t x, int32_t y) {
    uint8_t byte = (uint8_t)x;
    int count = 0, whole = y % 100;
    bool flag = false;
    byte += 200;
    byte >>= 1;
    whole *= 0.75;
    flag |= x & 2;
    if (x > 0 && count++ == 0) count += 10;
    if (y > 0 || --count) count *= 3;
    int before = count--;
    int chosen = x < y ? (count += 100) : (count -= 100, 5);
    return chosen + 7 * count + byte + whole + flag + before;
}

int64_t hash(int64_t x, int64_t y) {
    uint64_t state = (uint64_t)x + 0x9e3779b97f4a7c15U;
    uint32_t low = (uint32_t)y * 2654435761U;
    state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9U;
    return (int64_t)(state - low);
}

/* NOLINTEND(bugprone-*,performance-*,cert-*) */
