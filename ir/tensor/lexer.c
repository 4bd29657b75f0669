/* Splits IR text into tokens. Line ends are only white space, and `#` starts a comment. */
#include "ir/tensor/lexer.h"

#include "ir/tensor/syntax.h"
#include "support/real.h"

#include <inttypes.h>
#include <string.h>

void ir_fail(IrLexer *lexer, Span span, const char *format, ...) {
    if (lexer->failed) return;
    Text message = {.arena = lexer->error->arena};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&message, format, arguments);
    va_end(arguments);
    fail(lexer->error, span, "%s", text_string(&message));
    lexer->failed = true;
    lexer->token.kind = IR_TOKEN_END;
}

void ir_fail_expected(IrLexer *lexer, const char *wanted) {
    ir_fail(lexer, lexer->token.span, "expected %s%s", wanted,
            lexer->token.kind == IR_TOKEN_END ? ", but the text ends" : "");
}

static void skip_space(IrLexer *lexer) {
    for (;; lexer->next++) {
        if (*lexer->next == '#') lexer->next += strcspn(lexer->next, "\n");
        if (*lexer->next == '\n') {
            lexer->line++;
            lexer->line_start = lexer->next + 1;
        } else if (*lexer->next != ' ' && *lexer->next != '\t' && *lexer->next != '\r') {
            return;
        }
    }
}

static const char *end_of_word(const char *next, bool is_number) {
    while (continues_word(*next) ||
           (is_number && (*next == '-' || *next == '+') && (next[-1] == 'e' || next[-1] == 'E')))
        next++;
    return next;
}

void ir_advance(IrLexer *lexer) {
    if (lexer->failed) return;
    skip_space(lexer);
    const char *start = lexer->next, *end = start + 1, *problem = NULL;
    IrTokenKind kind = IR_TOKEN_SYMBOL;
    if (start == lexer->source->text + lexer->source->length) {
        kind = IR_TOKEN_END;
        end = start;
    } else if (starts_word(*start) || is_digit(*start)) {
        kind = is_digit(*start) ? IR_TOKEN_NUMBER : IR_TOKEN_WORD;
        end = end_of_word(start, kind == IR_TOKEN_NUMBER);
    } else if (*start == '"') {
        kind = IR_TOKEN_STRING;
        end += strcspn(end, "\"\n");
        if (*end == '"')
            end++;
        else
            problem = "this string is never closed";
    } else if (start[0] == '-' && start[1] == '>') {
        end++;
    } else if (!*start || !strchr("%()[]{},:=+-*", *start)) {
        problem = "unexpected character";
    }
    Span span = {lexer->source, lexer->line, (int)(start - lexer->line_start) + 1,
                 .length = (int)(end - start)};
    lexer->token = (IrToken){kind, start, span};
    lexer->next = end;
    if (problem) ir_fail(lexer, span, "%s", problem);
}

IrLexer ir_lexer_start(Arena *arena, const Source *source, Error *error) {
    IrLexer lexer = {.arena = arena, .source = source, .error = error, .line = 1};
    lexer.next = lexer.line_start = source->text;
    ir_advance(&lexer);
    return lexer;
}

bool ir_sees(const IrLexer *lexer, const char *spelling) {
    size_t length = (size_t)lexer->token.span.length;
    return lexer->token.kind != IR_TOKEN_END && strlen(spelling) == length &&
           memcmp(lexer->token.start, spelling, length) == 0;
}

bool ir_accept(IrLexer *lexer, const char *spelling) {
    if (!ir_sees(lexer, spelling)) return false;
    ir_advance(lexer);
    return true;
}

void ir_expect(IrLexer *lexer, const char *spelling) {
    if (!ir_accept(lexer, spelling) && !lexer->failed)
        ir_fail_expected(lexer, string_format(lexer->arena, "'%s'", spelling));
}

bool ir_list_continues(IrLexer *lexer, int index, const char *closer) {
    if (ir_accept(lexer, closer)) return false;
    if (index && !ir_accept(lexer, ",") && !lexer->failed)
        ir_fail_expected(lexer, string_format(lexer->arena, "',' or '%s'", closer));
    return !lexer->failed;
}

/* The byte that three octal digits stand for, or 0 if they aren't that. */
static char escaped_byte(const char *digits) {
    if (strspn(digits, "01234567") < 3 || digits[0] > '3') return 0;
    return (char)((digits[0] - '0') << 6 | (digits[1] - '0') << 3 | (digits[2] - '0'));
}

static const char *unquote(IrLexer *lexer, IrToken token) {
    char *string = arena_allocate(lexer->arena, (size_t)token.span.length), *out = string;
    for (const char *next = token.start + 1; *next != '"'; out++) {
        *out = *next++;
        if (*out != '\\') continue;
        *out = escaped_byte(next);
        if (!*out) {
            ir_fail(lexer, token.span, "an escape is three octal digits, from 001 to 377");
            break;
        }
        next += 3;
    }
    return string;
}

const char *ir_read_name(IrLexer *lexer) {
    IrToken token = lexer->token;
    const char *name = "";
    if (token.kind == IR_TOKEN_WORD)
        name = string_copy(lexer->arena, token.start, (size_t)token.span.length);
    else if (token.kind == IR_TOKEN_STRING)
        name = unquote(lexer, token);
    else
        ir_fail_expected(lexer, "a name");
    ir_advance(lexer);
    return name;
}

int64_t ir_read_digits(IrLexer *lexer, bool is_negative) {
    IrToken token = lexer->token;
    if (token.kind != IR_TOKEN_NUMBER ||
        strspn(token.start, "0123456789") != (size_t)token.span.length)
        ir_fail_expected(lexer, "an integer");
    int64_t value = 0;
    for (int i = 0; i < token.span.length && !lexer->failed; i++) {
        int digit = token.start[i] - '0';
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, is_negative ? -digit : digit, &value))
            ir_fail(lexer, token.span, "this integer doesn't fit in 64 bits");
    }
    ir_advance(lexer);
    return lexer->failed ? 0 : value;
}

int64_t ir_read_integer(IrLexer *lexer, int64_t least, int64_t most) {
    Span span = lexer->token.span;
    int64_t value = ir_read_digits(lexer, ir_accept(lexer, "-"));
    if (value >= least && value <= most) return value;
    ir_fail(lexer, span, "expected an integer from %" PRId64 " to %" PRId64, least, most);
    return least;
}

double ir_read_real(IrLexer *lexer) {
    bool is_negative = ir_accept(lexer, "-");
    IrToken token = lexer->token;
    double value = 0;
    if (token.kind == IR_TOKEN_END ||
        !real_parse(lexer->arena, token.start, (size_t)token.span.length, &value))
        ir_fail_expected(lexer, "a number");
    ir_advance(lexer);
    return is_negative ? -value : value;
}
