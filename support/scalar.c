#include "support/scalar.h"

#include "support/half.h"
#include "support/integer.h"

#include <assert.h>
#include <math.h>

const ScalarInfo *scalar_info(ScalarOp op) {
    static const ScalarInfo table[] = {
#define X(enumerator, name, arity, takes, cost) {name, arity, takes, cost},
        SCALAR_OPS(X)
#undef X
    };
    return &table[op];
}

bool scalar_is_comparison(ScalarOp op) {
    return op >= SCALAR_EQUAL && op <= SCALAR_LESS_EQUAL;
}

bool scalar_is_combiner(ScalarOp op) {
    return op == SCALAR_ADD || op == SCALAR_MULTIPLY || op == SCALAR_MIN || op == SCALAR_MAX ||
           op == SCALAR_AND || op == SCALAR_OR;
}

bool scalar_is_commutative(ScalarOp op) {
    return scalar_is_combiner(op) || op == SCALAR_XOR || op == SCALAR_EQUAL ||
           op == SCALAR_NOT_EQUAL;
}

Scalar scalar_identity(ScalarOp combiner, Element element) {
    switch (combiner) {
    case SCALAR_MULTIPLY: return scalar_from_double(element, 1);
    case SCALAR_MIN: return scalar_from_double(element, INFINITY);
    case SCALAR_MAX: return scalar_from_double(element, -INFINITY);
    case SCALAR_AND: return scalar_from_double(element, -1);
    default: return scalar_from_double(element, 0);
    }
}

Scalar scalar_from_double(Element element, double value) {
    if (element_is_half(element)) return (Scalar){.real = round_to_half((float)value, element)};
    if (element_is_float(element)) return (Scalar){.real = value};
    if (element == ELEMENT_BOOL) return (Scalar){.integer = value != 0};
    bool is_signed = element_kind(element) == KIND_SIGNED;
    int64_t most = (int64_t)(UINT64_MAX >> (64 - 8 * element_bytes(element) + is_signed));
    int64_t least = is_signed ? -most - 1 : 0;
    if (value >= (double)most) return (Scalar){.integer = most};
    if (value <= (double)least) return (Scalar){.integer = least};
    return (Scalar){.integer = isnan(value) ? 0 : (int64_t)value};
}

double scalar_to_double(Element element, Scalar value) {
    return element_is_float(element) ? value.real : (double)value.integer;
}

Scalar scalar_round(Element element, Scalar value) {
    if (element_is_half(element)) return scalar_from_double(element, value.real);
    return element == ELEMENT_F32 ? (Scalar){.real = (float)value.real} : value;
}

static Scalar wrap(Element element, uint64_t bits) {
    if (element == ELEMENT_BOOL) return (Scalar){.integer = (int64_t)(bits & 1)};
    int spare = 64 - 8 * element_bytes(element);
    bits <<= spare;
    return (Scalar){.integer = element_kind(element) == KIND_SIGNED ? (int64_t)bits >> spare
                                                                    : (int64_t)(bits >> spare)};
}

/* The bytes of any element. */
typedef union Native {
    float f32;
    double f64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
} Native;

Scalar scalar_load(Element element, const void *memory, int64_t index) {
    Native raw = {.u64 = 0};
    int bytes = element_bytes(element);
    memcpy(&raw, (const char *)memory + index * bytes, (size_t)bytes);
    switch (element) {
    case ELEMENT_F32: return (Scalar){.real = raw.f32};
    case ELEMENT_F64: return (Scalar){.real = raw.f64};
    case ELEMENT_F16: return (Scalar){.real = float_from_half(raw.u16)};
    case ELEMENT_BF16: return (Scalar){.real = float_from_bits((uint32_t)raw.u16 << 16)};
    case ELEMENT_BOOL: return (Scalar){.integer = raw.u8 != 0};
    default:
        return wrap(element, bytes == 1   ? raw.u8
                             : bytes == 2 ? raw.u16
                             : bytes == 4 ? raw.u32
                                          : raw.u64);
    }
}

void scalar_store(Element element, void *memory, int64_t index, Scalar value) {
    Native raw = {.u64 = (uint64_t)value.integer};
    int bytes = element_bytes(element);
    if (element_is_half(element))
        raw.u16 = narrowed_bits(round_to_half((float)value.real, element), element);
    else if (element == ELEMENT_F32)
        raw.f32 = (float)value.real;
    else if (bytes == 4)
        raw.u32 = (uint32_t)value.integer;
    else if (bytes == 2)
        raw.u16 = (uint16_t)value.integer;
    else if (bytes == 1)
        raw.u8 = element == ELEMENT_BOOL ? value.integer != 0 : (uint8_t)value.integer;
    memcpy((char *)memory + index * bytes, &raw, (size_t)bytes);
}

Scalar scalar_convert(Element from, Element to, Scalar value) {
    if (!element_is_float(from) && !element_is_float(to) && to != ELEMENT_BOOL)
        return wrap(to, (uint64_t)value.integer);
    Scalar converted = scalar_from_double(to, scalar_to_double(from, value));
    return from == ELEMENT_F64 ? scalar_round(to, converted) : converted;
}

static double real_modulo(double x, double y) {
    double remainder = fmod(x, y);
    return remainder != 0 && (remainder < 0) != (y < 0) ? remainder + y : remainder;
}

/* floor(x / y) won't do, since the division may round up to a whole number. A remainder equals the
 * divisor only where x is negative and too small to register beside it. */
static double real_quotient(double x, double y) {
    double remainder = real_modulo(x, y);
    if (remainder == y) return -1;
    return isnan(remainder) ? x / y : nearbyint((x - remainder) / y);
}

static double evaluate_real(ScalarOp op, double x, double y) {
    switch (op) {
    case SCALAR_NEGATE: return -x;
    case SCALAR_ABS: return fabs(x);
    case SCALAR_FLOOR: return floor(x);
    case SCALAR_ROUND: return nearbyint(x);
    case SCALAR_SQRT: return sqrt(x);
    case SCALAR_EXP: return exp(x);
    case SCALAR_EXPM1: return expm1(x);
    case SCALAR_LOG: return log(x);
    case SCALAR_LOG1P: return log1p(x);
    case SCALAR_TANH: return tanh(x);
    case SCALAR_SIGMOID: return 1 / (1 + exp(-x));
    case SCALAR_ERF: return erf(x);
    case SCALAR_SIN: return sin(x);
    case SCALAR_COS: return cos(x);
    case SCALAR_ADD: return x + y;
    case SCALAR_SUBTRACT: return x - y;
    case SCALAR_MULTIPLY: return x * y;
    case SCALAR_DIVIDE: return x / y;
    case SCALAR_MODULO: return real_modulo(x, y);
    case SCALAR_FLOOR_DIVIDE: return real_quotient(x, y);
    case SCALAR_POWER: return pow(x, y);
    case SCALAR_MIN: return isnan(x) || x < y ? x : y;
    default: assert(op == SCALAR_MAX); return isnan(x) || x > y ? x : y;
    }
}

static uint64_t integer_quotient(int64_t x, int64_t y) {
    if (y == -1) return -(uint64_t)x;
    return y ? (uint64_t)floor_divide(x, y) : 0;
}

static uint64_t evaluate_integer(ScalarOp op, int width, int64_t signed_x, int64_t signed_y) {
    uint64_t x = (uint64_t)signed_x, y = (uint64_t)signed_y;
    switch (op) {
    case SCALAR_NEGATE: return -x;
    case SCALAR_ABS: return signed_x < 0 ? -x : x;
    case SCALAR_NOT: return ~x;
    case SCALAR_ADD: return x + y;
    case SCALAR_SUBTRACT: return x - y;
    case SCALAR_MULTIPLY: return x * y;
    case SCALAR_MULTIPLY_HIGH: return x * y >> 32;
    case SCALAR_DIVIDE: return integer_quotient(signed_x, signed_y);
    case SCALAR_MODULO: return x - y * integer_quotient(signed_x, signed_y);
    case SCALAR_MIN: return signed_x < signed_y ? x : y;
    case SCALAR_MAX: return signed_x > signed_y ? x : y;
    case SCALAR_AND: return x & y;
    case SCALAR_OR: return x | y;
    case SCALAR_XOR: return x ^ y;
    case SCALAR_SHIFT_LEFT: return x << y % (unsigned)width;
    default:
        assert(op == SCALAR_SHIFT_RIGHT);
        return (x & UINT64_MAX >> (64 - width)) >> y % (unsigned)width;
    }
}

static bool compare(ScalarOp op, Element element, Scalar x, Scalar y) {
    bool less = element_is_float(element) ? x.real < y.real : x.integer < y.integer;
    bool equal = element_is_float(element) ? x.real == y.real : x.integer == y.integer;
    switch (op) {
    case SCALAR_EQUAL: return equal;
    case SCALAR_NOT_EQUAL: return !equal;
    case SCALAR_LESS: return less;
    default: return less || equal;
    }
}

Scalar scalar_evaluate(ScalarOp op, Element element, const Scalar *operands) {
    if (op == SCALAR_SELECT) return operands[operands[0].integer ? 1 : 2];
    Scalar x = operands[0], y = operands[scalar_info(op)->arity - 1];
    if (scalar_is_comparison(op)) return (Scalar){.integer = compare(op, element, x, y)};
    if (element_is_float(element)) return (Scalar){.real = evaluate_real(op, x.real, y.real)};
    return wrap(element, evaluate_integer(op, 8 * element_bytes(element), x.integer, y.integer));
}

bool scalar_is_stepped(ScalarOp op, Element result) {
    return op == SCALAR_FLOOR || op == SCALAR_ROUND || op == SCALAR_FLOOR_DIVIDE ||
           !element_is_float(result);
}

Scalar scalar_apply(ScalarOp op, Element operand, Element result, const Scalar *operands) {
    Scalar rounded[3] = {{0}};
    if (operand == ELEMENT_F32 && (op == SCALAR_CONVERT || scalar_is_stepped(op, result))) {
        for (int i = 0; i < scalar_info(op)->arity; i++)
            rounded[i] = scalar_round(operand, operands[i]);
        operands = rounded;
    }
    return op == SCALAR_CONVERT ? scalar_convert(operand, result, operands[0])
                                : scalar_evaluate(op, operand, operands);
}
