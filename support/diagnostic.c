#include "support/diagnostic.h"

#include "support/path.h"

#include <string.h>

void source_skip_byte_order_mark(Source *source) {
    static const char mark[] = "\xef\xbb\xbf";
    size_t length = strlen(mark);
    if (source->length < length || memcmp(source->text, mark, length) != 0) return;
    source->text += length;
    source->length -= length;
}

Span span_in_user_code(Span span) {
    while (span.source && span.source->is_library && span.caller)
        span = *span.caller;
    return span;
}

const char *span_line_text(Arena *arena, Span span) {
    const char *start = span.source ? span.source->text + span.line_start : NULL;
    for (int line = 1; start && !span.line_start && line < span.line; line++) {
        start = strchr(start, '\n');
        if (start) start++;
    }
    return start ? string_copy(arena, start, strcspn(start, "\r\n")) : "";
}

const char *span_text(Arena *arena, Span span) {
    const char *line = span_line_text(arena, span);
    size_t length = strlen(line), start = (size_t)span.column - 1;
    if (start >= length) return "";
    return string_copy(arena, line + start, strnlen(line + start, (size_t)span.length));
}

const char *span_place(Arena *arena, Span span) {
    if (!span.source) return "the model";
    return string_format(arena, "%s:%d", path_name(span.source->path), span.line);
}

static void record(Error *error, Fault fault, Span span, const char *format, va_list arguments) {
    if (error->fault) return;
    Text message = {.arena = error->arena};
    text_format_list(&message, format, arguments);
    *error = (Error){error->arena, fault, span, text_string(&message), error->tool_output};
}

bool fail(Error *error, Span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(error, FAULT_INPUT, span, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_as(Error *error, Fault fault, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(error, fault, (Span){0}, format, arguments);
    va_end(arguments);
    return false;
}

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static void render_excerpt(Text *out, Span span) {
    const char *line = span_line_text(out->arena, span);
    int length = (int)strlen(line), start = span.column > 0 ? span.column - 1 : 0;
    text_format(out, "%5d | %s\n      | ", span.line, line);
    for (int i = 0; i < start && i < length; i++)
        if (!continues_character(line[i])) text_append(out, line[i] == '\t' ? "\t" : " ");
    text_append(out, "^");
    for (int i = start + 1; i < start + span.length && i < length; i++)
        if (!continues_character(line[i])) text_append(out, "~");
    text_append(out, "\n");
}

static void render_at(Text *out, Span span, const char *kind, const char *message) {
    text_format(out, "%s:%d:%d: %s: %s\n", span.source->path, span.line, span.column, kind,
                message);
    render_excerpt(out, span);
}

const char *error_render(const Error *error) {
    Text out = {.arena = error->arena};
    Span span = span_in_user_code(error->span);
    if (!span.source) return string_format(error->arena, "sluice: error: %s\n", error->message);
    render_at(&out, span, "error", error->message);
    if (span.source != error->span.source) render_at(&out, error->span, "note", "in the library");
    if (span.caller) render_at(&out, span_in_user_code(*span.caller), "note", "called from here");
    return text_string(&out);
}
