/* The operations on single elements that the IRs and initial values share. */
#ifndef SLUICE_SUPPORT_SCALAR_H
#define SLUICE_SUPPORT_SCALAR_H

#include "support/element.h"

#include <stdint.h>

/* A float is held in `real`, which may have more digits than an f32. The others are held in
 * `integer`; a bool is 0 or 1. */
typedef union Scalar {
    double real;
    int64_t integer;
} Scalar;

/* Sets of element types. */
enum {
    TAKES_FLOAT = 1 << ELEMENT_F32 | 1 << ELEMENT_F64,
    TAKES_INTEGER = 1 << ELEMENT_I32 | 1 << ELEMENT_I64,
    TAKES_NUMBER = TAKES_FLOAT | TAKES_INTEGER,
    TAKES_BITS = TAKES_INTEGER | 1 << ELEMENT_BOOL,
    TAKES_ANY = TAKES_FLOAT | TAKES_BITS,
    TAKES_STORED = (1 << TENSOR_ELEMENT_COUNT) - 1 /* the narrow types too */
};

/* Every operation is total:
 * - Integers wrap. Their `divide` rounds down, and `modulo` has the divisor's sign, for floats too.
 *   An integer divided by zero is 0, and is its own remainder.
 * - `floor_divide` is the whole quotient that goes with a float's `modulo`.
 * - `min` and `max` give NaN if either side is. `round` takes ties to even.
 * - Shifts take their count modulo the width, and `shift_right` brings in zeros.
 * - `multiply_high` is the product divided by 2^32, rounded down.
 * - `convert` to an integer truncates and saturates a float, takes NaN to 0 and wraps an integer;
 *   to a bool it compares with zero; and to a half it rounds to an f32 first.
 *
 * The columns: enumerator, name, arity, operand types, cost. */
// clang-format off
#define SCALAR_OPS(X) \
    X(NEGATE,        "negate",       1, TAKES_NUMBER,  1) \
    X(ABS,           "abs",          1, TAKES_NUMBER,  1) \
    X(FLOOR,         "floor",        1, TAKES_FLOAT,   4) \
    X(ROUND,         "round",        1, TAKES_FLOAT,   4) \
    X(SQRT,          "sqrt",         1, TAKES_FLOAT,   8) \
    X(EXP,           "exp",          1, TAKES_FLOAT,  14) \
    X(EXPM1,         "expm1",        1, TAKES_FLOAT,  18) \
    X(LOG,           "log",          1, TAKES_FLOAT,  22) \
    X(LOG1P,         "log1p",        1, TAKES_FLOAT,  28) \
    X(TANH,          "tanh",         1, TAKES_FLOAT,  20) \
    X(SIGMOID,       "sigmoid",      1, TAKES_FLOAT,  18) \
    X(ERF,           "erf",          1, TAKES_FLOAT,  24) \
    X(SIN,           "sin",          1, TAKES_FLOAT,  30) \
    X(COS,           "cos",          1, TAKES_FLOAT,  30) \
    X(NOT,           "not",          1, TAKES_BITS,    1) \
    X(CONVERT,       "convert",      1, TAKES_STORED,  1) \
    X(ADD,           "add",          2, TAKES_NUMBER,  1) \
    X(SUBTRACT,      "subtract",     2, TAKES_NUMBER,  1) \
    X(MULTIPLY,      "multiply",     2, TAKES_NUMBER,  1) \
    X(DIVIDE,        "divide",       2, TAKES_NUMBER,  6) \
    X(MODULO,        "modulo",       2, TAKES_NUMBER, 12) \
    X(FLOOR_DIVIDE,  "floor_divide", 2, TAKES_FLOAT,  28) \
    X(POWER,         "power",        2, TAKES_FLOAT,  50) \
    X(MIN,           "min",          2, TAKES_NUMBER,  2) \
    X(MAX,           "max",          2, TAKES_NUMBER,  2) \
    X(AND,           "and",          2, TAKES_BITS,    1) \
    X(OR,            "or",           2, TAKES_BITS,    1) \
    X(XOR,           "xor",          2, TAKES_BITS,    1) \
    X(SHIFT_LEFT,    "shift_left",   2, TAKES_INTEGER, 1) \
    X(SHIFT_RIGHT,   "shift_right",  2, TAKES_INTEGER, 1) \
    X(MULTIPLY_HIGH, "multiply_high", 2, 1 << ELEMENT_I32, 1) \
    X(EQUAL,         "equal",        2, TAKES_ANY,     1) \
    X(NOT_EQUAL,     "not_equal",    2, TAKES_ANY,     1) \
    X(LESS,          "less",         2, TAKES_NUMBER,  1) \
    X(LESS_EQUAL,    "less_equal",   2, TAKES_NUMBER,  1) \
    X(SELECT,        "select",       3, TAKES_STORED,  1) /* a bool, then the two choices */
// clang-format on

typedef enum ScalarOp {
#define X(enumerator, name, arity, takes, cost) SCALAR_##enumerator,
    SCALAR_OPS(X)
#undef X
        SCALAR_OP_COUNT
} ScalarOp;

typedef struct ScalarInfo {
    const char *name;
    int arity;
    unsigned takes;
    int cost; /* roughly, in vector instructions */
} ScalarInfo;

const ScalarInfo *scalar_info(ScalarOp op);
bool scalar_is_comparison(ScalarOp op);
bool scalar_is_commutative(ScalarOp op);
/* Whether a reduction can use it: add, multiply, min, max, and, or. */
bool scalar_is_combiner(ScalarOp op);
Scalar scalar_identity(ScalarOp combiner, Element element);
/* An update or a scatter merges a new element into an old one with a combiner, or with this, which
 * keeps the new one. */
#define SCALAR_REPLACE SCALAR_SELECT

Scalar scalar_from_double(Element element, double value);
double scalar_to_double(Element element, Scalar value);
/* The nearest value that a tensor of this type can hold. */
Scalar scalar_round(Element element, Scalar value);
/* These two take element `index` of an array in this machine's memory, of any alignment. */
Scalar scalar_load(Element element, const void *memory, int64_t index);
void scalar_store(Element element, void *memory, int64_t index, Scalar value);
Scalar scalar_convert(Element from, Element to, Scalar value);
/* Any operation but `convert`, in float64. `element` is the type of the last operand. */
Scalar scalar_evaluate(ScalarOp op, Element element, const Scalar *operands);

/* Whether the result moves in jumps as a float operand changes, as a comparison's or floor's does.
 */
bool scalar_is_stepped(ScalarOp op, Element result);
/* Applies an operation to elements of tensors. It computes in float64, but a stepped operation or a
 * conversion sees an f32 rounded, so that it falls on the same side of a step as compiled code. */
Scalar scalar_apply(ScalarOp op, Element operand, Element result, const Scalar *operands);

#endif
