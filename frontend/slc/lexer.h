/* Source text to tokens. */
#ifndef SLUICE_FRONTEND_SLC_LEXER_H
#define SLUICE_FRONTEND_SLC_LEXER_H

#include "frontend/bailout.h"
#include "support/vector.h"

#include <stdint.h>

/* The columns: enumerator, spelling, and whether a line that ends with it goes on. A symbol comes
 * before those that it starts with. Words such as `dim` and `over` aren't here: they are names,
 * which the parser knows by their position, so that models may use them too. */
// clang-format off
#define FIXED_TOKENS(X) \
    X(AND, "and", true)          X(OR, "or", true)            X(NOT, "not", false) \
    X(IF, "if", false)           X(ELSE, "else", true)        X(FOR, "for", false) \
    X(IN, "in", true)            X(WHILE, "while", false)     X(FN, "fn", false) \
    X(RETURN, "return", false)   X(RECUR, "recur", false)     X(NEXT, "next", false) \
    X(YIELD, "yield", false)     X(REQUIRE, "require", false) X(TRUE, "true", false) \
    X(FALSE, "false", false)     X(NONE, "none", false) \
    X(ELLIPSIS, "...", false)    X(ARROW, "->", true)         X(POWER, "**", true) \
    X(FLOOR_DIVIDE, "//", true)  X(SHIFT_LEFT, "<<", true)    X(SHIFT_RIGHT, ">>", true) \
    X(EQUAL, "==", true)         X(NOT_EQUAL, "!=", true)     X(LESS_EQUAL, "<=", true) \
    X(GREATER_EQUAL, ">=", true) X(PLUS_ASSIGN, "+=", true)   X(MINUS_ASSIGN, "-=", true) \
    X(STAR_ASSIGN, "*=", true)   X(SLASH_ASSIGN, "/=", true)  X(ASSIGN, "=", true) \
    X(LESS, "<", true)           X(GREATER, ">", true)        X(PLUS, "+", true) \
    X(MINUS, "-", true)          X(STAR, "*", true)           X(SLASH, "/", true) \
    X(PERCENT, "%", true)        X(AT, "@", true)             X(AMPERSAND, "&", true) \
    X(BAR, "|", true)            X(CARET, "^", true)          X(TILDE, "~", false) \
    X(COMMA, ",", true)          X(DOT, ".", false)           X(COLON, ":", false) \
    X(SEMICOLON, ";", false) \
    X(OPEN_PAREN, "(", false)    X(CLOSE_PAREN, ")", false) \
    X(OPEN_BRACKET, "[", false)  X(CLOSE_BRACKET, "]", false) \
    X(OPEN_BRACE, "{", false)    X(CLOSE_BRACE, "}", false)
// clang-format on

typedef enum TokenKind {
    TOKEN_END,
    TOKEN_NEWLINE,
    TOKEN_NAME,
    TOKEN_INTEGER,
    TOKEN_REAL,
    TOKEN_IMAGINARY,
    TOKEN_STRING,
#define X(enumerator, spelling, continues) TOKEN_##enumerator,
    FIXED_TOKENS(X)
#undef X
        TOKEN_KIND_COUNT
} TokenKind;

typedef struct Token {
    TokenKind kind;
    Span span;
    const char *start; /* in the source */
    int64_t integer;
    double real;
} Token;
typedef VECTOR(Token) Tokens;

/* The tokens of start..end, which begins at `position`. The last is TOKEN_END. Brackets balance. */
Tokens slc_lex(Arena *arena, Bailout *bailout, Span position, const char *start, const char *end);

/* The text of a keyword or a symbol, or NULL for the other kinds of token. */
const char *token_spelling(TokenKind kind);
bool token_is_keyword(TokenKind kind);

#endif
