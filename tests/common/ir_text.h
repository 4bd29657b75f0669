/* Modules to and from strings, for tests. */
#ifndef SLUICE_TESTS_COMMON_IR_TEXT_H
#define SLUICE_TESTS_COMMON_IR_TEXT_H

#include "tests/common/test.h"

#include "ir/tensor/parse.h"
#include "ir/tensor/print.h"

static inline const Source *source_of(Arena *arena, const char *text) {
    return arena_copy(arena, &(Source){"test.ir", text, strlen(text), false}, sizeof(Source));
}

/* Fails the test unless the text is valid. */
static inline Module *module_of(Arena *arena, const char *text) {
    Error error = {.arena = arena};
    Module *module = module_parse(arena, source_of(arena, text), &error);
    if (!module) FAIL_TEST("%s", error_render(&error));
    return module;
}

static inline const char *text_of(const Module *module) {
    Text text = {.arena = module->arena};
    module_print(&text, module);
    return text_string(&text);
}

#endif
