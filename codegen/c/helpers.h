/* The definitions that emitted C may need before its functions. A helper's name is an operation and
 * a type, as in `min_f32x8`; a type alone; or an operation alone. */
#ifndef SLUICE_CODEGEN_C_HELPERS_H
#define SLUICE_CODEGEN_C_HELPERS_H

#include "ir/target/target.h"

#define CLANG "defined(__clang__)"

/* In the texts, `$name` is another helper and `$$` this one. {type}, {element}, {lanes}, {bits} and
 * {bytes} are like f32x8, float, 8, 32 and 32; {each:text} repeats the text for each lane, with `#`
 * for its number. For the names of intrinsics, {mm}, {width} and {suffix} are like _mm256, 256 and
 * ps. */
typedef struct Helper {
    const char *operation;
    const char *types;      /* the types that it serves, separated by spaces; "" for none */
    const char *parameters; /* a macro's parameters; NULL if `body` is a whole definition */
    const char *body;
    const char *condition, *alternative; /* an #if, and the body to use where it holds */
    /* A function with inline assembly is only declared by its body, and defined by this. */
    const char *assembly;
} Helper;

#define MACRO(operation_, types_, parameters_, ...)                                                \
    { .operation = operation_, .types = types_, .parameters = parameters_, .body = __VA_ARGS__ }
#define DEFINITION(operation, types, ...) MACRO(operation, types, NULL, __VA_ARGS__)

/* The C that a platform's code is written in. With no helpers of its own, it is strict C99. */
typedef struct Dialect {
    const Helper *helpers; /* ends in a zeroed row */
    const char *processor; /* what it needs, for a message */
    const char *condition; /* the same, for the preprocessor */
    const char *headers;
    bool is_gnu; /* it needs GCC or Clang, and has their operators on vectors */
    bool is_gpu; /* it is for CUDA and OpenCL, and its `headers` are the whole prelude */
    bool compares_by_helpers; /* for vectors, in place of the operators */
    bool keeps_all_passes;    /* the compiler's every optimisation is worth its time */
    /* For a processor that may execute in order, the options that replace turning off GCC's last
     * scheduler, each after a comma. */
    const char *gcc_scheduling;
} Dialect;

const Dialect *dialect_of(const Platform *platform);
const Dialect *intrinsic_dialect(void);
const Dialect *gpu_dialect(void);
const Dialect *cortex_dialect(InstructionSet set);
const Helper *helper_find(const Dialect *dialect, const char *operation, const char *type);

#endif
