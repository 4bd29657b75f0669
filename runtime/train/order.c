/* Hashed keys, and a shuffle that needs no table. */
#include "runtime/train/order.h"

#include "runtime/run/random.h"

enum { ROUNDS = 8 };

static uint64_t combine(uint64_t hash, uint64_t word) {
    uint64_t state = hash ^ word;
    return random_bits(&state);
}

int64_t order_key(int64_t seed, Purpose purpose, int64_t number) {
    return (int64_t)(combine(combine(combine(0, (uint64_t)seed), purpose), (uint64_t)number) >> 1);
}

/* A Feistel network: a bijection on numbers of twice `half` bits. */
static uint64_t permute(uint64_t key, int half, uint64_t value) {
    uint64_t mask = (UINT64_C(1) << half) - 1, left = value >> half, right = value & mask;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t mixed = left ^ (combine(key, round << 32 | right) & mask);
        left = right;
        right = mixed;
    }
    return left << half | right;
}

/* Following the permutation until it returns below `count` restricts it to that range. */
int64_t order_shuffled(int64_t seed, int64_t count, int64_t number) {
    uint64_t key = (uint64_t)order_key(seed, FOR_SHUFFLING, number / count);
    int half = 2;
    while (half < 32 && (uint64_t)count >> 2 * half)
        half++;
    uint64_t value = (uint64_t)(number % count);
    do
        value = permute(key, half, value);
    while (value >= (uint64_t)count);
    return (int64_t)value;
}
