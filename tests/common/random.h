/* Seeded random numbers (SplitMix64), the same on every machine. */
#ifndef SLUICE_TESTS_COMMON_RANDOM_H
#define SLUICE_TESTS_COMMON_RANDOM_H

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Random {
    uint64_t state;
} Random;

static inline uint64_t random_bits(Random *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* Both ends included. */
static inline int random_between(Random *random, int least, int most) {
    assert(least <= most);
    return least + (int)(random_bits(random) % (uint64_t)(most - least + 1));
}

static inline int random_below(Random *random, int limit) {
    return random_between(random, 0, limit - 1);
}

static inline bool random_chance(Random *random, int percent) {
    return random_below(random, 100) < percent;
}

static inline double random_real(Random *random, double least, double most) {
    return least + (most - least) * (double)(random_bits(random) >> 11) * 0x1p-53;
}

#define RANDOM_ITEM(random, array) ((array)[random_below(random, sizeof(array) / sizeof *(array))])

/* One of the texts. */
#define RANDOM_TEXT(random, ...)                                                                   \
    (const char *const[]){__VA_ARGS__}[random_below(                                               \
        random, (int)(sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *)))]

#endif
