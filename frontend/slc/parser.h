/* What the parser's files share. Each grammar rule is one function, headed by the rule. */
#ifndef SLUICE_FRONTEND_SLC_PARSER_H
#define SLUICE_FRONTEND_SLC_PARSER_H

#include "frontend/slc/syntax.h"

/* The construct that encloses the statements being read, which decides which statements are
 * allowed. */
typedef enum Enclosure { INSIDE_FILE, INSIDE_MODULE, INSIDE_FUNCTION, INSIDE_RECUR } Enclosure;

typedef struct Parser {
    Arena *arena;
    Bailout *bailout;
    const Token *token; /* the next one */
    Enclosure enclosure;
    int depth;
} Parser;

/* parser.c. A "word" is a contextual keyword: a name that has a meaning only at certain points of
 * the grammar. */
bool parser_at(const Parser *parser, TokenKind kind);
bool parser_at_word(const Parser *parser, const char *word);
bool parser_accept(Parser *parser, TokenKind kind);
bool parser_accept_word(Parser *parser, const char *word);
void parser_expect(Parser *parser, TokenKind kind);
const char *parser_expect_name(Parser *parser);
/* Steps through a list with commas, up to and over its closing bracket. */
bool parser_has_item(Parser *parser, TokenKind closer, int count_so_far);
_Noreturn void parser_expected(Parser *parser, const char *what);
void parser_descend(Parser *parser);
/* The span from `start` through the last token read, clipped to its first line. */
Span parser_span_from(const Parser *parser, Span start);
Expression *parser_node(Parser *parser, ExpressionKind kind, Span span);

/* parse_expression.c */
const Expression *parse_expression(Parser *parser);
const Expression *parse_expressions(Parser *parser);
const Expression *parse_sum(Parser *parser);
const Expression *parse_type(Parser *parser);
const Expression *parse_pattern(Parser *parser);
const Expression *parse_patterns(Parser *parser);

/* parse_string.c */
const Expression *parse_string(Parser *parser);

/* parse_statement.c */
const Expression *parse_lambda(Parser *parser);
const Expression *parse_recur(Parser *parser);
const Expression *parse_while(Parser *parser);

#endif
