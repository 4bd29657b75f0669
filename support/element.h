/* The element types: the one table that the compiler, the runtime and the readers of files share.
 */
#ifndef SLUICE_SUPPORT_ELEMENT_H
#define SLUICE_SUPPORT_ELEMENT_H

#include <stdbool.h>

typedef enum ElementKind { KIND_FLOAT, KIND_SIGNED, KIND_UNSIGNED, KIND_BOOL } ElementKind;

/* The columns: enumerator, name, kind, bytes. */
// clang-format off
#define ELEMENTS(X) \
    X(F32,  "f32",  KIND_FLOAT,    4) \
    X(I32,  "i32",  KIND_SIGNED,   4) \
    X(I64,  "i64",  KIND_SIGNED,   8) \
    X(BOOL, "bool", KIND_BOOL,     1) \
    X(F16,  "f16",  KIND_FLOAT,    2) \
    X(BF16, "bf16", KIND_FLOAT,    2) \
    X(I8,   "i8",   KIND_SIGNED,   1) \
    X(F64,  "f64",  KIND_FLOAT,    8) \
    X(I16,  "i16",  KIND_SIGNED,   2) \
    X(U8,   "u8",   KIND_UNSIGNED, 1) \
    /* These only occur in files. */ \
    X(U16,  "u16",  KIND_UNSIGNED, 2) \
    X(U32,  "u32",  KIND_UNSIGNED, 4) \
    X(U64,  "u64",  KIND_UNSIGNED, 8)
// clang-format on

typedef enum Element {
#define X(enumerator, name, kind, bytes) ELEMENT_##enumerator,
    ELEMENTS(X)
#undef X
        ELEMENT_COUNT
} Element;

/* The types that a model's tensors can have are the first so many. */
#define TENSOR_ELEMENT_COUNT (ELEMENT_U8 + 1)

const char *element_name(Element element);
ElementKind element_kind(Element element);
int element_bytes(Element element);

static inline bool element_is_float(Element element) {
    return element_kind(element) == KIND_FLOAT;
}

static inline bool element_is_half(Element element) {
    return element == ELEMENT_F16 || element == ELEMENT_BF16;
}

/* Whether it is a number of 8 or 16 bits. Those are widened for any arithmetic. */
static inline bool element_is_narrow(Element element) {
    return element != ELEMENT_BOOL && element_bytes(element) < 4;
}

/* The type in which arithmetic on this one is done. */
static inline Element element_widened(Element element) {
    if (!element_is_narrow(element)) return element;
    return element_is_float(element) ? ELEMENT_F32 : ELEMENT_I32;
}

#endif
