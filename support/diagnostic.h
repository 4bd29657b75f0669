/* Source spans, and the errors that point at them. */
#ifndef SLUICE_SUPPORT_DIAGNOSTIC_H
#define SLUICE_SUPPORT_DIAGNOSTIC_H

#include "support/text.h"

typedef struct Source {
    const char *path;
    const char *text; /* terminated */
    size_t length;
    bool is_library; /* reports prefer the user's line that called into it */
} Source;

/* Drops the mark that some editors put at the start of UTF-8. */
void source_skip_byte_order_mark(Source *source);

/* A zeroed span points nowhere. Lines and columns count from 1, columns in bytes. */
typedef struct Span {
    const Source *source;
    int line, column, length;
    int line_start; /* the line's offset in the text, which spares a search; or 0 if not known */
    const struct Span *caller; /* the call that this code was inlined into */
} Span;

/* The innermost span, along the calls, that is in the user's own files. */
Span span_in_user_code(Span span);
/* The span's source line, without its ending. */
const char *span_line_text(Arena *arena, Span span);
/* What the span covers, as far as that line goes. */
const char *span_text(Arena *arena, Span span);
/* As in "gru.slc:12". The folder is left out, so that output doesn't depend on where it was made.
 */
const char *span_place(Arena *arena, Span span);

/* Whose fault an error is. The values are the command's exit statuses. */
typedef enum Fault { FAULT_NONE, FAULT_INPUT, FAULT_USAGE, FAULT_INTERNAL } Fault;

/* The first error of a job. Start one as `Error error = {.arena = arena};`. */
typedef struct Error {
    Arena *arena;
    Fault fault;
    Span span;
    const char *message;
    Text *tool_output; /* Gets what the job's other programs print, which else goes to stderr. */
} Error;

/* Both record an error unless there is one already, and return false. `fail` blames the input. */
bool fail(Error *error, Span span, const char *format, ...) PRINTF_LIKE(3);
bool fail_as(Error *error, Fault fault, const char *format, ...) PRINTF_LIKE(3);

/* The message under its file, line and column, then the source line with a caret. */
const char *error_render(const Error *error);

#endif
