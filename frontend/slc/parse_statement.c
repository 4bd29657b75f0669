/* The grammar of files, declarations and statements, and of the expressions that hold a block. */
#include "frontend/slc/parser.h"

#include "support/path.h"

#include <ctype.h>
#include <string.h>

static Statements parse_block(Parser *parser, Enclosure enclosure);

static Statement *new_statement(Parser *parser, StatementKind kind) {
    Statement *statement = NEW(parser->arena, Statement);
    statement->kind = kind;
    statement->span = parser->token->span;
    return statement;
}

/* Reads the keyword that starts a statement. */
static Statement *take_statement(Parser *parser, StatementKind kind) {
    Statement *statement = new_statement(parser, kind);
    parser->token++;
    return statement;
}

/* The header of a definition or a recur may break its line before any clause. */
static bool accept_clause(Parser *parser, const char *word) {
    parser_accept(parser, TOKEN_NEWLINE);
    return parser_accept_word(parser, word);
}

static const char *parse_plain_string(Parser *parser, const char *what) {
    if (!parser_at(parser, TOKEN_STRING)) parser_expected(parser, "a string");
    const Expression *string = parse_string(parser);
    if (string->items.count != 1 || string->items.items[0]->kind != EXPRESSION_TEXT)
        bail_out(parser->bailout, string->span, "%s is plain text, without braces", what);
    return string->items.items[0]->text;
}

/* formal = "..." name | name ["as" string] [":" type] ["=" expression] */
static Formal parse_formal(Parser *parser) {
    Formal formal = {.is_variadic = parser_accept(parser, TOKEN_ELLIPSIS)};
    formal.span = parser->token->span;
    formal.name = parser_expect_name(parser);
    if (formal.is_variadic) return formal;
    if (parser_accept_word(parser, "as")) {
        formal.outer_name = parse_plain_string(parser, "this name");
        if (!*formal.outer_name) bail_out(parser->bailout, formal.span, "this name is empty");
    }
    if (parser_accept(parser, TOKEN_COLON)) formal.type = parse_type(parser);
    formal.is_optional = parser_accept(parser, TOKEN_ASSIGN);
    if (formal.is_optional) formal.fallback = parse_expression(parser);
    return formal;
}

/* One part of a buffer's path. It may be a string, for a part that isn't a name, such as a position
 * in a list. */
static const char *parse_path_part(Parser *parser) {
    return parser_at(parser, TOKEN_STRING) ? parse_plain_string(parser, "a buffer's name")
                                           : parser_expect_name(parser);
}

/* successor = "next" "." part {"." part} [":" type] */
static Formal parse_successor(Parser *parser) {
    Formal formal = {.name = "next", .span = parser->token++->span};
    do {
        parser_expect(parser, TOKEN_DOT);
        formal.name = string_format(parser->arena, "%s.%s", formal.name, parse_path_part(parser));
    } while (parser_at(parser, TOKEN_DOT));
    formal.span = parser_span_from(parser, formal.span);
    if (parser_accept(parser, TOKEN_COLON)) formal.type = parse_type(parser);
    return formal;
}

/* formals = "(" [formal {"," formal}] ")", and a result may be a successor */
static Formals parse_formals(Parser *parser, bool are_results) {
    Formals formals = {0};
    parser_expect(parser, TOKEN_OPEN_PAREN);
    while (parser_has_item(parser, TOKEN_CLOSE_PAREN, formals.count)) {
        Formal formal = are_results && parser_at(parser, TOKEN_NEXT) ? parse_successor(parser)
                                                                     : parse_formal(parser);
        EACH (i, formals) {
            if (string_equal(formals.items[i].name, formal.name) && !string_equal(formal.name, "_"))
                bail_out(parser->bailout, formal.span, "`%s` is listed twice", formal.name);
            if (formals.items[i].is_variadic && formal.is_variadic)
                bail_out(parser->bailout, formal.span, "only one argument can take the rest");
        }
        PUSH(parser->arena, formals, formal);
    }
    return formals;
}

/* result_type = type | "(" type {"," type} ")" */
static const Expression *parse_result_type(Parser *parser) {
    Span start = parser->token->span;
    if (!parser_accept(parser, TOKEN_OPEN_PAREN)) return parse_type(parser);
    Expression *list = parser_node(parser, EXPRESSION_LIST, start);
    while (parser_has_item(parser, TOKEN_CLOSE_PAREN, list->items.count))
        PUSH(parser->arena, list->items, parse_type(parser));
    return list->items.count == 1 ? list->items.items[0] : list;
}

/* function_rest = formals ["->" result_type] ("=" expression | block) */
static void parse_function_rest(Parser *parser, Definition *function) {
    function->arguments = parse_formals(parser, false);
    parser_accept(parser, TOKEN_NEWLINE);
    if (parser_accept(parser, TOKEN_ARROW)) function->result_type = parse_result_type(parser);
    if (!parser_accept(parser, TOKEN_ASSIGN)) {
        function->body = parse_block(parser, INSIDE_FUNCTION);
        return;
    }
    Statement *result = new_statement(parser, STATEMENT_RETURN);
    result->value = parse_expression(parser);
    PUSH(parser->arena, function->body, result);
}

/* lambda = "fn" function_rest */
const Expression *parse_lambda(Parser *parser) {
    Expression *node = parser_node(parser, EXPRESSION_FUNCTION, parser->token++->span);
    Definition *function = NEW(parser->arena, Definition);
    *function = (Definition){.kind = DEFINITION_FUNCTION, .name = "fn", .span = node->span};
    parse_function_rest(parser, function);
    node->definition = function;
    return node;
}

/* entry_rest = formals "->" formals block */
static void parse_entry_rest(Parser *parser, Definition *entry) {
    entry->arguments = parse_formals(parser, false);
    parser_accept(parser, TOKEN_NEWLINE);
    if (!parser_accept(parser, TOKEN_ARROW) || !parser_at(parser, TOKEN_OPEN_PAREN))
        parser_expected(parser, "the entry's named results, as in `-> (y: f32[B, T])`");
    entry->results = parse_formals(parser, true);
    entry->body = parse_block(parser, INSIDE_FUNCTION);
}

/* definition = "fn" name function_rest | "module" name formals block | "entry" name entry_rest */
static const Statement *parse_definition(Parser *parser, DefinitionKind kind) {
    Statement *statement = take_statement(parser, STATEMENT_DEFINITION);
    Definition *definition = NEW(parser->arena, Definition);
    definition->kind = kind;
    definition->span = statement->span = parser->token->span;
    definition->name = parser_expect_name(parser);
    switch (kind) {
    case DEFINITION_FUNCTION: parse_function_rest(parser, definition); break;
    case DEFINITION_ENTRY: parse_entry_rest(parser, definition); break;
    case DEFINITION_MODULE:
        definition->arguments = parse_formals(parser, false);
        definition->body = parse_block(parser, INSIDE_MODULE);
        break;
    }
    statement->definition = definition;
    return statement;
}

/* sequence = pattern "in" expression ["along" expression] */
static const Expression *parse_sequence(Parser *parser) {
    Expression *sequence = parser_node(parser, EXPRESSION_SEQUENCE, parser->token->span);
    sequence->left = parse_pattern(parser);
    parser_expect(parser, TOKEN_IN);
    sequence->right = parse_expression(parser);
    if (parser_accept_word(parser, "along")) sequence->third = parse_expression(parser);
    sequence->span = parser_span_from(parser, sequence->span);
    return sequence;
}

/* carry = pattern "=" expression */
static const Expression *parse_carry(Parser *parser) {
    Expression *carry = parser_node(parser, EXPRESSION_CARRY, parser->token->span);
    carry->left = parse_pattern(parser);
    parser_expect(parser, TOKEN_ASSIGN);
    carry->right = parse_expression(parser);
    carry->span = parser_span_from(parser, carry->span);
    return carry;
}

static void parse_carries(Parser *parser, Recur *recur) {
    do {
        PUSH(parser->arena, recur->carries, parse_carry(parser));
    } while (parser_accept(parser, TOKEN_COMMA));
}

/* direction = "reverse" ["if" expression] */
static const Expression *parse_direction(Parser *parser) {
    if (parser_accept(parser, TOKEN_IF)) return parse_expression(parser);
    Expression *always = parser_node(parser, EXPRESSION_BOOL, parser->token[-1].span);
    always->integer = 1;
    return always;
}

/* recur = "recur" [sequence {"," sequence}] ["over" expression] [direction]
 *         ["from" carry {"," carry}] ["with" "final"] block */
const Expression *parse_recur(Parser *parser) {
    Expression *node = parser_node(parser, EXPRESSION_RECUR, parser->token++->span);
    Recur *recur = NEW(parser->arena, Recur);
    if (!parser_at_word(parser, "over") || parser->token[1].kind == TOKEN_IN) {
        do {
            PUSH(parser->arena, recur->sequences, parse_sequence(parser));
        } while (parser_accept(parser, TOKEN_COMMA));
    }
    if (accept_clause(parser, "over")) recur->length = parse_expression(parser);
    if (accept_clause(parser, "reverse")) recur->reverse = parse_direction(parser);
    if (accept_clause(parser, "from")) parse_carries(parser, recur);
    recur->with_final = accept_clause(parser, "with");
    if (recur->with_final && !parser_accept_word(parser, "final"))
        parser_expected(parser, "`final`");
    recur->body = parse_block(parser, INSIDE_RECUR);
    node->recur = recur;
    return node;
}

/* while = "while" expression "over" expression "from" carry {"," carry} block */
const Expression *parse_while(Parser *parser) {
    Expression *node = parser_node(parser, EXPRESSION_RECUR, parser->token++->span);
    Recur *recur = NEW(parser->arena, Recur);
    recur->condition = parse_expression(parser);
    if (!accept_clause(parser, "over"))
        parser_expected(parser, "`over` and the most steps to take");
    recur->length = parse_expression(parser);
    if (!accept_clause(parser, "from")) parser_expected(parser, "`from` and the carries");
    parse_carries(parser, recur);
    recur->body = parse_block(parser, INSIDE_RECUR);
    node->recur = recur;
    return node;
}

static bool is_name(const char *text) {
    if (!*text || isdigit((unsigned char)*text)) return false;
    while ((unsigned char)*text < 128 && (isalnum((unsigned char)*text) || *text == '_'))
        text++;
    return !*text;
}

/* path = name {"." name} | string */
static void parse_path(Parser *parser, Import *import) {
    if (parser_at(parser, TOKEN_STRING)) {
        const Expression *string = parse_string(parser);
        if (string->items.count != 1)
            bail_out(parser->bailout, string->span, "a file's path can't be computed");
        import->path = string->items.items[0]->text;
        const char *name = path_name(import->path), *dot = strrchr(name, '.');
        import->stem = dot ? string_copy(parser->arena, name, (size_t)(dot - name)) : name;
        if (is_name(import->stem)) import->local_name = import->stem;
        return;
    }
    Text path = {.arena = parser->arena};
    do {
        import->local_name = import->stem = parser_expect_name(parser);
        text_format(&path, "%s%s", import->local_name, parser_at(parser, TOKEN_DOT) ? "/" : ".slc");
    } while (parser_accept(parser, TOKEN_DOT));
    import->path = text_string(&path);
}

/* imported = name ["as" name] */
static ImportedName parse_imported(Parser *parser) {
    ImportedName imported = {.span = parser->token->span};
    imported.local_name = imported.name = parser_expect_name(parser);
    if (parser_accept_word(parser, "as")) imported.local_name = parser_expect_name(parser);
    return imported;
}

/* setting = name "=" expression */
static const Expression *parse_setting(Parser *parser) {
    Expression *setting = parser_node(parser, EXPRESSION_KEYWORD, parser->token->span);
    setting->text = parser_expect_name(parser);
    parser_expect(parser, TOKEN_ASSIGN);
    setting->left = parse_expression(parser);
    return setting;
}

/* use = "use" path ["as" name | "(" imported {"," imported} ")"] ["with" setting {"," setting}] */
static const Statement *parse_use(Parser *parser) {
    Statement *statement = take_statement(parser, STATEMENT_USE);
    Import *import = NEW(parser->arena, Import);
    parse_path(parser, import);
    statement->span = parser_span_from(parser, statement->span);
    if (parser_accept(parser, TOKEN_OPEN_PAREN)) {
        import->local_name = NULL;
        while (parser_has_item(parser, TOKEN_CLOSE_PAREN, import->names.count))
            PUSH(parser->arena, import->names, parse_imported(parser));
    } else if (parser_accept_word(parser, "as")) {
        import->local_name = parser_expect_name(parser);
    } else if (!import->local_name) {
        parser_expected(parser, "`as` or a list of names");
    }
    if (parser_accept_word(parser, "with")) {
        do {
            PUSH(parser->arena, import->settings, parse_setting(parser));
        } while (parser_accept(parser, TOKEN_COMMA));
    }
    statement->import = import;
    return statement;
}

/* const = "const" name "=" expression */
static const Statement *parse_const(Parser *parser) {
    parser->token++;
    Statement *statement = new_statement(parser, STATEMENT_CONST);
    statement->name = parser_expect_name(parser);
    parser_expect(parser, TOKEN_ASSIGN);
    statement->value = parse_expression(parser);
    return statement;
}

/* dimension = name [">=" sum] ["<=" sum] */
static const Statement *parse_dimension(Parser *parser) {
    Statement *statement = new_statement(parser, STATEMENT_DIM);
    statement->name = parser_expect_name(parser);
    if (parser_accept(parser, TOKEN_GREATER_EQUAL)) statement->least = parse_sum(parser);
    if (parser_accept(parser, TOKEN_LESS_EQUAL)) statement->most = parse_sum(parser);
    return statement;
}

/* dim = "dim" dimension {"," dimension} */
static void parse_dim(Parser *parser, Statements *statements) {
    parser->token++;
    do {
        PUSH(parser->arena, *statements, parse_dimension(parser));
    } while (parser_accept(parser, TOKEN_COMMA));
}

/* if = "if" expression block ["else" (if | block)] */
static const Statement *parse_if(Parser *parser) {
    parser_descend(parser);
    Statement *statement = take_statement(parser, STATEMENT_IF);
    statement->value = parse_expression(parser);
    statement->body = parse_block(parser, parser->enclosure);
    if (parser_at(parser, TOKEN_NEWLINE) && parser->token[1].kind == TOKEN_ELSE) parser->token++;
    if (parser_accept(parser, TOKEN_ELSE)) {
        if (parser_at(parser, TOKEN_IF))
            PUSH(parser->arena, statement->otherwise, parse_if(parser));
        else
            statement->otherwise = parse_block(parser, parser->enclosure);
    }
    parser->depth--;
    return statement;
}

/* for = "for" patterns "in" expression block */
static const Statement *parse_for(Parser *parser) {
    Statement *statement = take_statement(parser, STATEMENT_FOR);
    statement->pattern = parse_patterns(parser);
    parser_expect(parser, TOKEN_IN);
    statement->value = parse_expression(parser);
    statement->body = parse_block(parser, parser->enclosure);
    return statement;
}

/* require = "require" expression ["," expression] */
static const Statement *parse_require(Parser *parser) {
    Statement *statement = take_statement(parser, STATEMENT_REQUIRE);
    statement->value = parse_expression(parser);
    statement->span = parser_span_from(parser, statement->span);
    if (parser_accept(parser, TOKEN_COMMA)) statement->message = parse_expression(parser);
    return statement;
}

/* result = ("return" | "next" | "yield") expressions */
static const Statement *parse_result(Parser *parser, StatementKind kind, Enclosure required) {
    if (parser->enclosure != required)
        bail_out(parser->bailout, parser->token->span, "`%s` belongs in the body of a %s",
                 token_spelling(parser->token->kind),
                 required == INSIDE_RECUR            ? "`recur`"
                 : parser->enclosure == INSIDE_RECUR ? "function; a step ends with `next`"
                                                     : "function");
    Statement *statement = take_statement(parser, kind);
    statement->value = parse_expressions(parser);
    return statement;
}

/* Whether the statement starts with patterns and "=". */
static bool at_assignment(const Parser *parser) {
    for (const Token *token = parser->token;; token++) {
        switch (token->kind) {
        case TOKEN_NAME:
            if (token[1].kind == TOKEN_OPEN_PAREN) return false;
            break;
        case TOKEN_COMMA:
        case TOKEN_ELLIPSIS:
        case TOKEN_OPEN_PAREN:
        case TOKEN_CLOSE_PAREN: break;
        default: return token->kind == TOKEN_ASSIGN;
        }
    }
}

/* assignment = patterns "=" expressions */
static const Statement *parse_assignment(Parser *parser) {
    Statement *statement = new_statement(parser, STATEMENT_ASSIGN);
    statement->pattern = parse_patterns(parser);
    parser_expect(parser, TOKEN_ASSIGN);
    statement->value = parse_expressions(parser);
    return statement;
}

/* The operator that `+=` and its like apply, or TOKEN_END. */
static TokenKind updating_operator(TokenKind kind) {
    switch (kind) {
    case TOKEN_PLUS_ASSIGN: return TOKEN_PLUS;
    case TOKEN_MINUS_ASSIGN: return TOKEN_MINUS;
    case TOKEN_STAR_ASSIGN: return TOKEN_STAR;
    case TOKEN_SLASH_ASSIGN: return TOKEN_SLASH;
    default: return TOKEN_END;
    }
}

/* update = name ("+=" | "-=" | "*=" | "/=") expression */
static const Statement *parse_update(Parser *parser) {
    Statement *statement = new_statement(parser, STATEMENT_ASSIGN);
    statement->pattern = parse_pattern(parser);
    Expression *value = parser_node(parser, EXPRESSION_BINARY, parser->token->span);
    value->op = updating_operator(parser->token++->kind);
    value->left = statement->pattern;
    value->right = parse_expression(parser);
    statement->value = value;
    return statement;
}

/* call = postfix, which ends with arguments */
static const Statement *parse_call(Parser *parser) {
    Statement *statement = new_statement(parser, STATEMENT_CALL);
    statement->value = parse_expression(parser);
    statement->span = parser_span_from(parser, statement->span);
    if (parser_at(parser, TOKEN_ASSIGN) || updating_operator(parser->token->kind) != TOKEN_END)
        bail_out(parser->bailout, statement->span,
                 "only a name can be assigned: tensors, lists and modules never change");
    if (statement->value->kind == EXPRESSION_NAME && parser_at(parser, TOKEN_NAME))
        bail_out(parser->bailout, statement->span, "no statement starts with `%s`",
                 statement->value->text);
    if (statement->value->kind != EXPRESSION_CALL)
        bail_out(parser->bailout, statement->span, "this value is never used");
    return statement;
}

static bool at_declaration(const Parser *parser, const char *word) {
    return parser_at_word(parser, word) &&
           (parser->token[1].kind == TOKEN_NAME || parser->token[1].kind == TOKEN_STRING ||
            token_is_keyword(parser->token[1].kind));
}

static bool at_file_declaration(const Parser *parser, const char *word) {
    if (!at_declaration(parser, word)) return false;
    if (parser->depth)
        bail_out(parser->bailout, parser->token->span, "`%s` belongs at the top level of a file",
                 word);
    return true;
}

/* statement = use | const | dim | definition | if | for | require | result | assignment | update
 *           | call */
static const Statement *parse_statement(Parser *parser) {
    switch (parser->token->kind) {
    case TOKEN_FN: return parse_definition(parser, DEFINITION_FUNCTION);
    case TOKEN_IF: return parse_if(parser);
    case TOKEN_FOR: return parse_for(parser);
    case TOKEN_REQUIRE: return parse_require(parser);
    case TOKEN_RETURN: return parse_result(parser, STATEMENT_RETURN, INSIDE_FUNCTION);
    case TOKEN_NEXT: return parse_result(parser, STATEMENT_NEXT, INSIDE_RECUR);
    case TOKEN_YIELD: return parse_result(parser, STATEMENT_YIELD, INSIDE_RECUR);
    default: break;
    }
    if (at_file_declaration(parser, "use")) return parse_use(parser);
    if (at_file_declaration(parser, "const")) return parse_const(parser);
    if (at_file_declaration(parser, "entry")) return parse_definition(parser, DEFINITION_ENTRY);
    if (at_declaration(parser, "module")) return parse_definition(parser, DEFINITION_MODULE);
    if (at_assignment(parser)) return parse_assignment(parser);
    if (parser_at(parser, TOKEN_NAME) && updating_operator(parser->token[1].kind) != TOKEN_END)
        return parse_update(parser);
    return parse_call(parser);
}

static bool accept_separator(Parser *parser) {
    return parser_accept(parser, TOKEN_NEWLINE) || parser_accept(parser, TOKEN_SEMICOLON);
}

static bool ends_block(const Statement *statement) {
    return statement->kind == STATEMENT_RETURN || statement->kind == STATEMENT_NEXT;
}

/* statements = [statement] {(newline | ";") [statement]} */
static Statements parse_statements(Parser *parser, TokenKind closer) {
    Statements statements = {0};
    while (!parser_accept(parser, closer)) {
        if (accept_separator(parser)) continue;
        if (statements.count && ends_block(LAST(statements)))
            bail_out(parser->bailout, parser->token->span, "nothing can follow `%s` in its block",
                     LAST(statements)->kind == STATEMENT_NEXT ? "next" : "return");
        if (at_file_declaration(parser, "dim"))
            parse_dim(parser, &statements);
        else
            PUSH(parser->arena, statements, parse_statement(parser));
        if (!parser_at(parser, closer) && !accept_separator(parser))
            parser_expected(parser, "the end of the statement");
    }
    return statements;
}

/* block = "{" statements "}" */
static Statements parse_block(Parser *parser, Enclosure enclosure) {
    Enclosure outer = parser->enclosure;
    if (parser_at(parser, TOKEN_NEWLINE) && parser->token[1].kind == TOKEN_OPEN_BRACE)
        parser->token++;
    parser_expect(parser, TOKEN_OPEN_BRACE);
    parser_descend(parser);
    parser->enclosure = enclosure;
    Statements statements = parse_statements(parser, TOKEN_CLOSE_BRACE);
    parser->enclosure = outer;
    parser->depth--;
    return statements;
}

static void check_source(Bailout *bailout, const Source *source) {
    enum { MOST_MEBIBYTES = 256 };
    if (source->length > (size_t)MOST_MEBIBYTES << 20)
        bail_out(bailout, (Span){0}, "%s is larger than %d MiB, so it can't be a model's source",
                 source->path, MOST_MEBIBYTES);
    if (!strncmp(source->text, "\xff\xfe", 2) || !strncmp(source->text, "\xfe\xff", 2))
        bail_out(bailout, (Span){0}, "%s is in UTF-16; save it as UTF-8", source->path);
    if (strchr(source->text, '\r') && !memchr(source->text, '\n', source->length) &&
        strlen(source->text) == source->length)
        bail_out(bailout, (Span){0}, "the lines of %s end with CR alone; save it with LF or CRLF",
                 source->path);
}

/* file = [byte-order mark] statements */
Statements slc_parse(Arena *arena, Bailout *bailout, const Source *source) {
    check_source(bailout, source);
    int mark = strncmp(source->text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    Span start = {.source = source, .line = 1, .column = 1 + mark};
    Tokens tokens =
        slc_lex(arena, bailout, start, source->text + mark, source->text + source->length);
    Parser parser = {.arena = arena, .bailout = bailout, .token = tokens.items};
    return parse_statements(&parser, TOKEN_END);
}
