#include "compiler/api/guard.h"

#include <fenv.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)FAULT_INPUT == SLUICE_BAD_INPUT && (int)FAULT_USAGE == SLUICE_BAD_USAGE &&
                   (int)FAULT_INTERNAL == SLUICE_INTERNAL,
               "a fault is its own kind of error");

sluice_error *out_of_memory_error(void) {
    static const sluice_error error = {SLUICE_INTERNAL, "out of memory",
                                       "sluice: error: out of memory\n", .file = NULL};
    return (sluice_error *)&error;
}

void sluice_error_free(sluice_error *error) {
    if (error != out_of_memory_error()) free(error);
}

static const char *append_string(char **end, const char *string) {
    const char *start = *end;
    *end = stpcpy(*end, string) + 1;
    return start;
}

/* The error and its strings are one block of memory. */
static sluice_error *export_error(const Error *error) {
    Span span = span_in_user_code(error->span);
    const char *file = span.source ? span.source->path : "";
    const char *report =
        string_format(error->arena, "%s%s", error_render(error), text_string(error->tool_output));
    sluice_error *exported =
        calloc(1, sizeof *exported + strlen(error->message) + strlen(report) + strlen(file) + 3);
    if (!exported) return out_of_memory_error();
    char *end = (char *)(exported + 1);
    exported->kind = (sluice_error_kind)error->fault;
    exported->message = append_string(&end, error->message);
    exported->report = append_string(&end, report);
    exported->file = span.source ? append_string(&end, file) : NULL;
    exported->line = span.line;
    exported->column = span.column;
    return exported;
}

typedef struct Attempt {
    Arena *arena;
    Work *work;
    void *context;
    sluice_error *outcome;
} Attempt;

static void make_attempt(void *context) {
    Attempt *attempt = context;
    Text tool_output = {.arena = attempt->arena};
    Error error = {.arena = attempt->arena, .tool_output = &tool_output};
    if (attempt->work(attempt->context, &error)) return;
    fail_as(&error, FAULT_INTERNAL, "the compiler failed without a reason");
    attempt->outcome = export_error(&error);
}

sluice_error *guard(Arena *arena, Work *work, void *context) {
    Arena scratch = {0};
    Attempt attempt = {arena ? arena : &scratch, work, context, NULL};
    if (!try_allocating(make_attempt, &attempt)) attempt.outcome = out_of_memory_error();
    arena_release(&scratch);
    return attempt.outcome;
}

sluice_error *guard_compiler(Arena *arena, Work *work, void *context) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return out_of_memory_error();
    locale_t callers_locale = uselocale(plain);
    fenv_t callers_environment;
    fegetenv(&callers_environment);
    fesetenv(FE_DFL_ENV);
    sluice_error *outcome = guard(arena, work, context);
    fesetenv(&callers_environment);
    uselocale(callers_locale);
    freelocale(plain);
    return outcome;
}
