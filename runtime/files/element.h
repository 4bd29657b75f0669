/* One element of any stored type, read without loss from memory of any alignment. */
#ifndef SLUICE_RUNTIME_FILES_ELEMENT_H
#define SLUICE_RUNTIME_FILES_ELEMENT_H

#include "runtime/files/tensor.h"
#include "support/half.h"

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
