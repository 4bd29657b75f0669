/* The bits of floats of 16 bits. */
#ifndef SLUICE_SUPPORT_HALF_H
#define SLUICE_SUPPORT_HALF_H

#include "support/element.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t float_to_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_from_half(uint16_t half) {
    uint32_t exponent = half >> 10 & 0x1f, fraction = half & 0x3ffu;
    uint32_t rebiased = exponent == 0x1f ? 0xff : exponent + (127 - 15);
    float magnitude =
        exponent ? float_from_bits(rebiased << 23 | fraction << 13) : (float)fraction * 0x1p-24f;
    return half >> 15 ? -magnitude : magnitude;
}

/* For a value that the type holds exactly. */
static inline uint16_t narrowed_bits(float value, Element type) {
    uint32_t bits = float_to_bits(value);
    if (type == ELEMENT_BF16) return (uint16_t)(bits >> 16);
    uint32_t exponent = isfinite(value) ? (bits >> 23 & 0xff) - (127 - 15) : 0x1f;
    uint32_t magnitude = fabsf(value) < 0x1p-14f ? (uint32_t)(fabsf(value) * 0x1p24f)
                                                 : exponent << 10 | (bits >> 13 & 0x3ff);
    return (uint16_t)((bits >> 16 & 0x8000) | magnitude);
}

/* The nearest value of the type, with ties to even. */
static inline float round_to_half(float value, Element type) {
    bool is_f16 = type == ELEMENT_F16;
    int exponent = 0, digits = is_f16 ? 11 : 8, least = is_f16 ? -13 : -125;
    if (!isfinite(value)) return isnan(value) ? NAN : value;
    frexpf(value, &exponent);
    double spacing = ldexp(1, (exponent < least ? least : exponent) - digits);
    double rounded = nearbyint(value / spacing) * spacing;
    return fabs(rounded) < (is_f16 ? 0x1p16 : 0x1p128) ? (float)rounded
                                                       : copysignf(INFINITY, value);
}

#endif
