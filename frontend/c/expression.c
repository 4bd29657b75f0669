/* Expressions, and the variables that they read and assign. */
#include "frontend/c/translator.h"

static void check_variable(Translator *t, const CVariable *variable) {
    if (variable->refusal) c_reject(t, "`%s` %s", variable->name, variable->refusal);
}

static Value *initial_value(Translator *t, const CVariable *variable, int index) {
    if (index >= variable->initial.count) return c_constant(t, variable->type, (Scalar){0});
    return c_evaluate_as(t, variable->initial.items[index], variable->type);
}

void c_declare(Translator *t, const CVariable *variable) {
    check_variable(t, variable);
    c_spend_steps(t, variable->length);
    for (int i = 0; i < variable->length; i++) {
        Value *value = variable->has_initializer ? initial_value(t, variable, i) : NULL;
        t->frame->path.slots[variable->slot + i] = value;
    }
}

/* An lvalue: a variable, or an element of an array. */
typedef struct Place {
    const CVariable *variable;
    int index;
} Place;

static Place evaluate_place(Translator *t, const CNode *node) {
    const CVariable *variable = node->variable;
    Scalar index = {.integer = 0};
    c_enter(t, node);
    if (!variable) c_reject(t, "only a local variable can be assigned");
    check_variable(t, variable);
    if (node->kind == C_ELEMENT) {
        Value *position = c_evaluate_as(t, c_child(node, 0), (CType){C_SIGNED, 64, NULL});
        c_point_at(t, node->span);
        if (!value_is_splat(position, &index))
            c_reject(t, "an index must be a constant, once loops are unrolled");
        if (index.integer < 0 || index.integer >= variable->length)
            c_reject(t, "`%s` has no element %lld", variable->name, (long long)index.integer);
    }
    c_leave(t);
    return (Place){variable, (int)index.integer};
}

static CValue load(Translator *t, Place place) {
    const CVariable *variable = place.variable;
    Value *value = variable->is_static ? initial_value(t, variable, place.index)
                                       : t->frame->path.slots[variable->slot + place.index];
    if (!value) c_reject(t, "`%s` is read before it is assigned", variable->name);
    return (CValue){variable->type, value};
}

/* C itself refuses to assign a const, and no other static variable gets this far. */
static CValue store(Translator *t, Place place, CValue value) {
    value = c_convert(t->builder, value, place.variable->type);
    t->frame->path.slots[place.variable->slot + place.index] = value.value;
    return value;
}

static CValue apply(Translator *t, const CNode *node, CValue left, CValue right) {
    c_point_at(t, node->span);
    return c_binary(t->builder, node->op, node->is_swapped ? right : left,
                    node->is_swapped ? left : right);
}

static CValue evaluate_assignment(Translator *t, const CNode *node) {
    Place place = evaluate_place(t, c_child(node, 0));
    CValue value = c_evaluate(t, c_child(node, 1));
    c_point_at(t, node->span);
    if (node->kind == C_ASSIGN) return store(t, place, value);
    CValue before = load(t, place), after = store(t, place, apply(t, node, before, value));
    return node->is_postfix ? before : after;
}

/* Either side may assign variables. */
static CValue evaluate_conditional(Translator *t, const CNode *node) {
    Frame *frame = t->frame;
    Value *condition = c_evaluate_as(t, c_child(node, 0), C_BOOL_TYPE);
    if (value_is_number(condition, 0) || value_is_number(condition, 1))
        return c_evaluate(t, c_child(node, value_is_number(condition, 1) ? 1 : 2));
    Path start = frame->path;
    frame->path = c_fork(t, start, condition);
    Value *if_true = c_evaluate_as(t, c_child(node, 1), node->type);
    Path first = frame->path;
    frame->path = start;
    Value *if_false = c_evaluate_as(t, c_child(node, 2), node->type);
    c_point_at(t, node->span);
    frame->path.slots = c_merge(t, condition, first, frame->path).slots;
    return (CValue){node->type,
                    if_true ? c_select(t->builder, condition, if_true, if_false) : NULL};
}

static CValue evaluate_call(Translator *t, const CNode *node) {
    const CFunction *function = node->function;
    CValue *arguments = NEW_ARRAY(t->arena, CValue, node->children.count);
    /* This reads better than a complaint about the string that printf, say, is given. */
    EACH (i, node->children)
        if (c_child(node, i)->type.kind == C_OTHER && c_child(node, i)->kind != C_REFUSED)
            c_reject(t, "`%s` is given a `%s`, and only numbers can be translated", function->name,
                     c_child(node, i)->type.spelling);
    EACH (i, node->children)
        arguments[i] = c_evaluate(t, c_child(node, i));
    c_point_at(t, node->span);
    return c_invoke(t, function, arguments, node->children.count);
}

static CValue evaluate_by_kind(Translator *t, const CNode *node) {
    switch (node->kind) {
    case C_NUMBER: return (CValue){node->type, c_constant(t, node->type, node->number)};
    case C_VARIABLE:
    case C_ELEMENT: return load(t, evaluate_place(t, node));
    case C_ASSIGN:
    case C_UPDATE: return evaluate_assignment(t, node);
    case C_CONDITIONAL: return evaluate_conditional(t, node);
    case C_CALL: return evaluate_call(t, node);
    default: break;
    }
    CValue first = c_evaluate(t, c_child(node, 0));
    if (node->kind == C_COMMA) return c_evaluate(t, c_child(node, 1));
    if (node->kind == C_BINARY) return apply(t, node, first, c_evaluate(t, c_child(node, 1)));
    c_point_at(t, node->span);
    if (node->kind == C_UNARY) first.value = build_unary(t->builder, node->op, first.value);
    return first;
}

CValue c_evaluate(Translator *t, const CNode *node) {
    c_enter(t, node);
    if (node->type.kind == C_OTHER)
        c_reject(t, "this is a `%s`, and only numbers can be translated", node->type.spelling);
    CValue value = c_convert(t->builder, evaluate_by_kind(t, node), node->type);
    c_leave(t);
    return value;
}

Value *c_evaluate_as(Translator *t, const CNode *node, CType type) {
    return c_convert(t->builder, c_evaluate(t, node), type).value;
}
