#include "passes/analysis/interval.h"

#include <math.h>

/* The expressions that matter are shallow. The limit keeps a shared subexpression from being walked
 * too often. */
enum { DEEPEST = 10 };

static const Interval unbounded = {-INFINITY, INFINITY};

static double times(double x, double y) {
    return x == 0 || y == 0 ? 0 : x * y;
}

static Interval product(Interval x, Interval y) {
    double a = times(x.least, y.least), b = times(x.least, y.most);
    double c = times(x.most, y.least), d = times(x.most, y.most);
    return (Interval){fmin(fmin(a, b), fmin(c, d)), fmax(fmax(a, b), fmax(c, d))};
}

/* The interval of a function that is non-decreasing in its operands. */
static Interval ends(ScalarOp op, Interval x, Interval y) {
    Interval result = {
        scalar_evaluate(op, ELEMENT_F32, (Scalar[]){{.real = x.least}, {.real = y.least}}).real,
        scalar_evaluate(op, ELEMENT_F32, (Scalar[]){{.real = x.most}, {.real = y.most}}).real};
    return isnan(result.least) || isnan(result.most) ? unbounded : result;
}

static Interval rounded(Interval x, Element element) {
    return (Interval){scalar_round(element, (Scalar){.real = x.least}).real,
                      scalar_round(element, (Scalar){.real = x.most}).real};
}

static Interval within(const Value *value, int depth);

/* Whether the quotient is x / (x + y), with neither x nor y negative. */
static bool is_share(const Op *quotient, int depth) {
    const Op *sum = value_computed_by(op_operand(quotient, 1), SCALAR_ADD);
    return sum && values_find(sum->operands, op_operand(quotient, 0)) >= 0 &&
           within(op_operand(sum, 0), depth).least >= 0 &&
           within(op_operand(sum, 1), depth).least >= 0;
}

/* Whether y is a maximum that takes x in, as a running maximum does its value of the step before.
 */
static bool is_at_most(const Value *x, const Value *y, int depth) {
    if (x == y || !depth || !y->op) return x == y;
    if (value_computed_by(y, SCALAR_MAX))
        return is_at_most(x, op_operand(y->op, 0), depth - 1) ||
               is_at_most(x, op_operand(y->op, 1), depth - 1);
    if (x->op == y->op && y->op->kind == OP_RECUR)
        return x->position >= y->op->attributes.count && y->position >= y->op->attributes.count &&
               is_at_most(loop_yield(y->op, x->position), loop_yield(y->op, y->position),
                          depth - 1);
    return value_defined_by(x, OP_TRANSPOSE) && y->op->kind == OP_TRANSPOSE &&
           axes_equal(&x->op->attributes.axes, &y->op->attributes.axes) &&
           is_at_most(op_operand(x->op, 0), op_operand(y->op, 0), depth - 1);
}

static Interval of_elementwise(const Op *op, int depth) {
    ScalarOp scalar = op->attributes.scalar;
    if (scalar == SCALAR_DIVIDE && is_share(op, depth)) return (Interval){0, 1};
    Interval x = within(op_operand(op, scalar == SCALAR_SELECT), depth);
    Interval y = op->operands.count > 1 ? within(LAST(op->operands), depth) : x;
    switch (scalar) {
    case SCALAR_SIN:
    case SCALAR_COS: return (Interval){-1, 1};
    case SCALAR_CONVERT: return rounded(x, op_result(op)->type.element);
    case SCALAR_NEGATE: return (Interval){-x.most, -x.least};
    case SCALAR_ABS: return (Interval){0, fmax(-x.least, x.most)};
    case SCALAR_SUBTRACT:
        x = ends(SCALAR_ADD, x, (Interval){-y.most, -y.least});
        return is_at_most(op_operand(op, 0), op_operand(op, 1), depth)
                   ? (Interval){x.least, fmin(x.most, 0)}
                   : x;
    case SCALAR_MULTIPLY:
        return op_operand(op, 0) == op_operand(op, 1) ? (Interval){0, product(x, x).most}
                                                      : product(x, y);
    case SCALAR_DIVIDE:
        return y.least > 0 ? product(x, (Interval){1 / y.most, 1 / y.least}) : unbounded;
    case SCALAR_SELECT: return (Interval){fmin(x.least, y.least), fmax(x.most, y.most)};
    case SCALAR_MODULO:
    case SCALAR_FLOOR_DIVIDE:
    case SCALAR_POWER: return unbounded;
    default: return ends(scalar, x, y);
    }
}

static Interval within(const Value *value, int depth) {
    const Op *op = value->op;
    Scalar constant;
    if (value->type.element == ELEMENT_BOOL) return (Interval){0, 1};
    if (!op || !depth || !value_is_float(value)) return unbounded;
    if (value_is_splat(value, &constant) && !isnan(constant.real))
        return (Interval){constant.real, constant.real};
    if (op_info(op->kind)->is_view) return within(op_operand(op, 0), depth);
    if (op->kind == OP_REDUCE && op->attributes.scalar == SCALAR_ADD &&
        within(op_operand(op, 0), depth - 1).least >= 0)
        return (Interval){0, INFINITY};
    return op->kind == OP_ELEMENTWISE ? of_elementwise(op, depth - 1) : unbounded;
}

Interval interval_of(const Value *value) {
    return within(value, DEEPEST);
}

bool may_be_zero(const Value *value) {
    Interval interval = interval_of(value);
    return interval.least <= 0 && interval.most >= 0;
}
