/* Stopping at the first error. */
#include "frontend/bailout.h"

void bail_out(Bailout *bailout, Span span, const char *format, ...) {
    Text message = {.arena = bailout->error->arena};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&message, format, arguments);
    va_end(arguments);
    fail(bailout->error, span, "%s", text_string(&message));
    longjmp(bailout->target, 1);
}
