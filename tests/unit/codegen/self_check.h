/* A loop module that checks itself, so that any back end, compiler and emulator can run it. Its
 * embedded weights hold operands and expected results for every operation on every target. */
#ifndef SLUICE_TESTS_UNIT_CODEGEN_SELF_CHECK_H
#define SLUICE_TESTS_UNIT_CODEGEN_SELF_CHECK_H

#include "codegen/c.h"
#include "ir/loop/build.h"

/* The prefix is `probe`. `const char *probe_check(const probe_weights *)` returns "" or the name of
 * the first check that failed. */
typedef struct SelfCheck {
    LoopModule *module;
    EmbeddedWeights weights;
} SelfCheck;

SelfCheck self_check_create(Arena *arena, const char *platform);

#endif
