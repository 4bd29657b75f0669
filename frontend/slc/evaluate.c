/* Evaluates expressions. */
#include "frontend/slc/elaborator.h"

#include <string.h>

static const Object *usable(Elaborator *e, const char *name, const Object *object) {
    if (object->kind == OBJECT_UNUSABLE) reject(e, "`%s` %s", name, object->text);
    return object;
}

static const Object *evaluate_name(Elaborator *e, const Scope *scope, const char *name) {
    const Object *object = scope_lookup(scope, name);
    if (object) return usable(e, name, object);
    Names known = {0};
    for (; scope; scope = scope->parent.scope)
        collect_names(e, scope, &known);
    for (TokenKind literal = TOKEN_TRUE; literal <= TOKEN_NONE; literal++)
        PUSH(e->arena, known, token_spelling(literal));
    reject(e, "unknown name `%s`%s", name, suggest_among(e, name, known));
}

static const Object *evaluate_string(Elaborator *e, const Scope *scope, Expressions pieces) {
    Text text = {.arena = e->arena};
    EACH (i, pieces) {
        const char *piece = object_text(e->arena, evaluate(e, scope, pieces.items[i]));
        spend_steps(e, (int64_t)strlen(piece));
        text_append(&text, piece);
    }
    return make_object(e, (Object){OBJECT_STRING, .text = text_string(&text)});
}

void evaluate_item(Elaborator *e, const Scope *scope, const Expression *item, Objects *values) {
    if (item->kind != EXPRESSION_SPREAD) {
        PUSH(e->arena, *values, evaluate(e, scope, item));
        return;
    }
    Objects spread = expect_list(e, evaluate(e, scope, item->left), "what follows `...`");
    EACH (i, spread)
        PUSH(e->arena, *values, spread.items[i]);
}

static const Object *evaluate_list(Elaborator *e, const Scope *scope, Expressions items) {
    Objects values = {0};
    EACH (i, items)
        evaluate_item(e, scope, items.items[i], &values);
    return make_list(e, values);
}

/* Appends what the comprehension gives, from its clause number `first` inwards. */
static void comprehend(Elaborator *e, const Scope *scope, const Expression *comprehension,
                       int first, Objects *values) {
    if (first == comprehension->items.count) {
        evaluate_item(e, scope, comprehension->left, values);
        return;
    }
    descend(e);
    const Expression *clause = comprehension->items.items[first];
    if (clause->kind == EXPRESSION_FOR_CLAUSE) {
        Objects items =
            expect_list(e, evaluate(e, scope, clause->right), "what `for` goes through");
        Scope *inner = scope_create(e->arena, scope_now(scope));
        EACH (i, items) {
            assign_pattern(e, inner, clause->left, items.items[i]);
            comprehend(e, inner, comprehension, first + 1, values);
        }
    } else if (expect_bool(e, evaluate(e, scope, clause), "a list's condition")) {
        comprehend(e, scope, comprehension, first + 1, values);
    }
    ascend(e);
}

static const Object *evaluate_comprehension(Elaborator *e, const Scope *scope,
                                            const Expression *comprehension) {
    Objects values = {0};
    comprehend(e, scope, comprehension, 0, &values);
    return make_list(e, values);
}

static const Object *evaluate_binary(Elaborator *e, const Scope *scope, const Expression *binary) {
    const Object *left = evaluate(e, scope, binary->left);
    bool is_logical = binary->op == TOKEN_AND || binary->op == TOKEN_OR;
    if (is_logical && left->kind == OBJECT_BOOL && left->truth == (binary->op == TOKEN_OR))
        return left;
    return apply_infix(e, binary->op, left, evaluate(e, scope, binary->right));
}

static const Object *evaluate_call(Elaborator *e, const Scope *scope, const Expression *call) {
    const Object *callee = evaluate(e, scope, call->left);
    Arguments arguments = {0};
    EACH (i, call->items) {
        const Expression *item = call->items.items[i];
        if (item->kind == EXPRESSION_KEYWORD) {
            PUSH(e->arena, arguments.keywords, item->text);
            PUSH(e->arena, arguments.keyword, evaluate(e, scope, item->left));
        } else if (arguments.keywords.count) {
            point_at(e, item->span);
            reject(e, "an argument without a name can't follow one with a name");
        } else {
            evaluate_item(e, scope, item, &arguments.positional);
        }
    }
    return call_object(e, callee, arguments);
}

static const Object *transpose_matrix(Elaborator *e, const Object *matrix) {
    if (shape_of(matrix).rank != 2)
        reject(e, "`.T` transposes a matrix, but this is %s", object_text(e->arena, matrix));
    Values parts = tensors_in(e, matrix);
    EACH (i, parts)
        parts.items[i] = build_move_axis(&e->builder, parts.items[i], 0, 1);
    return with_tensors(e, matrix, parts);
}

static const Object *tensor_field(Elaborator *e, const Scope *scope, const Object *tensor,
                                  const char *name) {
    Shape shape = shape_of(tensor);
    if (string_equal(name, "shape")) return make_shape(e, &shape, 0, shape.rank);
    if (string_equal(name, "ndim")) return make_integer(e, shape.rank);
    if (string_equal(name, "dtype")) return element_of(e, tensor);
    if (string_equal(name, "T")) return transpose_matrix(e, tensor);
    if (string_equal(name, "real")) return complex_part(e, tensor, PART_REAL);
    if (string_equal(name, "imag")) return complex_part(e, tensor, PART_IMAGINARY);
    const Object *function = scope_lookup(scope, name);
    if (function && (function->kind == OBJECT_BUILTIN || function->kind == OBJECT_CLOSURE))
        reject(e, "a tensor has no methods; write `%s(x, ...)`", name);
    reject(e, "a tensor has no `%s`; it has `shape`, `ndim`, `dtype`, `T`, `real` and `imag`",
           name);
}

/* A module's arguments can be read too, unless its body assigns the same name. */
const Object *instance_field(Elaborator *e, const Object *instance, const char *name) {
    const Scope *fields = instance->view.scope, *arguments = fields->parent.scope;
    const Object *field = scope_get(fields, name);
    if (!field) field = scope_get(arguments, name);
    if (field) return usable(e, name, field);
    Names known = {0};
    collect_names(e, fields, &known);
    collect_names(e, arguments, &known);
    reject(e, "`%s` has no field `%s`%s", instance->definition->name, name,
           suggest_among(e, name, known));
}

static const Object *evaluate_field(Elaborator *e, const Scope *scope, const Expression *field) {
    const Object *owner = evaluate(e, scope, field->left);
    switch (owner->kind) {
    case OBJECT_TENSOR:
    case OBJECT_COMPLEX: return tensor_field(e, scope, owner, field->text);
    case OBJECT_INSTANCE: return instance_field(e, owner, field->text);
    case OBJECT_FILE:
        return usable(e, field->text, exported_object(e, owner->view.scope, field->text));
    default: reject(e, "%s has no field `%s`", object_describe(e->arena, owner), field->text);
    }
}

static const Object *evaluate_spelling(Elaborator *e, const Scope *scope, const Expression *node) {
    const Object *object = evaluate(e, scope, node->left);
    return respell(e, object, evaluate(e, scope, node->right));
}

const Object *make_closure(Elaborator *e, const Scope *scope, const Definition *definition) {
    return make_object(
        e, (Object){OBJECT_CLOSURE, .definition = definition, .view = scope_now(scope)});
}

static const Object *evaluate_by_kind(Elaborator *e, const Scope *scope, const Expression *node) {
    switch (node->kind) {
    case EXPRESSION_NONE: return make_none();
    case EXPRESSION_BOOL: return make_bool(node->integer);
    case EXPRESSION_INTEGER: return make_integer(e, node->integer);
    case EXPRESSION_REAL: return make_real(e, node->real);
    case EXPRESSION_IMAGINARY: return make_complex(e, make_real(e, 0), make_real(e, node->real));
    case EXPRESSION_TEXT: return make_object(e, (Object){OBJECT_STRING, .text = node->text});
    case EXPRESSION_STRING: return evaluate_string(e, scope, node->items);
    case EXPRESSION_NAME: return evaluate_name(e, scope, node->text);
    case EXPRESSION_LIST: return evaluate_list(e, scope, node->items);
    case EXPRESSION_COMPREHENSION: return evaluate_comprehension(e, scope, node);
    case EXPRESSION_UNARY: return apply_prefix(e, node->op, evaluate(e, scope, node->left));
    case EXPRESSION_BINARY: return evaluate_binary(e, scope, node);
    case EXPRESSION_CONDITIONAL: return evaluate_conditional(e, scope, node);
    case EXPRESSION_SPELLING: return evaluate_spelling(e, scope, node);
    case EXPRESSION_CALL: return evaluate_call(e, scope, node);
    case EXPRESSION_INDEX: return evaluate_index(e, scope, node);
    case EXPRESSION_FIELD: return evaluate_field(e, scope, node);
    case EXPRESSION_FUNCTION: return make_closure(e, scope, node->definition);
    case EXPRESSION_RECUR: return evaluate_recur(e, scope, node->recur);
    default: reject(e, "this has no value here");
    }
}

/* Restores the builder's span afterwards, so that an operation's errors still point at it once its
 * operands are evaluated. */
const Object *evaluate(Elaborator *e, const Scope *scope, const Expression *expression) {
    Span outer = e->builder.span;
    point_at(e, expression->span);
    descend(e);
    const Object *object = evaluate_by_kind(e, scope, expression);
    ascend(e);
    e->builder.span = outer;
    return object;
}
