#include "support/element.h"

static const struct {
    const char *name;
    ElementKind kind;
    int bytes;
} table[ELEMENT_COUNT] = {
#define X(enumerator, name, kind, bytes) {name, kind, bytes},
    ELEMENTS(X)
#undef X
};

const char *element_name(Element element) {
    return table[element].name;
}

ElementKind element_kind(Element element) {
    return table[element].kind;
}

int element_bytes(Element element) {
    return table[element].bytes;
}
