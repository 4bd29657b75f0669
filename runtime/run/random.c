/* SplitMix64, and the distributions of initialisers. */
#include "runtime/run/random.h"

#include <math.h>

uint64_t random_bits(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* From 0, and below 1. */
static double next_uniform(uint64_t *state) {
    return (double)(random_bits(state) >> 11) * 0x1p-53;
}

/* Box and Muller's method. */
static double next_normal(uint64_t *state) {
    double radius = sqrt(-2 * log(1 - next_uniform(state)));
    return radius * cos(2 * M_PI * next_uniform(state));
}

static double draw(uint64_t *state, Distribution distribution, const double shape[2]) {
    switch (distribution) {
    case DRAW_UNIFORM: return shape[0] + (shape[1] - shape[0]) * next_uniform(state);
    case DRAW_NORMAL: return shape[0] + shape[1] * next_normal(state);
    default: return shape[0];
    }
}

static double whole_within(double value, double limit) {
    return fmin(fmax(floor(value), -limit), limit);
}

bool tensor_draw(TensorStore *store, HostTensor *tensor, Distribution distribution,
                 const double shape[2], int64_t seed, Error *error) {
    void *data = tensor_allocate(store, tensor, error);
    if (!data) return false;
    uint64_t state = (uint64_t)seed;
    for (const char *letter = tensor->name; *letter; letter++)
        state = random_bits(&state) ^ (unsigned char)*letter;
    for (int64_t i = 0, count = tensor_element_count(tensor); i < count; i++) {
        double value = draw(&state, distribution, shape);
        switch (tensor->type) {
        case ELEMENT_I32: ((int32_t *)data)[i] = (int32_t)whole_within(value, INT32_MAX); break;
        case ELEMENT_I64: ((int64_t *)data)[i] = (int64_t)whole_within(value, 0x1p62); break;
        case ELEMENT_BOOL: ((bool *)data)[i] = floor(value) != 0; break;
        default: ((float *)data)[i] = (float)value; break;
        }
    }
    return true;
}
