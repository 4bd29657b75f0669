/* The tokens of IR text, and the small phrases that need no context.
 *
 * The first error ends the input: from then on every token is the end, so loops stop by
 * themselves, and a parser only checks `failed` before it relies on what it has read. */
#ifndef SLUICE_IR_TENSOR_LEXER_H
#define SLUICE_IR_TENSOR_LEXER_H

#include "support/diagnostic.h"

#include <stdint.h>

typedef enum IrTokenKind {
    IR_TOKEN_END,
    IR_TOKEN_WORD,
    IR_TOKEN_NUMBER, /* without a sign */
    IR_TOKEN_STRING,
    IR_TOKEN_SYMBOL
} IrTokenKind;

typedef struct IrToken {
    IrTokenKind kind;
    const char *start;
    Span span;
} IrToken;

typedef struct IrLexer {
    Arena *arena; /* holds the names that are read */
    const Source *source;
    Error *error;
    bool failed;
    IrToken token; /* the next one, not yet taken */
    const char *next, *line_start;
    int line;
} IrLexer;

IrLexer ir_lexer_start(Arena *arena, const Source *source, Error *error);
void ir_advance(IrLexer *lexer);
void ir_fail(IrLexer *lexer, Span span, const char *format, ...) PRINTF_LIKE(3);
/* Reports that the next token is not `wanted`. */
void ir_fail_expected(IrLexer *lexer, const char *wanted);

/* `spelling` is a word or a symbol. */
bool ir_sees(const IrLexer *lexer, const char *spelling);
bool ir_accept(IrLexer *lexer, const char *spelling);
void ir_expect(IrLexer *lexer, const char *spelling);
/* Whether item `index` of a list with commas follows. If not, takes the `closer`. */
bool ir_list_continues(IrLexer *lexer, int index, const char *closer);

/* Reads a name, which is a word or a string. */
const char *ir_read_name(IrLexer *lexer);
/* Reads the digits of a number whose sign was already taken. */
int64_t ir_read_digits(IrLexer *lexer, bool is_negative);
int64_t ir_read_integer(IrLexer *lexer, int64_t least, int64_t most);
double ir_read_real(IrLexer *lexer);

#endif
