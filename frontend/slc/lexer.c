/* The lexer. It also decides which line breaks end a statement. */
#include "frontend/slc/lexer.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *spelling;
    bool continues_line;
} fixed_tokens[TOKEN_KIND_COUNT] = {
#define X(enumerator, spelling, continues) [TOKEN_##enumerator] = {spelling, continues},
    FIXED_TOKENS(X)
#undef X
};

typedef struct Lexer {
    Arena *arena;
    Bailout *bailout;
    const char *next, *end;
    Span position; /* of `next` */
    Tokens tokens, open_brackets;
} Lexer;

static bool starts_name(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static bool continues_name(char c) {
    return starts_name(c) || is_digit(c);
}

const char *token_spelling(TokenKind kind) {
    return fixed_tokens[kind].spelling;
}

bool token_is_keyword(TokenKind kind) {
    return token_spelling(kind) && starts_name(token_spelling(kind)[0]);
}

static char peek(const Lexer *lexer, int offset) {
    if (offset >= lexer->end - lexer->next) return '\0';
    return lexer->next[offset];
}

static Span span_ahead(const Lexer *lexer, int length) {
    Span span = lexer->position;
    span.length = length;
    return span;
}

static void skip(Lexer *lexer, int length) {
    lexer->next += length;
    lexer->position.column += length;
}

static Token *emit(Lexer *lexer, TokenKind kind, int length) {
    Token token = {.kind = kind, .span = span_ahead(lexer, length), .start = lexer->next};
    PUSH(lexer->arena, lexer->tokens, token);
    skip(lexer, length);
    return &LAST(lexer->tokens);
}

static bool line_break_ends_statement(const Lexer *lexer) {
    if (!lexer->tokens.count) return false;
    if (lexer->open_brackets.count && LAST(lexer->open_brackets).kind != TOKEN_OPEN_BRACE)
        return false;
    TokenKind last = LAST(lexer->tokens).kind;
    return last != TOKEN_NEWLINE && !fixed_tokens[last].continues_line;
}

static void lex_line_break(Lexer *lexer) {
    if (line_break_ends_statement(lexer)) emit(lexer, TOKEN_NEWLINE, 0);
    lexer->next++;
    lexer->position.line++;
    lexer->position.line_start = (int)(lexer->next - lexer->position.source->text);
    lexer->position.column = 1;
}

/* Skips a comment without advancing the position, so that an error about the end of the line points
 * before the comment. */
static void lex_comment(Lexer *lexer) {
    while (lexer->next < lexer->end && *lexer->next != '\n')
        lexer->next++;
}

static void lex_word(Lexer *lexer) {
    int length = 1;
    while (continues_name(peek(lexer, length)))
        length++;
    TokenKind kind = TOKEN_NAME;
    for (TokenKind keyword = TOKEN_AND; token_is_keyword(keyword); keyword++) {
        const char *spelling = token_spelling(keyword);
        if (*spelling == *lexer->next && (int)strlen(spelling) == length &&
            !memcmp(spelling, lexer->next, (size_t)length))
            kind = keyword;
    }
    emit(lexer, kind, length);
}

/* Takes everything that could be meant as part of the number, so that `2x` is one bad token. */
static int number_length(const Lexer *lexer, bool is_hexadecimal) {
    for (int length = 1;; length++) {
        char c = peek(lexer, length), before = peek(lexer, length - 1);
        bool is_exponent_sign =
            (c == '+' || c == '-') && (before == 'e' || before == 'E') && !is_hexadecimal;
        if (!continues_name(c) && c != '.' && !is_exponent_sign) return length;
    }
}

static void lex_number(Lexer *lexer) {
    bool is_hexadecimal = peek(lexer, 0) == '0' && peek(lexer, 1) == 'x';
    int length = number_length(lexer, is_hexadecimal);
    char *digits = arena_allocate(lexer->arena, (size_t)length + 1), *rest;
    for (int i = 0, count = 0; i < length; i++)
        if (lexer->next[i] != '_') digits[count++] = lexer->next[i];

    bool is_imaginary = !is_hexadecimal && string_ends_with(digits, "j");
    bool is_real = is_imaginary || (!is_hexadecimal && strpbrk(digits, ".eE"));
    Token *token = emit(lexer,
                        is_imaginary ? TOKEN_IMAGINARY
                        : is_real    ? TOKEN_REAL
                                     : TOKEN_INTEGER,
                        length);
    errno = 0;
    if (is_real)
        token->real = strtod(digits, &rest);
    else
        token->integer = strtoll(digits, &rest, is_hexadecimal ? 16 : 10);
    if (rest[is_imaginary])
        bail_out(lexer->bailout, token->span, "`%.*s` is not a number", length, token->start);
    if (is_real ? isinf(token->real) : errno == ERANGE)
        bail_out(lexer->bailout, token->span, "this number is too large");
}

/* Only finds the end. The parser reads the escapes and the interpolated expressions. */
static void lex_string(Lexer *lexer) {
    int length = 1;
    for (bool is_escaped = false; is_escaped || peek(lexer, length) != '"'; length++) {
        char c = peek(lexer, length);
        if (c == '\0' || c == '\n')
            bail_out(lexer->bailout, span_ahead(lexer, length), "this string is never closed");
        is_escaped = !is_escaped && c == '\\';
    }
    emit(lexer, TOKEN_STRING, length + 1);
}

static void balance_bracket(Lexer *lexer, Token token) {
    Tokens *open = &lexer->open_brackets;
    if (token.kind < TOKEN_OPEN_PAREN) return;
    if (strchr("([{", *token.start)) {
        PUSH(lexer->arena, *open, token);
        return;
    }
    if (!open->count)
        bail_out(lexer->bailout, token.span, "this `%c` closes nothing", *token.start);
    Token opener = LAST(*open);
    if (token.kind != opener.kind + 1)
        bail_out(lexer->bailout, opener.span, "this `%c` is still open at the `%c` on line %d",
                 *opener.start, *token.start, token.span.line);
    open->count--;
}

static void lex_symbol(Lexer *lexer) {
    for (TokenKind kind = TOKEN_ELLIPSIS; kind < TOKEN_KIND_COUNT; kind++) {
        if (*token_spelling(kind) != *lexer->next) continue;
        int length = (int)strlen(token_spelling(kind));
        if (length <= lexer->end - lexer->next &&
            !memcmp(token_spelling(kind), lexer->next, (size_t)length)) {
            balance_bracket(lexer, *emit(lexer, kind, length));
            return;
        }
    }
    unsigned char byte = (unsigned char)*lexer->next;
    Span span = span_ahead(lexer, 1);
    if (byte > 127) bail_out(lexer->bailout, span, "only comments and strings may go beyond ASCII");
    if (byte == '\'') bail_out(lexer->bailout, span, "strings are written in double quotes");
    if (byte < ' ' || byte == 127) bail_out(lexer->bailout, span, "unexpected byte 0x%02x", byte);
    bail_out(lexer->bailout, span, "unexpected character `%c`", byte);
}

static void lex_one(Lexer *lexer) {
    char c = *lexer->next;
    if (c == ' ' || c == '\t')
        skip(lexer, 1);
    else if (c == '\r')
        lexer->next++;
    else if (c == '\n')
        lex_line_break(lexer);
    else if (c == '#')
        lex_comment(lexer);
    else if (c == '"')
        lex_string(lexer);
    else if (starts_name(c))
        lex_word(lexer);
    else if (is_digit(c) || (c == '.' && is_digit(peek(lexer, 1))))
        lex_number(lexer);
    else
        lex_symbol(lexer);
}

Tokens slc_lex(Arena *arena, Bailout *bailout, Span position, const char *start, const char *end) {
    Lexer lexer = {
        .arena = arena, .bailout = bailout, .next = start, .end = end, .position = position};
    while (lexer.next < end)
        lex_one(&lexer);
    if (lexer.open_brackets.count) {
        Token opener = LAST(lexer.open_brackets);
        bail_out(bailout, opener.span, "this `%c` is never closed", *opener.start);
    }
    emit(&lexer, TOKEN_END, 0);
    return lexer.tokens;
}
