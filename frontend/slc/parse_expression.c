/* The grammar of expressions, patterns and types, from the tightest binding to the loosest. */
#include "frontend/slc/parser.h"

typedef const Expression *Rule(Parser *parser);

static Rule parse_unary, parse_or;

/* Reads the token that starts a node. */
static Expression *take_node(Parser *parser, ExpressionKind kind) {
    const Token *token = parser->token++;
    Expression *node = parser_node(parser, kind, token->span);
    node->op = token->kind;
    node->integer = token->kind == TOKEN_TRUE ? 1 : token->integer;
    node->real = token->real;
    return node;
}

static const Expression *finish(const Parser *parser, Expression *node) {
    node->span = parser_span_from(parser, node->span);
    return node;
}

static void parse_items(Parser *parser, Expression *node, Rule *item, TokenKind closer) {
    while (parser_has_item(parser, closer, node->items.count))
        PUSH(parser->arena, node->items, item(parser));
}

/* Parses items without brackets. A single item stands for itself, and several, separated by commas,
 * are a list. */
static const Expression *parse_bare_list(Parser *parser, Rule *item) {
    Span start = parser->token->span;
    const Expression *first = item(parser);
    if (!parser_at(parser, TOKEN_COMMA) && first->kind != EXPRESSION_SPREAD) return first;
    Expression *list = parser_node(parser, EXPRESSION_LIST, start);
    PUSH(parser->arena, list->items, first);
    while (parser_accept(parser, TOKEN_COMMA))
        PUSH(parser->arena, list->items, item(parser));
    return finish(parser, list);
}

/* Parses items in parentheses. A single item without a comma is not a list. */
static const Expression *parse_parenthesized(Parser *parser, Rule *item) {
    Expression *list = take_node(parser, EXPRESSION_LIST);
    parse_items(parser, list, item, TOKEN_CLOSE_PAREN);
    bool is_single = list->items.count == 1 && parser->token[-2].kind != TOKEN_COMMA &&
                     list->items.items[0]->kind != EXPRESSION_SPREAD;
    return is_single ? list->items.items[0] : finish(parser, list);
}

static const Expression *parse_name(Parser *parser) {
    Expression *node = parser_node(parser, EXPRESSION_NAME, parser->token->span);
    node->text = parser_expect_name(parser);
    return node;
}

static const Expression *parse_spread_or(Parser *parser, Rule *spread, Rule *plain) {
    if (!parser_at(parser, TOKEN_ELLIPSIS)) return plain(parser);
    Expression *node = take_node(parser, EXPRESSION_SPREAD);
    node->left = spread(parser);
    return finish(parser, node);
}

/* subpattern = "..." name | pattern */
static const Expression *parse_subpattern(Parser *parser) {
    return parse_spread_or(parser, parse_name, parse_pattern);
}

/* pattern = name | "(" [subpattern {"," subpattern}] ")" */
const Expression *parse_pattern(Parser *parser) {
    if (!parser_at(parser, TOKEN_OPEN_PAREN)) return parse_name(parser);
    parser_descend(parser);
    const Expression *pattern = parse_parenthesized(parser, parse_subpattern);
    parser->depth--;
    return pattern;
}

/* patterns = subpattern {"," subpattern} */
const Expression *parse_patterns(Parser *parser) {
    return parse_bare_list(parser, parse_subpattern);
}

/* item = ["..."] expression */
static const Expression *parse_item(Parser *parser) {
    return parse_spread_or(parser, parse_expression, parse_expression);
}

/* clause = "for" patterns "in" or | "if" or */
static const Expression *parse_clause(Parser *parser) {
    if (parser_accept(parser, TOKEN_IF)) return parse_or(parser);
    if (!parser_at(parser, TOKEN_FOR)) parser_expected(parser, "`for`, `if` or `]`");
    Expression *clause = take_node(parser, EXPRESSION_FOR_CLAUSE);
    clause->left = parse_patterns(parser);
    parser_expect(parser, TOKEN_IN);
    clause->right = parse_or(parser);
    return clause;
}

/* list = "[" [item {"," item}] "]" | "[" item clause {clause} "]" */
static const Expression *parse_list(Parser *parser) {
    Expression *list = take_node(parser, EXPRESSION_LIST);
    if (parser_accept(parser, TOKEN_CLOSE_BRACKET)) return finish(parser, list);
    const Expression *first = parse_item(parser);
    if (parser_at(parser, TOKEN_FOR)) {
        list->kind = EXPRESSION_COMPREHENSION;
        list->left = first;
        while (!parser_accept(parser, TOKEN_CLOSE_BRACKET))
            PUSH(parser->arena, list->items, parse_clause(parser));
    } else {
        PUSH(parser->arena, list->items, first);
        parse_items(parser, list, parse_item, TOKEN_CLOSE_BRACKET);
    }
    return finish(parser, list);
}

/* primary = literal | name | string | list | "(" [item {"," item}] ")" | lambda | recur | while */
static const Expression *parse_primary(Parser *parser) {
    switch (parser->token->kind) {
    case TOKEN_NONE: return take_node(parser, EXPRESSION_NONE);
    case TOKEN_TRUE:
    case TOKEN_FALSE: return take_node(parser, EXPRESSION_BOOL);
    case TOKEN_INTEGER: return take_node(parser, EXPRESSION_INTEGER);
    case TOKEN_REAL: return take_node(parser, EXPRESSION_REAL);
    case TOKEN_IMAGINARY: return take_node(parser, EXPRESSION_IMAGINARY);
    case TOKEN_NAME: return parse_name(parser);
    case TOKEN_STRING: return parse_string(parser);
    case TOKEN_OPEN_BRACKET: return parse_list(parser);
    case TOKEN_OPEN_PAREN: return parse_parenthesized(parser, parse_item);
    case TOKEN_FN: return parse_lambda(parser);
    case TOKEN_RECUR: return parse_recur(parser);
    case TOKEN_WHILE: return parse_while(parser);
    default: parser_expected(parser, "an expression");
    }
}

/* argument = name "=" expression | item */
static const Expression *parse_argument(Parser *parser) {
    if (!parser_at(parser, TOKEN_NAME) || parser->token[1].kind != TOKEN_ASSIGN)
        return parse_item(parser);
    Expression *keyword = parser_node(parser, EXPRESSION_KEYWORD, parser->token->span);
    keyword->text = parser_expect_name(parser);
    parser_expect(parser, TOKEN_ASSIGN);
    keyword->left = parse_expression(parser);
    return keyword;
}

static const Expression *parse_optional_bound(Parser *parser) {
    bool is_absent = parser_at(parser, TOKEN_COLON) || parser_at(parser, TOKEN_COMMA) ||
                     parser_at(parser, TOKEN_CLOSE_BRACKET);
    return is_absent ? NULL : parse_expression(parser);
}

/* extent = "..." [expression] | expression */
static const Expression *parse_extent(Parser *parser) {
    return parse_spread_or(parser, parse_optional_bound, parse_expression);
}

/* subscript = extent | [expression] ":" [expression] [":" [expression]] */
static const Expression *parse_subscript(Parser *parser) {
    if (parser_at(parser, TOKEN_ELLIPSIS)) return parse_extent(parser);
    Span start = parser->token->span;
    const Expression *first = parser_at(parser, TOKEN_COLON) ? NULL : parse_expression(parser);
    if (!parser_accept(parser, TOKEN_COLON)) return first;
    Expression *slice = parser_node(parser, EXPRESSION_SLICE, start);
    slice->left = first;
    slice->right = parse_optional_bound(parser);
    if (parser_accept(parser, TOKEN_COLON)) slice->third = parse_optional_bound(parser);
    return finish(parser, slice);
}

/* type = name ["[" [extent {"," extent}] "]"] */
const Expression *parse_type(Parser *parser) {
    Expression *type = parser_node(parser, EXPRESSION_INDEX, parser->token->span);
    if (!parser_at(parser, TOKEN_NAME)) parser_expected(parser, "a type, such as `f32[B, T]`");
    type->left = parse_name(parser);
    if (parser_accept(parser, TOKEN_OPEN_BRACKET))
        parse_items(parser, type, parse_extent, TOKEN_CLOSE_BRACKET);
    return finish(parser, type);
}

/* postfix = primary {"(" arguments ")" | "[" subscripts "]" | "." name} */
static const Expression *parse_postfix(Parser *parser) {
    Span start = parser->token->span;
    for (const Expression *operand = parse_primary(parser);;) {
        Expression *node;
        if (parser_accept(parser, TOKEN_OPEN_PAREN)) {
            node = parser_node(parser, EXPRESSION_CALL, start);
            parse_items(parser, node, parse_argument, TOKEN_CLOSE_PAREN);
        } else if (parser_accept(parser, TOKEN_OPEN_BRACKET)) {
            node = parser_node(parser, EXPRESSION_INDEX, start);
            parse_items(parser, node, parse_subscript, TOKEN_CLOSE_BRACKET);
        } else if (parser_accept(parser, TOKEN_DOT)) {
            node = parser_node(parser, EXPRESSION_FIELD, parser->token->span);
            node->text = parser_expect_name(parser);
        } else {
            return operand;
        }
        node->left = operand;
        operand = finish(parser, node);
    }
}

static const Expression *parse_nested(Parser *parser, Rule *rule) {
    parser_descend(parser);
    const Expression *nested = rule(parser);
    parser->depth--;
    return nested;
}

/* Reads an operator and what follows it. */
static const Expression *parse_infix(Parser *parser, const Expression *left, Rule *right) {
    Expression *node = take_node(parser, EXPRESSION_BINARY);
    node->left = left;
    node->right = parse_nested(parser, right);
    return node;
}

static const Expression *parse_prefix(Parser *parser, Rule *operand) {
    Expression *node = take_node(parser, EXPRESSION_UNARY);
    node->left = parse_nested(parser, operand);
    return finish(parser, node);
}

/* `operators` ends with TOKEN_END. */
static bool at_any(const Parser *parser, const TokenKind *operators) {
    for (; *operators != TOKEN_END; operators++)
        if (parser_at(parser, *operators)) return true;
    return false;
}

static const Expression *parse_chain(Parser *parser, Rule *operand, const TokenKind *operators) {
    const Expression *left = operand(parser);
    while (at_any(parser, operators))
        left = parse_infix(parser, left, operand);
    return left;
}

#define OPERATORS(...) ((const TokenKind[]){__VA_ARGS__, TOKEN_END})

/* power = postfix ["**" unary] */
static const Expression *parse_power(Parser *parser) {
    const Expression *base = parse_postfix(parser);
    return parser_at(parser, TOKEN_POWER) ? parse_infix(parser, base, parse_unary) : base;
}

/* unary = ("-" | "~") unary | power */
static const Expression *parse_unary(Parser *parser) {
    bool has_prefix = at_any(parser, OPERATORS(TOKEN_MINUS, TOKEN_TILDE));
    return has_prefix ? parse_prefix(parser, parse_unary) : parse_power(parser);
}

/* product = unary {("*" | "/" | "//" | "%" | "@") unary} */
static const Expression *parse_product(Parser *parser) {
    return parse_chain(
        parser, parse_unary,
        OPERATORS(TOKEN_STAR, TOKEN_SLASH, TOKEN_FLOOR_DIVIDE, TOKEN_PERCENT, TOKEN_AT));
}

/* sum = product {("+" | "-") product} */
const Expression *parse_sum(Parser *parser) {
    return parse_chain(parser, parse_product, OPERATORS(TOKEN_PLUS, TOKEN_MINUS));
}

/* shift = sum {("<<" | ">>") sum} */
static const Expression *parse_shift(Parser *parser) {
    return parse_chain(parser, parse_sum, OPERATORS(TOKEN_SHIFT_LEFT, TOKEN_SHIFT_RIGHT));
}

/* bit_and = shift {"&" shift} */
static const Expression *parse_bit_and(Parser *parser) {
    return parse_chain(parser, parse_shift, OPERATORS(TOKEN_AMPERSAND));
}

/* bit_xor = bit_and {"^" bit_and} */
static const Expression *parse_bit_xor(Parser *parser) {
    return parse_chain(parser, parse_bit_and, OPERATORS(TOKEN_CARET));
}

/* bit_or = bit_xor {"|" bit_xor} */
static const Expression *parse_bit_or(Parser *parser) {
    return parse_chain(parser, parse_bit_xor, OPERATORS(TOKEN_BAR));
}

/* comparison = bit_or {("==" | "!=" | "<" | "<=" | ">" | ">=") bit_or}
 * A chain `a < b < c` is read as `a < b and b < c`. */
static const Expression *parse_comparison(Parser *parser) {
    const TokenKind *comparators = OPERATORS(TOKEN_EQUAL, TOKEN_NOT_EQUAL, TOKEN_LESS,
                                             TOKEN_LESS_EQUAL, TOKEN_GREATER, TOKEN_GREATER_EQUAL);
    const Expression *first = parse_bit_or(parser);
    if (!at_any(parser, comparators)) return first;
    const Expression *link = parse_infix(parser, first, parse_bit_or), *chain = link;
    while (at_any(parser, comparators)) {
        link = parse_infix(parser, link->right, parse_bit_or);
        Expression *both = parser_node(parser, EXPRESSION_BINARY, link->span);
        both->op = TOKEN_AND;
        both->left = chain;
        both->right = link;
        chain = both;
    }
    return chain;
}

/* not = "not" not | comparison */
static const Expression *parse_not(Parser *parser) {
    return parser_at(parser, TOKEN_NOT) ? parse_prefix(parser, parse_not)
                                        : parse_comparison(parser);
}

/* and = not {"and" not} */
static const Expression *parse_and(Parser *parser) {
    return parse_chain(parser, parse_not, OPERATORS(TOKEN_AND));
}

/* or = and {"or" and} */
static const Expression *parse_or(Parser *parser) {
    return parse_chain(parser, parse_and, OPERATORS(TOKEN_OR));
}

/* spelled = or ["as" or] */
static const Expression *parse_spelled(Parser *parser) {
    const Expression *value = parse_or(parser);
    if (!parser_at_word(parser, "as")) return value;
    Expression *node = take_node(parser, EXPRESSION_SPELLING);
    node->left = value;
    node->right = parse_or(parser);
    return finish(parser, node);
}

/* conditional = spelled ["if" or "else" expression] */
static const Expression *parse_conditional(Parser *parser) {
    const Expression *value = parse_spelled(parser);
    if (!parser_at(parser, TOKEN_IF)) return value;
    Expression *node = take_node(parser, EXPRESSION_CONDITIONAL);
    node->left = value;
    node->third = parse_or(parser);
    parser_expect(parser, TOKEN_ELSE);
    node->right = parse_expression(parser);
    return node;
}

/* expression = conditional */
const Expression *parse_expression(Parser *parser) {
    return parse_nested(parser, parse_conditional);
}

/* expressions = item {"," item} */
const Expression *parse_expressions(Parser *parser) {
    return parse_bare_list(parser, parse_item);
}
