/* The definitions that emitted C may need before its functions. A helper's name is an operation and
 * a type, as in `min_f32x8`; a type alone; or an operation alone. */
#ifndef SLUICE_CODEGEN_C_HELPERS_H
#define SLUICE_CODEGEN_C_HELPERS_H

#include "ir/target/target.h"

#define CLANG "defined(__clang__)"

/* In the texts, `$name` is another helper and `$$` this one. {type}, {element}, {lanes}, {bits} and
 * {bytes} are like f32x8, float, 8, 32 and 32; {each:text} repeats the text for each lane, with `#`
 * for its number. */
typedef struct Helper {
    const char *operation;
    const char *types;      /* the types that it serves, separated by spaces; "" for none */
    const char *parameters; /* a macro's parameters; NULL if `body` is a whole definition */
    const char *body;
    const char *condition, *alternative; /* an #if, and the body to use where it holds */
    /* A function with inline assembly is only declared by its body, and defined by this. */
    const char *assembly;
} Helper;

/* The helper for a platform whose widest instruction set is given. */
const Helper *helper_find(InstructionSet widest, const char *operation, const char *type);

#endif
