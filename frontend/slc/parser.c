/* The parser's helpers for looking at tokens and consuming them. */
#include "frontend/slc/parser.h"

#include <string.h>

enum { NESTING_LIMIT = 200 };

bool parser_at(const Parser *parser, TokenKind kind) {
    return parser->token->kind == kind;
}

bool parser_at_word(const Parser *parser, const char *word) {
    size_t length = strlen(word);
    return parser_at(parser, TOKEN_NAME) && (size_t)parser->token->span.length == length &&
           !memcmp(parser->token->start, word, length);
}

bool parser_accept(Parser *parser, TokenKind kind) {
    if (!parser_at(parser, kind)) return false;
    parser->token++;
    return true;
}

bool parser_accept_word(Parser *parser, const char *word) {
    return parser_at_word(parser, word) && parser_accept(parser, TOKEN_NAME);
}

static const char *describe_token(Arena *arena, const Token *token) {
    if (token->kind == TOKEN_END) return "the end of the text";
    if (token->kind == TOKEN_NEWLINE) return "the end of the line";
    return string_format(arena, "%s`%.*s`", token_is_keyword(token->kind) ? "the keyword " : "",
                         token->span.length, token->start);
}

void parser_expected(Parser *parser, const char *what) {
    bail_out(parser->bailout, parser->token->span, "expected %s, but found %s", what,
             describe_token(parser->arena, parser->token));
}

void parser_expect(Parser *parser, TokenKind kind) {
    if (!parser_accept(parser, kind))
        parser_expected(parser, string_format(parser->arena, "`%s`", token_spelling(kind)));
}

const char *parser_expect_name(Parser *parser) {
    const Token *token = parser->token;
    if (!parser_accept(parser, TOKEN_NAME)) parser_expected(parser, "a name");
    return string_copy(parser->arena, token->start, (size_t)token->span.length);
}

bool parser_has_item(Parser *parser, TokenKind closer, int count_so_far) {
    if (count_so_far && !parser_at(parser, closer) && !parser_accept(parser, TOKEN_COMMA))
        parser_expected(parser,
                        string_format(parser->arena, "`,` or `%s`", token_spelling(closer)));
    return !parser_accept(parser, closer);
}

void parser_descend(Parser *parser) {
    if (++parser->depth > NESTING_LIMIT)
        bail_out(parser->bailout, parser->token->span, "this is nested more than %d deep",
                 NESTING_LIMIT);
}

Span parser_span_from(const Parser *parser, Span start) {
    Span last = parser->token[-1].span;
    if (last.line == start.line) start.length = last.column + last.length - start.column;
    return start;
}

Expression *parser_node(Parser *parser, ExpressionKind kind, Span span) {
    Expression *node = NEW(parser->arena, Expression);
    node->kind = kind;
    node->span = span;
    return node;
}
