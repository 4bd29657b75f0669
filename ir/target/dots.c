#include "ir/target/dots.h"

const char *dot_name(Dot dot) {
#define X(enumerator, name, arity) name,
    static const char *const names[DOT_COUNT] = {DOTS(X)};
#undef X
    return names[dot];
}

int dot_arity(Dot dot) {
#define X(enumerator, name, arity) arity,
    static const int arities[DOT_COUNT] = {DOTS(X)};
#undef X
    return arities[dot];
}
