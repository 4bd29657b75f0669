/* One element of any stored type, read without loss from memory of any alignment. */
#ifndef SLUICE_RUNTIME_FILES_ELEMENT_H
#define SLUICE_RUNTIME_FILES_ELEMENT_H

#include "runtime/files/tensor.h"

#include <math.h>
#include <string.h>

typedef struct HostElement {
    enum { HELD_AS_REAL, HELD_AS_INTEGER, HELD_AS_HUGE /* above INT64_MAX */ } held_as;
    union {
        double real;
        int64_t integer;
        uint64_t huge;
    };
} HostElement;

static inline float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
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
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (type == ELEMENT_BF16) return (uint16_t)(bits >> 16);
    uint32_t exponent = isfinite(value) ? (bits >> 23 & 0xff) - (127 - 15) : 0x1f;
    uint32_t magnitude = fabsf(value) < 0x1p-14f ? (uint32_t)(fabsf(value) * 0x1p24f)
                                                 : exponent << 10 | (bits >> 13 & 0x3ff);
    return (uint16_t)((bits >> 16 & 0x8000) | magnitude);
}

static inline HostElement host_real(double value) {
    return (HostElement){HELD_AS_REAL, .real = value};
}

static inline HostElement host_integer(int64_t value) {
    return (HostElement){HELD_AS_INTEGER, .integer = value};
}

static inline HostElement host_element(const HostTensor *tensor, size_t index) {
    union {
        float f32;
        double f64;
        int16_t i16;
        int32_t i32;
        int64_t i64;
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
    } raw;
    const char *data = tensor->data;
#define LOAD(field) (memcpy(&raw, data + index * sizeof raw.field, sizeof raw.field), raw.field)
    switch (tensor->type) {
    case ELEMENT_F32: return host_real(LOAD(f32));
    case ELEMENT_F64: return host_real(LOAD(f64));
    case ELEMENT_F16: return host_real(float_from_half(LOAD(u16)));
    case ELEMENT_BF16: return host_real(float_from_bits((uint32_t)LOAD(u16) << 16));
    case ELEMENT_I8: return host_integer((LOAD(u8) ^ 0x80) - 0x80);
    case ELEMENT_I16: return host_integer(LOAD(i16));
    case ELEMENT_I32: return host_integer(LOAD(i32));
    case ELEMENT_I64: return host_integer(LOAD(i64));
    case ELEMENT_U16: return host_integer(LOAD(u16));
    case ELEMENT_U32: return host_integer(LOAD(u32));
    case ELEMENT_U64:
        return LOAD(u64) > INT64_MAX ? (HostElement){HELD_AS_HUGE, .huge = raw.u64}
                                     : host_integer(raw.i64);
    default: return host_integer(LOAD(u8));
    }
#undef LOAD
}

static inline double host_element_real(HostElement element) {
    if (element.held_as == HELD_AS_REAL) return element.real;
    return element.held_as == HELD_AS_INTEGER ? (double)element.integer : (double)element.huge;
}

enum { HOST_ELEMENT_TEXT_SIZE = 40 };

/* Short text, with a decimal point in any locale, that reads back as the same value. */
void host_element_print(const HostTensor *tensor, size_t index, char text[HOST_ELEMENT_TEXT_SIZE]);

#endif
