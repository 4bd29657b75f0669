/* Which configs a model serves. That is read from its syntax, since running every model of the zoo
 * to ask it would take long. The declaration is a line at the top level, of either form:
 *
 *     config = transformers_config("toy", ...)
 *     config = transformers_config(["toy_text", "toy"], ...) */
#include "frontend/frontend.h"

#include "frontend/slc/syntax.h"

#include <string.h>

#define DECLARING_FUNCTION "transformers_config"

/* The first argument of the declaration, if the statement is one. */
static const Expression *declared_types(const Statement *statement) {
    const Expression *call = statement->kind == STATEMENT_ASSIGN ? statement->value : NULL;
    bool declares = call && call->kind == EXPRESSION_CALL && call->items.count &&
                    call->left->kind == EXPRESSION_NAME &&
                    string_equal(call->left->text, DECLARING_FUNCTION);
    return declares ? call->items.items[0] : NULL;
}

static void add_literals(Arena *arena, const Expression *expression, Names *types) {
    bool is_plain_string = expression->kind == EXPRESSION_STRING && expression->items.count == 1;
    if (expression->kind == EXPRESSION_TEXT) PUSH(arena, *types, expression->text);
    if (expression->kind == EXPRESSION_LIST || is_plain_string)
        EACH (i, expression->items)
            add_literals(arena, expression->items.items[i], types);
}

bool frontend_model_types(const Source *source, Names *types, Error *error) {
    if (!strstr(source->text, DECLARING_FUNCTION)) return true;
    Bailout *bailout = NEW(error->arena, Bailout);
    bailout->error = error;
    if (setjmp(bailout->target)) return false;
    Statements statements = slc_parse(error->arena, bailout, source);
    EACH (i, statements) {
        const Expression *declared = declared_types(statements.items[i]);
        if (declared) add_literals(error->arena, declared, types);
    }
    return true;
}
