/* sin and cos, from x = n pi/2 + r, with n an integer and |r| <= pi/4. */
#include "passes/math/functions.h"

#include <float.h>

/* An angle of up to 2^22 is reduced with floats, and a larger one with integers. */
enum { SMALL_ANGLE_BITS = 22 };

#define TWO_OVER_PI 0x1.45f306p-1

/* pi/2 in four parts. The first three have at most 12 bits each. */
static const double half_pi[] = {0x1.92p+0, 0x1.fb4p-12, 0x1.444p-24, 0x1.68c234p-39};

typedef struct Reduction {
    LoopOp *quadrant; /* an I32 whose low two bits are n's */
    LoopOp *r;
} Reduction;

/* n is found as a multiple of 1024 and then the rest. While |x| <= 2^22 each has at most 12 bits,
 * so their products with the parts of pi/2 are exact, with or without fused multiply-add. */
static Reduction reduce_small(LoopBuilder *builder, LoopOp *x) {
    LoopOp *coarse_rounder = loop_f32(builder, 1024 * ROUNDER);
    LoopOp *coarse_sum = scale_and_add(builder, x, TWO_OVER_PI, coarse_rounder);
    LoopOp *coarse = minus(builder, coarse_sum, coarse_rounder);
    LoopOp *r = scale_and_add(builder, coarse, -half_pi[0], x);
    r = scale_and_add(builder, coarse, -half_pi[1], r);

    LoopOp *rounder = loop_f32(builder, ROUNDER);
    LoopOp *estimate = scale_and_add(builder, coarse, -half_pi[2], r);
    LoopOp *fine_sum = scale_and_add(builder, estimate, TWO_OVER_PI, rounder);
    LoopOp *fine = minus(builder, fine_sum, rounder);
    r = scale_and_add(builder, fine, -half_pi[0], r);
    r = scale_and_add(builder, fine, -half_pi[1], r);
    r = scale_and_add(builder, coarse, -half_pi[2], r);
    r = scale_and_add(builder, fine, -half_pi[2], r);
    r = scale_and_add(builder, plus(builder, coarse, fine), -half_pi[3], r);
    return (Reduction){loop_bitcast(builder, fine_sum), r};
}

static LoopOp *either(LoopBuilder *builder, LoopOp *condition, uint64_t first, uint64_t second) {
    return loop_select(builder, condition, loop_i64(builder, (int64_t)first),
                       loop_i64(builder, (int64_t)second));
}

/* The 64 bits that start `shift` bits into the two words. */
static LoopOp *funnel_shift(LoopBuilder *builder, LoopOp *high, LoopOp *low, LoopOp *shift) {
    LoopOp *entering =
        loop_binary(builder, LOOP_SHIFT_RIGHT, with_constant(builder, LOOP_SHIFT_RIGHT, low, 1),
                    with_constant(builder, LOOP_XOR, shift, 63));
    return loop_binary(builder, LOOP_OR, loop_binary(builder, LOOP_SHIFT_LEFT, high, shift),
                       entering);
}

/* x 2/pi modulo 4, as an I64 with 62 bits of fraction, from the bits of a scalar |x| >= 2^22. This
 * is Payne and Hanek's method: x's exponent picks the 96 bits of 2/pi that matter. */
static LoopOp *quarter_turns(LoopBuilder *builder, LoopOp *bits) {
    /* The bits of 2^253 * 2/pi. */
    static const uint64_t words[] = {0x145f306dc9c882a5, 0x3f84eafa3ea69bb8, 0x1b6c52b327887208,
                                     0x3fca2c757bd778ac};
    LoopOp *wide =
        loop_convert(builder, with_constant(builder, LOOP_AND, bits, INT32_MAX), MACHINE_I64);
    LoopOp *significand = with_constant(
        builder, LOOP_OR, with_constant(builder, LOOP_AND, wide, FRACTION_MASK), FRACTION_MASK + 1);
    LoopOp *skipped = with_constant(builder, LOOP_SUBTRACT,
                                    with_constant(builder, LOOP_SHIFT_RIGHT, wide, FRACTION_BITS),
                                    EXPONENT_BIAS + SMALL_ANGLE_BITS);
    LoopOp *is_in_first = with_constant(builder, LOOP_LESS, skipped, 64), *word[3];
    for (int i = 0; i < COUNT_OF(word); i++)
        word[i] = either(builder, is_in_first, words[i], words[i + 1]);
    LoopOp *shift = with_constant(builder, LOOP_AND, skipped, 63);
    LoopOp *high = funnel_shift(builder, word[0], word[1], shift);
    LoopOp *low = with_constant(builder, LOOP_SHIFT_RIGHT,
                                funnel_shift(builder, word[1], word[2], shift), 32);
    LoopOp *turns =
        plus(builder, times(builder, significand, high),
             with_constant(builder, LOOP_SHIFT_RIGHT, times(builder, significand, low), 32));
    return loop_select(builder, with_constant(builder, LOOP_LESS, bits, 0),
                       minus(builder, loop_i64(builder, 0), turns), turns);
}

static LoopOp *small_integer_as_float(LoopBuilder *builder, LoopOp *integer) {
    return loop_convert(builder, loop_convert(builder, integer, MACHINE_I32), MACHINE_F32);
}

/* Converts a signed fraction of a quarter turn, in units of 2^-64, to radians. The angle is rounded
 * only once. */
static LoopOp *radians(LoopBuilder *builder, LoopOp *fraction) {
    const double half_pi_times_2_31 = 0xc90fdaa2;
    LoopOp *high = with_constant(builder, LOOP_SHIFT_SIGNED, fraction, 32);
    LoopOp *low = with_constant(builder, LOOP_AND, fraction, UINT32_MAX);
    LoopOp *angle =
        plus(builder, with_constant(builder, LOOP_MULTIPLY, high, half_pi_times_2_31),
             with_constant(builder, LOOP_SHIFT_RIGHT,
                           with_constant(builder, LOOP_MULTIPLY, low, half_pi_times_2_31), 32));
    LoopOp *top = with_constant(builder, LOOP_SHIFT_SIGNED, angle, 40);
    LoopOp *next = with_constant(builder, LOOP_AND,
                                 with_constant(builder, LOOP_SHIFT_RIGHT, angle, 16), 0xffffff);
    return scale_and_add(
        builder, small_integer_as_float(builder, top), 0x1p-23,
        with_constant(builder, LOOP_MULTIPLY, small_integer_as_float(builder, next), 0x1p-47));
}

/* Replaces the small reduction of a scalar x, if x is finite and too large for it. */
static Reduction reduce_large(LoopBuilder *builder, LoopOp *x, Reduction small) {
    LoopOp *size = magnitude_of(builder, x),
           *turns = quarter_turns(builder, loop_bitcast(builder, x));
    LoopOp *is_large =
        loop_binary(builder, LOOP_AND,
                    loop_binary(builder, LOOP_LESS, loop_f32(builder, 1 << SMALL_ANGLE_BITS), size),
                    with_constant(builder, LOOP_LESS_EQUAL, size, FLT_MAX));
    LoopOp *nearest = with_constant(builder, LOOP_SHIFT_RIGHT,
                                    with_constant(builder, LOOP_ADD, turns, 0x1p61), 62);
    LoopOp *r = radians(builder, with_constant(builder, LOOP_SHIFT_LEFT, turns, 2));
    return (Reduction){
        loop_select(builder, is_large, loop_convert(builder, nearest, MACHINE_I32), small.quadrant),
        loop_select(builder, is_large, r, small.r)};
}

static LoopOp *spill(LoopBuilder *builder, LoopOp *vector, const char *name) {
    LoopOp *array =
        loop_local_array(builder, vector->type.machine, builder->function->target->lanes, name);
    loop_store(builder, array, loop_i64(builder, 0), vector, NULL);
    return array;
}

static Reduction reduce_large_lanes(LoopBuilder *builder, LoopOp *x, Reduction small) {
    LoopOp *angles = spill(builder, x, "angles"),
           *quadrants = spill(builder, small.quadrant, "quadrants"),
           *rests = spill(builder, small.r, "rests"), *zero = loop_i64(builder, 0);
    LoopOp *lane =
        loop_for(builder, "lane", zero, loop_i64(builder, builder->function->target->lanes), 1)
            ->counter;
    Reduction one = {loop_load(builder, quadrants, lane), loop_load(builder, rests, lane)};
    one = reduce_large(builder, loop_load(builder, angles, lane), one);
    loop_store(builder, quadrants, lane, one.quadrant, NULL);
    loop_store(builder, rests, lane, one.r, NULL);
    loop_close(builder);
    LoopOp *quadrant = loop_load_vector(builder, quadrants, zero, NULL);
    return (Reduction){quadrant, loop_load_vector(builder, rests, zero, NULL)};
}

/* Large angles are rare, and so are dealt with behind a branch, a lane at a time. */
static Reduction reduce(LoopBuilder *builder, LoopOp *x) {
    Reduction small = reduce_small(builder, x);
    LoopOp *quadrant = loop_variable(builder, small.quadrant, "quadrant");
    LoopOp *r = loop_variable(builder, small.r, "r");
    LoopOp *largest = largest_lane(builder, loop_bitcast(builder, magnitude_of(builder, x)));
    LoopOp *limit = loop_i32(builder, (EXPONENT_BIAS + SMALL_ANGLE_BITS) << FRACTION_BITS);
    loop_if(builder, loop_binary(builder, LOOP_LESS, limit, largest));
    Reduction large = (x->type.is_vector ? reduce_large_lanes : reduce_large)(builder, x, small);
    loop_assign(builder, quadrant, large.quadrant);
    loop_assign(builder, r, large.r);
    loop_close(builder);
    LoopOp *found = loop_read(builder, quadrant);
    return (Reduction){found, loop_read(builder, r)};
}

/* sin(quadrant pi/2 + r). */
static LoopOp *reduced_sin(LoopBuilder *builder, LoopOp *quadrant, LoopOp *r) {
    /* These polynomials in r^2 hold for |r| <= 0.79. They give sin(r) / r within 4.2e-9, and cos(r)
     * within 1.3e-10. */
    static const double sin_over_r[] = {1, -0x1.555544p-3, 0x1.1106c6p-7, -0x1.991c28p-13};
    static const double cos_r[] = {1, -0x1p-1, 0x1.55554ap-5, -0x1.6c0c1ep-10, 0x1.99e336p-16};
    LoopOp *square = times(builder, r, r);
    LoopOp *sine = times(builder, r, polynomial(builder, square, sin_over_r, COUNT_OF(sin_over_r)));
    LoopOp *cosine = polynomial(builder, square, cos_r, COUNT_OF(cos_r));
    LoopOp *parity = with_constant(builder, LOOP_AND, quadrant, 1);
    LoopOp *result =
        loop_select(builder, with_constant(builder, LOOP_EQUAL, parity, 0), sine, cosine);
    return flip_sign(builder, result, with_constant(builder, LOOP_SHIFT_LEFT, quadrant, 30));
}

LoopOp *elementary_sin(LoopBuilder *builder, LoopOp *x) {
    Reduction reduction = reduce(builder, x);
    return reduced_sin(builder, reduction.quadrant, reduction.r);
}

LoopOp *elementary_cos(LoopBuilder *builder, LoopOp *x) {
    Reduction reduction = reduce(builder, x);
    LoopOp *next_quadrant = with_constant(builder, LOOP_ADD, reduction.quadrant, 1);
    return reduced_sin(builder, next_quadrant, reduction.r);
}
