/* Each formula keeps C's results at zeros, infinities and NaN. */
#include "frontend/c/libm.h"

#include <math.h>
#include <string.h>

/* The largest exponent that becomes repeated multiplication, as it does for the language's `**`. */
enum { LARGEST_MULTIPLIED_EXPONENT = 16 };

static Value *negate(Builder *b, Value *x) {
    return build_unary(b, SCALAR_NEGATE, x);
}

static Value *magnitude(Builder *b, Value *x) {
    return build_unary(b, SCALAR_ABS, x);
}

static Value *reciprocal(Builder *b, Value *x) {
    return build_binary(b, SCALAR_DIVIDE, build_number(b, x, 1), x);
}

static Value *is_nan(Builder *b, Value *const *x) {
    return build_binary(b, SCALAR_NOT_EQUAL, x[0], x[0]);
}

static Value *is_finite(Builder *b, Value *const *x) {
    return build_with_number(b, SCALAR_LESS, magnitude(b, x[0]), INFINITY);
}

/* 1 or -1 for an infinity, and otherwise 0. */
static Value *infinity_sign(Builder *b, Value *const *x) {
    Value *up = build_convert(b, build_with_number(b, SCALAR_EQUAL, x[0], INFINITY), ELEMENT_I32);
    Value *down =
        build_convert(b, build_with_number(b, SCALAR_EQUAL, x[0], -INFINITY), ELEMENT_I32);
    return build_binary(b, SCALAR_SUBTRACT, up, down);
}

/* Only division tells the two zeros apart. */
static Value *sign_bit(Builder *b, Value *const *x) {
    Value *is_below = build_with_number(b, SCALAR_LESS, x[0], 0);
    return c_or(b, is_below, build_with_number(b, SCALAR_LESS, reciprocal(b, x[0]), 0));
}

static Value *with_sign(Builder *b, Value *size, Value *sign) {
    Value *is_negative = sign_bit(b, &sign);
    return build_select(b, is_negative, negate(b, size), size);
}

static Value *copy_sign(Builder *b, Value *const *x) {
    return with_sign(b, magnitude(b, x[0]), x[1]);
}

static Value *round_up(Builder *b, Value *const *x) {
    return negate(b, build_unary(b, SCALAR_FLOOR, negate(b, x[0])));
}

static Value *round_inwards(Builder *b, Value *const *x) {
    Value *up = round_up(b, x), *down = build_unary(b, SCALAR_FLOOR, x[0]);
    return build_select(b, build_with_number(b, SCALAR_LESS, x[0], 0), up, down);
}

static Value *round_ties_outwards(Builder *b, Value *const *x) {
    Value *size = magnitude(b, x[0]), *down = build_unary(b, SCALAR_FLOOR, size);
    Value *up = build_with_number(b, SCALAR_ADD, down, 1);
    Value *is_nearer =
        build_with_number(b, SCALAR_LESS, build_binary(b, SCALAR_SUBTRACT, size, down), 0.5);
    return with_sign(b, build_select(b, is_nearer, down, up), x[0]);
}

/* fmin and fmax, which ignore a NaN, unlike the IR's min and max. With a constant on the right, one
 * comparison is enough. */
static Value *extreme(Builder *b, Value *const *x, bool is_largest) {
    Scalar constant;
    int first = value_is_splat(x[0], &constant);
    Value *left = x[first], *right = x[!first];
    Value *wins =
        build_binary(b, SCALAR_LESS, is_largest ? right : left, is_largest ? left : right);
    return build_select(b, c_or(b, wins, is_nan(b, &right)), left, right);
}

static Value *largest(Builder *b, Value *const *x) {
    return extreme(b, x, true);
}

static Value *least(Builder *b, Value *const *x) {
    return extreme(b, x, false);
}

static Value *positive_difference(Builder *b, Value *const *x) {
    Value *difference = build_binary(b, SCALAR_SUBTRACT, x[0], x[1]);
    Value *zero = build_number(b, x[0], 0);
    return build_select(b, build_binary(b, SCALAR_LESS_EQUAL, x[0], x[1]), zero, difference);
}

static Value *truncated_modulo(Builder *b, Value *const *x) {
    Value *size = magnitude(b, x[0]);
    return with_sign(b, build_binary(b, SCALAR_MODULO, size, magnitude(b, x[1])), x[0]);
}

static Value *multiply_add(Builder *b, Value *const *x) {
    return build_binary(b, SCALAR_ADD, build_binary(b, SCALAR_MULTIPLY, x[0], x[1]), x[2]);
}

static Value *multiply_out(Builder *b, Value *base, int exponent) {
    if (exponent == 1) return base;
    Value *half = multiply_out(b, base, exponent / 2);
    Value *square = build_binary(b, SCALAR_MULTIPLY, half, half);
    return exponent % 2 ? build_binary(b, SCALAR_MULTIPLY, square, base) : square;
}

static Value *power(Builder *b, Value *const *x) {
    Scalar exponent;
    if (!value_is_splat(x[1], &exponent) || exponent.real != floor(exponent.real) ||
        exponent.real == 0 || fabs(exponent.real) > LARGEST_MULTIPLIED_EXPONENT)
        return build_binary(b, SCALAR_POWER, x[0], x[1]);
    Value *product = multiply_out(b, x[0], (int)fabs(exponent.real));
    return exponent.real < 0 ? reciprocal(b, product) : product;
}

static Value *power_of_two(Builder *b, Value *const *x) {
    return build_binary(b, SCALAR_POWER, build_number(b, x[0], 2), x[0]);
}

static Value *tangent(Builder *b, Value *const *x) {
    Value *sine = build_unary(b, SCALAR_SIN, x[0]);
    return build_binary(b, SCALAR_DIVIDE, sine, build_unary(b, SCALAR_COS, x[0]));
}

/* exp(|x|) / 2, which is finite for a little longer than exp(|x|) is. */
static Value *half_exponential(Builder *b, Value *x) {
    Value *root =
        build_unary(b, SCALAR_EXP, build_with_number(b, SCALAR_MULTIPLY, magnitude(b, x), 0.5));
    return build_binary(b, SCALAR_MULTIPLY, build_with_number(b, SCALAR_MULTIPLY, root, 0.5), root);
}

static Value *hyperbolic_cosine(Builder *b, Value *const *x) {
    Value *half = half_exponential(b, x[0]);
    return build_binary(b, SCALAR_ADD, half,
                        build_with_number(b, SCALAR_MULTIPLY, reciprocal(b, half), 0.25));
}

/* exp(|x|) / 2 * (1 - exp(-2 |x|)), where expm1 keeps small results accurate. */
static Value *hyperbolic_sine(Builder *b, Value *const *x) {
    Value *half = half_exponential(b, x[0]);
    Value *factor =
        build_unary(b, SCALAR_EXPM1, build_with_number(b, SCALAR_MULTIPLY, magnitude(b, x[0]), -2));
    return with_sign(b, build_binary(b, SCALAR_MULTIPLY, half, magnitude(b, factor)), x[0]);
}

/* A function of libm. If it has no formula, it is just the operation `op`. */
typedef struct LibraryFunction {
    const char *name;
    int arity;
    ScalarOp op;
    Value *(*formula)(Builder *b, Value *const *x);
} LibraryFunction;

#define OPERATION(name, scalar)                                                                    \
    { name, 1, .op = SCALAR_##scalar }

static const LibraryFunction on_reals[] = {
    OPERATION("fabs", ABS),
    OPERATION("floor", FLOOR),
    OPERATION("rint", ROUND),
    OPERATION("nearbyint", ROUND),
    OPERATION("lrint", ROUND),
    OPERATION("sqrt", SQRT),
    OPERATION("exp", EXP),
    OPERATION("expm1", EXPM1),
    OPERATION("log", LOG),
    OPERATION("log1p", LOG1P),
    OPERATION("tanh", TANH),
    OPERATION("erf", ERF),
    OPERATION("sin", SIN),
    OPERATION("cos", COS),
    {"ceil", 1, .formula = round_up},
    {"trunc", 1, .formula = round_inwards},
    {"round", 1, .formula = round_ties_outwards},
    {"lround", 1, .formula = round_ties_outwards},
    {"exp2", 1, .formula = power_of_two},
    {"tan", 1, .formula = tangent},
    {"sinh", 1, .formula = hyperbolic_sine},
    {"cosh", 1, .formula = hyperbolic_cosine},
    {"isnan", 1, .formula = is_nan},
    {"isinf", 1, .formula = infinity_sign},
    {"isinf_sign", 1, .formula = infinity_sign},
    {"isfinite", 1, .formula = is_finite},
    {"signbit", 1, .formula = sign_bit},
    {"copysign", 2, .formula = copy_sign},
    {"fmax", 2, .formula = largest},
    {"fmin", 2, .formula = least},
    {"fdim", 2, .formula = positive_difference},
    {"fmod", 2, .formula = truncated_modulo},
    {"pow", 2, .formula = power},
    {"fma", 3, .formula = multiply_add},
};

static const LibraryFunction on_integers[] = {OPERATION("abs", ABS), OPERATION("labs", ABS),
                                              OPERATION("llabs", ABS)};

static const LibraryFunction *find(const LibraryFunction *table, int count, const char *name) {
    for (int i = 0; i < count; i++) {
        size_t length = strlen(table[i].name);
        if (!strncmp(name, table[i].name, length) &&
            (!name[length] || (table == on_reals && string_equal(name + length, "f"))))
            return &table[i];
    }
    return NULL;
}

Value *c_call_library(Builder *builder, const char *name, const CValue *arguments, int count) {
    static const char prefix[] = "__builtin_";
    if (string_equal(name, "__builtin_expect")) return arguments[0].value;
    if (!strncmp(name, prefix, strlen(prefix))) name += strlen(prefix);
    const LibraryFunction *function = find(on_reals, COUNT_OF(on_reals), name);
    CTypeKind kind = function ? C_REAL : C_SIGNED;
    if (!function) function = find(on_integers, COUNT_OF(on_integers), name);
    if (!function || function->arity != count) return NULL;
    Value *operands[3] = {0};
    for (int i = 0; i < count; i++) {
        if (arguments[i].type.kind != kind) return NULL;
        operands[i] = arguments[i].value;
    }
    return function->formula ? function->formula(builder, operands)
                             : build_unary(builder, function->op, operands[0]);
}
