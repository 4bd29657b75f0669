/* The derivatives of the scalar operations, with PyTorch's conventions where there is a choice.
 * Each is linear in `g` as written, which is what lets `scan` recognise a reversed loop. */
#include "passes/autodiff/reverse.h"

#include <math.h>

/* The point at which a derivative is taken: an operation's values, and the operand to differentiate
 * by. */
typedef struct Point {
    Builder *builder;
    int operand;
    Value *x, *y; /* the first operand and the last */
    Value *result;
    Value *g; /* the result's cotangent */
} Point;

static Value *number(const Point *at, double value) {
    return build_number(at->builder, at->g, value);
}

static Value *unary(const Point *at, ScalarOp op, Value *operand) {
    return build_unary(at->builder, op, operand);
}

static Value *binary(const Point *at, ScalarOp op, Value *left, Value *right) {
    return build_binary(at->builder, op, left, right);
}

static Value *g_times(const Point *at, Value *factor) {
    return binary(at, SCALAR_MULTIPLY, at->g, factor);
}

static Value *plus_one(const Point *at, Value *value) {
    return binary(at, SCALAR_ADD, value, number(at, 1));
}

static Value *one_minus(const Point *at, Value *value) {
    return binary(at, SCALAR_SUBTRACT, number(at, 1), value);
}

static Value *is_zero(const Point *at, Value *value) {
    return binary(at, SCALAR_EQUAL, value, number(at, 0));
}

static Value *of_convert(const Point *at) {
    return build_convert(at->builder, at->g, at->x->type.element);
}

static Value *of_identity(const Point *at) {
    return at->g;
}

static Value *of_negate(const Point *at) {
    return unary(at, SCALAR_NEGATE, at->g);
}

static Value *of_subtract(const Point *at) {
    return at->operand ? of_negate(at) : at->g;
}

static Value *of_multiply(const Point *at) {
    return g_times(at, at->operand ? at->x : at->y);
}

/* x / y² is written with the result, since y² overflows and underflows sooner. */
static Value *of_divide(const Point *at) {
    Value *quotient = binary(at, SCALAR_DIVIDE, at->g, at->y);
    if (!at->operand) return quotient;
    return unary(at, SCALAR_NEGATE, binary(at, SCALAR_MULTIPLY, quotient, at->result));
}

static Value *of_modulo(const Point *at) {
    if (!at->operand) return at->g;
    return g_times(at, unary(at, SCALAR_NEGATE, binary(at, SCALAR_FLOOR_DIVIDE, at->x, at->y)));
}

static Value *of_power(const Point *at) {
    if (at->operand)
        return g_times(at, binary(at, SCALAR_MULTIPLY, at->result, unary(at, SCALAR_LOG, at->x)));
    Value *lower = binary(at, SCALAR_POWER, at->x, binary(at, SCALAR_ADD, at->y, number(at, -1)));
    return g_times(at, binary(at, SCALAR_MULTIPLY, at->y, lower));
}

/* x⁰ doesn't vary with x, nor 0ʸ with a y that isn't negative. */
static Value *where_power_varies(const Point *at) {
    if (!at->operand) return unary(at, SCALAR_NOT, is_zero(at, at->y));
    Value *is_not_negative = binary(at, SCALAR_LESS_EQUAL, number(at, 0), at->y);
    return unary(at, SCALAR_NOT, binary(at, SCALAR_AND, is_zero(at, at->x), is_not_negative));
}

static Value *of_abs(const Point *at) {
    Value *is_negative = binary(at, SCALAR_LESS, at->x, number(at, 0));
    return build_select(at->builder, is_negative, of_negate(at), at->g);
}

static Value *where_not_zero(const Point *at) {
    return unary(at, SCALAR_NOT, is_zero(at, at->x));
}

static Value *of_sqrt(const Point *at) {
    return binary(at, SCALAR_DIVIDE, at->g, binary(at, SCALAR_ADD, at->result, at->result));
}

static Value *of_exp(const Point *at) {
    return g_times(at, at->result);
}

static Value *of_expm1(const Point *at) {
    return g_times(at, plus_one(at, at->result));
}

static Value *of_log(const Point *at) {
    return binary(at, SCALAR_DIVIDE, at->g, at->x);
}

static Value *of_log1p(const Point *at) {
    return binary(at, SCALAR_DIVIDE, at->g, plus_one(at, at->x));
}

static Value *of_tanh(const Point *at) {
    return g_times(at, one_minus(at, binary(at, SCALAR_MULTIPLY, at->result, at->result)));
}

static Value *of_sigmoid(const Point *at) {
    return g_times(at, binary(at, SCALAR_MULTIPLY, at->result, one_minus(at, at->result)));
}

static Value *of_erf(const Point *at) {
    Value *square = binary(at, SCALAR_MULTIPLY, at->x, at->x);
    Value *bell = unary(at, SCALAR_EXP, unary(at, SCALAR_NEGATE, square));
    return g_times(at, binary(at, SCALAR_MULTIPLY, bell, number(at, M_2_SQRTPI)));
}

static Value *of_sin(const Point *at) {
    return g_times(at, unary(at, SCALAR_COS, at->x));
}

static Value *of_cos(const Point *at) {
    return unary(at, SCALAR_NEGATE, g_times(at, unary(at, SCALAR_SIN, at->x)));
}

/* The derivative of min and max. A tie gives each operand half. */
static Value *of_extreme(const Point *at) {
    Value *is_tie = binary(at, SCALAR_EQUAL, at->x, at->y);
    return build_select(at->builder, is_tie, g_times(at, number(at, 0.5)), at->g);
}

static Value *where_not_less(const Point *at) {
    Value *own = at->operand ? at->y : at->x, *other = at->operand ? at->x : at->y;
    return unary(at, SCALAR_NOT, binary(at, SCALAR_LESS, own, other));
}

static Value *where_not_greater(const Point *at) {
    Value *own = at->operand ? at->y : at->x, *other = at->operand ? at->x : at->y;
    return unary(at, SCALAR_NOT, binary(at, SCALAR_LESS, other, own));
}

static Value *where_chosen(const Point *at) {
    return at->operand == 1 ? at->x : unary(at, SCALAR_NOT, at->x);
}

typedef struct Rule {
    Value *(*cotangent)(const Point *at); /* the operand's cotangent; NULL if always zero */
    /* Where the cotangent can be nonzero; NULL for anywhere. */
    Value *(*condition)(const Point *at);
} Rule;

static const Rule rules[SCALAR_OP_COUNT] = {
    [SCALAR_NEGATE] = {of_negate, NULL},
    [SCALAR_ABS] = {of_abs, where_not_zero},
    [SCALAR_SQRT] = {of_sqrt, NULL},
    [SCALAR_EXP] = {of_exp, NULL},
    [SCALAR_EXPM1] = {of_expm1, NULL},
    [SCALAR_LOG] = {of_log, NULL},
    [SCALAR_LOG1P] = {of_log1p, NULL},
    [SCALAR_TANH] = {of_tanh, NULL},
    [SCALAR_SIGMOID] = {of_sigmoid, NULL},
    [SCALAR_ERF] = {of_erf, NULL},
    [SCALAR_SIN] = {of_sin, NULL},
    [SCALAR_COS] = {of_cos, NULL},
    [SCALAR_CONVERT] = {of_convert, NULL},
    [SCALAR_ADD] = {of_identity, NULL},
    [SCALAR_SUBTRACT] = {of_subtract, NULL},
    [SCALAR_MULTIPLY] = {of_multiply, NULL},
    [SCALAR_DIVIDE] = {of_divide, NULL},
    [SCALAR_MODULO] = {of_modulo, NULL},
    [SCALAR_POWER] = {of_power, where_power_varies},
    [SCALAR_MIN] = {of_extreme, where_not_greater},
    [SCALAR_MAX] = {of_extreme, where_not_less},
    [SCALAR_SELECT] = {of_identity, where_chosen},
};

Contribution pull_back_elementwise(const Site *site, int operand) {
    const Rule *rule = &rules[site->op->attributes.scalar];
    if (!rule->cotangent) return whole(NULL, NULL);
    Point at = {site->builder,        operand,      site->operands.items[0],
                LAST(site->operands), site->result, site->cotangent.value};
    bool keeps_zeros = rule->cotangent == of_identity || rule->cotangent == of_negate ||
                       rule->cotangent == of_subtract || rule->cotangent == of_convert;
    if (keeps_zeros && !rule->condition) return whole(rule->cotangent(&at), site->cotangent.guard);
    at.g = unguarded(site->cotangent);
    Value *condition = rule->condition ? rule->condition(&at) : NULL;
    if (condition && value_is_number(condition, 1)) condition = NULL;
    return (Contribution){.cotangent = guarded(site->builder, rule->cotangent(&at),
                                               site->cotangent.guard, condition)};
}
