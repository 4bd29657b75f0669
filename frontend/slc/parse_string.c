/* String literals: their escapes, and the expressions between braces. */
#include "frontend/slc/parser.h"

#include <string.h>

static Span span_within(const Token *token, const char *start, int length) {
    Span span = token->span;
    span.column += (int)(start - token->start);
    span.length = length;
    return span;
}

/* text = {character | "\\" ("\\" | '"' | "{" | "}")} */
static const Expression *parse_text(Parser *parser, const char **cursor, const char *end) {
    Text text = {.arena = parser->arena};
    const char *next = *cursor;
    for (; next < end && *next != '{'; next++) {
        if (*next == '\\') {
            if (!strchr("\\\"{}", next[1]))
                bail_out(parser->bailout, span_within(parser->token, next, 2),
                         "only \\, \", { and } may follow a backslash");
            next++;
        }
        text_append_bytes(&text, next, 1);
    }
    *cursor = next;
    Expression *node = parser_node(parser, EXPRESSION_TEXT, parser->token->span);
    node->text = text_string(&text);
    return node;
}

/* interpolation = "{" expression "}" */
static const Expression *parse_interpolation(Parser *parser, const char **cursor, const char *end) {
    const char *open = *cursor, *close = memchr(open, '}', (size_t)(end - open));
    Span span = span_within(parser->token, open, 1);
    if (!close) bail_out(parser->bailout, span, "this `{` is never closed; `\\{` is a plain brace");
    *cursor = close + 1;

    Parser inner = *parser;
    inner.token = slc_lex(parser->arena, parser->bailout, span, open, close + 1).items;
    parser_expect(&inner, TOKEN_OPEN_BRACE);
    const Expression *value = parse_expression(&inner);
    parser_expect(&inner, TOKEN_CLOSE_BRACE);
    return value;
}

/* string = '"' text {interpolation text} '"' */
const Expression *parse_string(Parser *parser) {
    const Token *token = parser->token;
    const char *next = token->start + 1, *end = token->start + token->span.length - 1;
    Expression *string = parser_node(parser, EXPRESSION_STRING, token->span);
    PUSH(parser->arena, string->items, parse_text(parser, &next, end));
    while (next < end) {
        PUSH(parser->arena, string->items, parse_interpolation(parser, &next, end));
        PUSH(parser->arena, string->items, parse_text(parser, &next, end));
    }
    parser->token++;
    return string;
}
