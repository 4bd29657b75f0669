/* What the programs that cases.mjs writes are made of. They need no C library, and exit with 1 if a
 * call fails and with 2 if a result is wrong. */
#ifndef SLUICE_TESTS_PROCESSORS_CASE_H
#define SLUICE_TESTS_PROCESSORS_CASE_H

#include "model.h"

#include <math.h>

static int64_t state[8 << 10];
static unsigned char workspace[320 << 10];
static const model_context context = {sizeof context, workspace, sizeof workspace, NULL, NULL};

/* A tensor is [outer, length, inner] around its streamed axis. A part has fewer positions. */
#define TENSOR(type, name, outer, length, inner, ...)                                              \
    static const type name##_all[] = {__VA_ARGS__};                                                \
    static type name##_part[sizeof name##_all / sizeof(type)];                                     \
    enum { name##_outer = (outer), name##_length = (length), name##_inner = (inner) };

#define EACH_IN_PART(name, count)                                                                  \
    for (int64_t i = 0, run = (count)*name##_inner; i < name##_outer * run; i++)
#define IN_WHOLE(name, first)                                                                      \
    name##_all[(i / run * name##_length + (first)) * name##_inner + i % run]

#define TAKE(name, first, count) EACH_IN_PART(name, count) name##_part[i] = IN_WHOLE(name, first)
#define CHECK(name, first, count)                                                                  \
    EACH_IN_PART(name, count) {                                                                    \
        if (!is_close((double)name##_part[i], (double)IN_WHOLE(name, first))) return 2;            \
        name##_part[i] = 77;                                                                       \
    }
#define TRY(call)                                                                                  \
    if (call) return 1

static int is_close(double got, double wanted) {
    if (!isfinite(wanted)) return got == wanted || (isnan(got) && isnan(wanted));
    return fabs(got - wanted) <= ABSOLUTE + RELATIVE * fabs(wanted);
}

#endif
