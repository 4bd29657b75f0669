/* What each operator means, for each kind of operand. */
#include "frontend/slc/elaborator.h"

#include "support/integer.h"

static const char *operator_text(Elaborator *e, TokenKind op) {
    return string_format(e->arena, "`%s`", token_spelling(op));
}

static const Object *expect_logical(Elaborator *e, const Object *operand, const char *what) {
    if (!object_is_numeric(operand) || common_element(e, OBJECTS(operand), what) != ELEMENT_BOOL)
        reject(e, "%s takes bools, but is given %s", what, object_describe(e->arena, operand));
    return operand;
}

const Object *apply_prefix(Elaborator *e, TokenKind op, const Object *operand) {
    const char *what = operator_text(e, op);
    const Object *mixed = apply_to_complex(e, op, OBJECTS(operand), what);
    if (mixed) return mixed;
    if (op == TOKEN_NOT) expect_logical(e, operand, what);
    return apply_unary(e, op == TOKEN_MINUS ? SCALAR_NEGATE : SCALAR_NOT, operand, what);
}

static const Object *lists_equal(Elaborator *e, Objects left, Objects right);

/* Applies `==` or `!=` to numbers and tensors. */
static const Object *compare(Elaborator *e, TokenKind op, const Object *left, const Object *right) {
    const char *what = operator_text(e, op);
    const Object *mixed = apply_to_complex(e, op, OBJECTS(left, right), what);
    if (mixed) return mixed;
    return apply_binary(e, op == TOKEN_EQUAL ? SCALAR_EQUAL : SCALAR_NOT_EQUAL, left, right, what);
}

static const Object *objects_equal(Elaborator *e, const Object *left, const Object *right) {
    if (object_is_arithmetic(left) && object_is_arithmetic(right))
        return compare(e, TOKEN_EQUAL, left, right);
    if (left->kind == OBJECT_NONE || right->kind == OBJECT_NONE)
        return make_bool(left->kind == right->kind);
    if (left->kind == right->kind) {
        if (left->kind == OBJECT_STRING) return make_bool(string_equal(left->text, right->text));
        if (left->kind == OBJECT_ELEMENT)
            return make_bool(left->element == right->element &&
                             left->is_complex == right->is_complex);
        if (left->kind == OBJECT_LIST) return lists_equal(e, left->items, right->items);
    }
    reject(e, "%s can't be compared with %s", object_describe(e->arena, left),
           object_describe(e->arena, right));
}

static const Object *lists_equal(Elaborator *e, Objects left, Objects right) {
    if (left.count != right.count) return make_bool(false);
    descend(e);
    spend_steps(e, left.count);
    const Object *all = make_bool(true);
    for (int i = 0; i < left.count && all != make_bool(false); i++) {
        const Object *equal = objects_equal(e, left.items[i], right.items[i]);
        if (shape_of(equal).rank) reject(e, "lists of tensors can't be compared");
        all = equal == make_bool(false) ? equal : apply_binary(e, SCALAR_AND, all, equal, "`==`");
    }
    ascend(e);
    return all;
}

static const Object *objects_differ(Elaborator *e, const Object *left, const Object *right) {
    if (object_is_arithmetic(left) && object_is_arithmetic(right))
        return compare(e, TOKEN_NOT_EQUAL, left, right);
    return apply_prefix(e, TOKEN_NOT, objects_equal(e, left, right));
}

static void append_items(Elaborator *e, Objects *items, Objects more) {
    spend_steps(e, more.count);
    EACH (i, more)
        PUSH(e->arena, *items, more.items[i]);
}

static const Object *join_lists(Elaborator *e, Objects left, Objects right) {
    Objects items = {0};
    append_items(e, &items, left);
    append_items(e, &items, right);
    return make_list(e, items);
}

static const Object *repeat_list(Elaborator *e, Objects list, const Object *times) {
    int64_t count = expect_integer(e, times, "the number of repeats");
    spend_steps(e, larger(count, 0));
    Objects items = {0};
    for (int64_t i = 0; i < count; i++)
        append_items(e, &items, list);
    return make_list(e, items);
}

static const Object *divide_truly(Elaborator *e, const Object *left, const Object *right) {
    if (!element_is_float(common_element(e, OBJECTS(left, right), "`/`")))
        left = object_is_constant(left) ? make_real(e, expect_real(e, left, "the dividend"))
                                        : to_float_tensor(e, left);
    return apply_binary(e, SCALAR_DIVIDE, left, right, "`/`");
}

static const Object *divide_down(Elaborator *e, const Object *left, const Object *right) {
    bool is_float = element_is_float(common_element(e, OBJECTS(left, right), "`//`"));
    return apply_binary(e, is_float ? SCALAR_FLOOR_DIVIDE : SCALAR_DIVIDE, left, right, "`//`");
}

static ScalarOp scalar_of_operator(TokenKind op) {
    static const ScalarOp scalars[TOKEN_KIND_COUNT] = {
        [TOKEN_PLUS] = SCALAR_ADD,
        [TOKEN_MINUS] = SCALAR_SUBTRACT,
        [TOKEN_STAR] = SCALAR_MULTIPLY,
        [TOKEN_PERCENT] = SCALAR_MODULO,
        [TOKEN_AND] = SCALAR_AND,
        [TOKEN_AMPERSAND] = SCALAR_AND,
        [TOKEN_OR] = SCALAR_OR,
        [TOKEN_BAR] = SCALAR_OR,
        [TOKEN_CARET] = SCALAR_XOR,
        [TOKEN_SHIFT_LEFT] = SCALAR_SHIFT_LEFT,
        [TOKEN_SHIFT_RIGHT] = SCALAR_SHIFT_RIGHT,
        [TOKEN_LESS] = SCALAR_LESS,
        [TOKEN_LESS_EQUAL] = SCALAR_LESS_EQUAL,
    };
    return scalars[op];
}

const Object *apply_infix(Elaborator *e, TokenKind op, const Object *left, const Object *right) {
    if (op == TOKEN_EQUAL) return objects_equal(e, left, right);
    if (op == TOKEN_NOT_EQUAL) return objects_differ(e, left, right);
    const char *what = operator_text(e, op);
    const Object *mixed = apply_to_complex(e, op, OBJECTS(left, right), what);
    if (mixed) return mixed;
    bool is_list = left->kind == OBJECT_LIST;
    switch (op) {
    case TOKEN_GREATER: return apply_binary(e, SCALAR_LESS, right, left, what);
    case TOKEN_GREATER_EQUAL: return apply_binary(e, SCALAR_LESS_EQUAL, right, left, what);
    case TOKEN_SLASH: return divide_truly(e, left, right);
    case TOKEN_FLOOR_DIVIDE: return divide_down(e, left, right);
    case TOKEN_POWER: return apply_power(e, left, right);
    case TOKEN_AT: return make_tensor(e, contract_matrices(e, left, right));
    case TOKEN_AND:
    case TOKEN_OR:
        expect_logical(e, left, what);
        expect_logical(e, right, what);
        break;
    case TOKEN_PLUS:
        if (is_list && right->kind == OBJECT_LIST) return join_lists(e, left->items, right->items);
        break;
    case TOKEN_STAR:
        if (is_list && right->kind == OBJECT_INTEGER) return repeat_list(e, left->items, right);
        break;
    case TOKEN_CARET:
        if (element_is_float(common_element(e, OBJECTS(left, right), what)))
            reject(e, "`^` is the exclusive or of integers; a power is written `**`");
        break;
    default: break;
    }
    return apply_binary(e, scalar_of_operator(op), left, right, what);
}
