/* Payne and Hanek's method: x's exponent picks the bits of 2/pi that matter, and integers multiply
 * them by its significand. That gives x 2/pi modulo 4, which counts quarter turns. */
#include "passes/math/large_angles.h"

#include "passes/math/wide.h"

enum { WORD_BITS = 64, HALF_WORD_BITS = 32, TURN_FRACTION_BITS = 62, MOST_WORDS = 3 };

/* 2/pi, with the point 67 bits in. */
static const uint64_t two_over_pi[] = {0,
                                       0x145f306dc9c882a5,
                                       0x3f84eafa3ea69bb8,
                                       0x1b6c52b327887208,
                                       0x3fca2c757bd778ac,
                                       0x36e48dc74849ba5c,
                                       0x00c925dd413a3243,
                                       0x9fc3bd63962534e7,
                                       0xdd1046bea5d76890,
                                       0x9d338e04d68befc8,
                                       0x27323ac7306a673e,
                                       0x93908bf177bf2507,
                                       0x63ff12fffbc0b301,
                                       0xfde5e2316b414da3,
                                       0xeda6cfd9e4f96136,
                                       0xe9e8c7ecd3cbfd45,
                                       0xaea4f758fd7cbe2f,
                                       0x67a0e73ef14a525d,
                                       0x4d7f6bf623f1aba1,
                                       0x0ac06608df8f6d75};

static LoopOp *shifted_down(LoopBuilder *builder, LoopOp *word, int count) {
    return with_constant(builder, LOOP_SHIFT_RIGHT, word, count);
}

static LoopOp *low_bits(LoopBuilder *builder, LoopOp *word, int count) {
    return with_integer(builder, LOOP_AND, word, (INT64_C(1) << count) - 1);
}

/* The 64 bits that start `shift` bits into the two words. */
static LoopOp *funnel_shift(LoopBuilder *builder, LoopOp *high, LoopOp *low, LoopOp *shift) {
    LoopOp *entering = loop_binary(builder, LOOP_SHIFT_RIGHT, shifted_down(builder, low, 1),
                                   with_constant(builder, LOOP_XOR, shift, WORD_BITS - 1));
    return loop_binary(builder, LOOP_OR, loop_binary(builder, LOOP_SHIFT_LEFT, high, shift),
                       entering);
}

/* The quarter turns of |x| are significand * words, with the point two bits into the first word. */
typedef struct Factors {
    LoopOp *significand, *words[MOST_WORDS];
} Factors;

static Factors factors_of(LoopBuilder *builder, LoopOp *x, int word_count) {
    const FloatFormat *format = format_of(x);
    int offset = WORD_BITS + 1 - format->bias - format->fraction_bits;
    int length = (2 * format->bias + 1 + offset) / WORD_BITS + word_count + 1;
    LoopOp *table = loop_local_array(builder, MACHINE_I64, length, "two_over_pi");
    for (int i = 0; i < length; i++)
        loop_store(builder, table, loop_i64(builder, i), loop_i64(builder, (int64_t)two_over_pi[i]),
                   NULL);

    LoopOp *bits =
        loop_convert(builder, loop_bitcast(builder, magnitude_of(builder, x)), MACHINE_I64);
    LoopOp *field = shifted_down(builder, bits, format->fraction_bits);
    LoopOp *skipped = at_least(builder, with_constant(builder, LOOP_ADD, field, offset), 0);
    LoopOp *first = shifted_down(builder, skipped, 6), *shift = low_bits(builder, skipped, 6);
    LoopOp *fraction = low_bits(builder, bits, format->fraction_bits);
    Factors factors = {.significand =
                           with_constant(builder, LOOP_OR, fraction, 1 / format->epsilon)};
    LoopOp *word = loop_load(builder, table, first);
    for (int i = 0; i < word_count; i++) {
        LoopOp *next = loop_load(builder, table, with_constant(builder, LOOP_ADD, first, i + 1));
        factors.words[i] = funnel_shift(builder, word, next, shift);
        word = next;
    }
    return factors;
}

static LoopOp *nearest_quadrant(LoopBuilder *builder, LoopOp *turns) {
    return shifted_down(builder, with_constant(builder, LOOP_ADD, turns, 0x1p61),
                        TURN_FRACTION_BITS);
}

static LoopOp *negated_where(LoopBuilder *builder, LoopOp *condition, LoopOp *word) {
    return loop_select(builder, condition, minus(builder, loop_i64(builder, 0), word), word);
}

static LoopOp *small_integer_as_float(LoopBuilder *builder, LoopOp *integer) {
    return loop_convert(builder, loop_convert(builder, integer, MACHINE_I32), MACHINE_F32);
}

/* Converts a signed fraction of a quarter turn, in units of 2^-64, to radians. The angle is rounded
 * only once. */
static LoopOp *radians_f32(LoopBuilder *builder, LoopOp *fraction) {
    const double half_pi_times_2_31 = 0xc90fdaa2;
    LoopOp *high = with_constant(builder, LOOP_SHIFT_SIGNED, fraction, HALF_WORD_BITS);
    LoopOp *low = low_bits(builder, fraction, HALF_WORD_BITS);
    high = with_constant(builder, LOOP_MULTIPLY, high, half_pi_times_2_31);
    low = with_constant(builder, LOOP_MULTIPLY, low, half_pi_times_2_31);
    LoopOp *angle = plus(builder, high, shifted_down(builder, low, HALF_WORD_BITS));
    LoopOp *top = with_constant(builder, LOOP_SHIFT_SIGNED, angle, 40);
    LoopOp *next = low_bits(builder, shifted_down(builder, angle, 16), 24);
    next = with_constant(builder, LOOP_MULTIPLY, small_integer_as_float(builder, next), 0x1p-47);
    return scale_and_add(builder, small_integer_as_float(builder, top), 0x1p-23, next);
}

/* 96 bits of 2/pi are enough. */
static Reduction reduce_f32(LoopBuilder *builder, LoopOp *x, LoopOp *is_negative) {
    Factors factors = factors_of(builder, x, 2);
    LoopOp *low = times(builder, factors.significand,
                        shifted_down(builder, factors.words[1], HALF_WORD_BITS));
    LoopOp *turns = times(builder, factors.significand, factors.words[0]);
    turns = plus(builder, turns, shifted_down(builder, low, HALF_WORD_BITS));
    turns = negated_where(builder, is_negative, turns);
    LoopOp *r = radians_f32(builder, with_constant(builder, LOOP_SHIFT_LEFT, turns, 2));
    return (Reduction){loop_convert(builder, nearest_quadrant(builder, turns), MACHINE_I32), r};
}

/* The high word of left * right + addend, all unsigned. No partial sum overflows. */
static LoopOp *high_word(LoopBuilder *builder, LoopOp *left, LoopOp *right, LoopOp *addend) {
    LoopOp *words[] = {left, right, addend}, *high[COUNT_OF(words)], *low[COUNT_OF(words)];
    for (int i = 0; i < COUNT_OF(words); i++) {
        high[i] = shifted_down(builder, words[i], HALF_WORD_BITS);
        low[i] = low_bits(builder, words[i], HALF_WORD_BITS);
    }
    LoopOp *bottom = plus(builder, times(builder, low[0], low[1]), low[2]);
    LoopOp *middle = plus(builder, times(builder, low[0], high[1]), high[2]);
    middle = plus(builder, middle, shifted_down(builder, bottom, HALF_WORD_BITS));
    LoopOp *other = times(builder, high[0], low[1]);
    other = plus(builder, other, low_bits(builder, middle, HALF_WORD_BITS));
    LoopOp *top = times(builder, high[0], high[1]);
    top = plus(builder, top, shifted_down(builder, middle, HALF_WORD_BITS));
    return plus(builder, top, shifted_down(builder, other, HALF_WORD_BITS));
}

static LoopOp *scaled_integer(LoopBuilder *builder, LoopOp *integer, double scale) {
    return with_constant(builder, LOOP_MULTIPLY, loop_convert(builder, integer, MACHINE_F64),
                         scale);
}

/* Converts the signed fraction of a quarter turn in two words to radians. It goes in three pieces,
 * each of which an f64 holds. */
static LoopOp *radians_f64(LoopBuilder *builder, LoopOp *high, LoopOp *low) {
    LoopOp *top = with_constant(builder, LOOP_SHIFT_LEFT, high, 2);
    top = scaled_integer(builder, with_constant(builder, LOOP_SHIFT_SIGNED, top, 12), 0x1p-52);
    LoopOp *middle = low_bits(builder, funnel_shift(builder, high, low, loop_i64(builder, 42)), 52);
    Wide fraction = exact_sum(builder, top, scaled_integer(builder, middle, 0x1p-104));
    LoopOp *bottom = scaled_integer(builder, low_bits(builder, low, 22), 0x1p-126);
    fraction.low = plus(builder, fraction.low, bottom);
    Wide half_pi = {constant_like(builder, top, 0x1.921fb54442d18p+0),
                    constant_like(builder, top, 0x1.1a62633145c07p-54)};
    Wide angle = wide_product(builder, fraction, half_pi);
    return plus(builder, angle.high, angle.low);
}

/* No f64 is within 2^-62 of a whole number of quarter turns, so 126 bits of fraction are enough. */
static Reduction reduce_f64(LoopBuilder *builder, LoopOp *x, LoopOp *is_negative) {
    Factors factors = factors_of(builder, x, MOST_WORDS);
    LoopOp *significand = factors.significand;
    LoopOp *carry = high_word(builder, significand, factors.words[2], loop_i64(builder, 0));
    LoopOp *low = plus(builder, times(builder, significand, factors.words[1]), carry);
    carry = high_word(builder, significand, factors.words[1], carry);
    LoopOp *high = plus(builder, times(builder, significand, factors.words[0]), carry);
    LoopOp *r = flip_sign(builder, radians_f64(builder, high, low), loop_bitcast(builder, x));
    return (Reduction){negated_where(builder, is_negative, nearest_quadrant(builder, high)), r};
}

Reduction reduce_large_angle(LoopBuilder *builder, LoopOp *x) {
    LoopOp *is_negative = with_constant(builder, LOOP_LESS, loop_bitcast(builder, x), 0);
    return (is_double(x) ? reduce_f64 : reduce_f32)(builder, x, is_negative);
}
