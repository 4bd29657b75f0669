/* Executes statements. The blocks of `if` and `for` assign in the enclosing scope. */
#include "frontend/slc/elaborator.h"

static void check_assignable(Elaborator *e, const Scope *scope, const char *name, Origin origin) {
    const Variable *earlier = scope->is_file ? scope_find(scope, name) : NULL;
    if (!earlier || (earlier->origin == ORIGIN_ASSIGNED && origin == ORIGIN_ASSIGNED)) return;
    reject(e, "`%s` is already %s in this file", name,
           earlier->origin == ORIGIN_IMPORTED ? "imported" : "defined");
}

void declare(Elaborator *e, Scope *scope, const char *name, const Object *object, Origin origin) {
    check_assignable(e, scope, name, origin);
    scope_assign(e->arena, scope, name, object)->origin = origin;
}

/* Names an IR value after its variable, unless the variable is the library's, which would tell the
 * user nothing. */
static void offer_name(const Elaborator *e, const Object *object, const char *name) {
    if (object->kind == OBJECT_COMPLEX) {
        offer_name(e, object->parts[PART_REAL], string_format(e->arena, "%s.real", name));
        offer_name(e, object->parts[PART_IMAGINARY], string_format(e->arena, "%s.imag", name));
    }
    if (object->kind != OBJECT_TENSOR || object->value->name) return;
    Scalar scalar;
    if (!e->builder.span.source->is_library && !value_is_splat(object->value, &scalar))
        object->value->name = name;
}

static void assign_name(Elaborator *e, Scope *scope, const char *name, const Object *object) {
    if (string_equal(name, "_")) return;
    offer_name(e, object, name);
    note_trial_assignment(e, name, object);
    declare(e, scope, name, object, ORIGIN_ASSIGNED);
}

static void assign_items(Elaborator *e, Scope *scope, Expressions patterns, const Object *object) {
    int spreads = 0;
    EACH (i, patterns)
        spreads += patterns.items[i]->kind == EXPRESSION_SPREAD;
    if (spreads > 1) reject(e, "only one name can take the rest");
    int needed = patterns.count - spreads;
    if (object->kind != OBJECT_LIST || object->items.count < needed ||
        (!spreads && object->items.count > needed))
        reject(e, "%s can't be unpacked into %d%s items", object_describe(e->arena, object), needed,
               spreads ? " or more" : "");

    const Object **next = object->items.items;
    EACH (i, patterns) {
        const Expression *pattern = patterns.items[i];
        if (pattern->kind != EXPRESSION_SPREAD) {
            assign_pattern(e, scope, pattern, *next++);
            continue;
        }
        Objects rest = {0};
        while (rest.count < object->items.count - needed)
            PUSH(e->arena, rest, *next++);
        spend_steps(e, rest.count);
        assign_pattern(e, scope, pattern->left, make_list(e, rest));
    }
}

void assign_pattern(Elaborator *e, Scope *scope, const Expression *pattern, const Object *object) {
    Span outer = e->builder.span;
    point_at(e, pattern->span);
    if (pattern->kind == EXPRESSION_NAME)
        assign_name(e, scope, pattern->text, object);
    else
        assign_items(e, scope, pattern->items, object);
    e->builder.span = outer;
}

static Outcome execute_for(Elaborator *e, Scope *scope, const Statement *loop) {
    Objects items = expect_list(e, evaluate(e, scope, loop->value), "what `for` goes through");
    Outcome outcome = {0};
    for (int i = 0; i < items.count && !outcome.result; i++) {
        assign_pattern(e, scope, loop->pattern, items.items[i]);
        outcome = execute(e, scope, loop->body);
    }
    return outcome;
}

static void execute_yield(Elaborator *e, Scope *scope, const Statement *statement) {
    const Object *earlier = scope_lookup(scope, YIELDED);
    if (earlier && earlier->kind != OBJECT_NONE)
        reject(e, "this step has yielded already; give several outputs as `yield a, b`");
    scope_assign(e->arena, scope, YIELDED, evaluate(e, scope, statement->value));
}

/* An entry may share its name with a constant, since callers name the one and -D names the
 * other. */
static void execute_definition(Elaborator *e, Scope *scope, const Definition *definition) {
    const char *name = definition->name;
    const Variable *earlier = scope_find(scope, name);
    if (definition->kind == DEFINITION_ENTRY && earlier && earlier->origin == ORIGIN_DECLARED &&
        scope_get(scope, name)->kind != OBJECT_CLOSURE)
        name = string_format(e->arena, HIDDEN_ENTRY "%s", name);
    declare(e, scope, name, make_closure(e, scope, definition), ORIGIN_DECLARED);
}

static Outcome execute_statement(Elaborator *e, Scope *scope, const Statement *statement,
                                 Statements rest) {
    switch (statement->kind) {
    case STATEMENT_USE: execute_use(e, scope, statement->import); break;
    case STATEMENT_CONST: execute_const(e, scope, statement); break;
    case STATEMENT_DIM: execute_dim(e, scope, statement); break;
    case STATEMENT_DEFINITION: execute_definition(e, scope, statement->definition); break;
    case STATEMENT_ASSIGN:
        assign_pattern(e, scope, statement->pattern, evaluate(e, scope, statement->value));
        break;
    case STATEMENT_IF: return execute_if(e, scope, statement, rest);
    case STATEMENT_FOR: return execute_for(e, scope, statement);
    case STATEMENT_REQUIRE: execute_require(e, scope, statement); break;
    case STATEMENT_RETURN:
    case STATEMENT_NEXT: return (Outcome){evaluate(e, scope, statement->value), statement->span};
    case STATEMENT_YIELD: execute_yield(e, scope, statement); break;
    case STATEMENT_CALL:
        if (!execute_print(e, scope, statement->value) &&
            evaluate(e, scope, statement->value)->kind != OBJECT_NONE)
            reject(e, "this value is never used");
        break;
    }
    return (Outcome){0};
}

Outcome execute(Elaborator *e, Scope *scope, Statements statements) {
    Span outer = e->builder.span;
    Outcome outcome = {0};
    for (int i = 0; i < statements.count && !outcome.result; i++) {
        point_at(e, statements.items[i]->span);
        descend(e);
        Statements rest = {statements.items + i + 1, statements.count - i - 1, 0};
        outcome = execute_statement(e, scope, statements.items[i], rest);
        ascend(e);
    }
    e->builder.span = outer;
    return outcome;
}
