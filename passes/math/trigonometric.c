/* sin and cos, from x = n pi/2 + r, with n an integer and |r| <= pi/4. */
#include "passes/math/functions.h"
#include "passes/math/large_angles.h"

#include <math.h>

#define TWO_OVER_PI 0x1.45f306dc9c883p-1

/* n is found as a multiple of 1024 and then the rest. While |x| <= 2^22 each has at most 12 bits,
 * so their products with the parts of pi/2 are exact, with or without fused multiply-add. */
static Reduction reduce_small_f32(LoopBuilder *builder, LoopOp *x) {
    /* pi/2 in four parts. The first three have at most 12 bits each. */
    static const double half_pi[] = {0x1.92p+0, 0x1.fb4p-12, 0x1.444p-24, 0x1.68c234p-39};
    LoopOp *coarse_rounder = loop_f32(builder, 1024 * format_of(x)->rounder);
    LoopOp *coarse_sum = scale_and_add(builder, x, TWO_OVER_PI, coarse_rounder);
    LoopOp *coarse = minus(builder, coarse_sum, coarse_rounder);
    LoopOp *r = scale_and_add(builder, coarse, -half_pi[0], x);
    r = scale_and_add(builder, coarse, -half_pi[1], r);

    LoopOp *rounder = loop_f32(builder, format_of(x)->rounder);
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

/* While |x| <= 2^26, n has at most 26 bits, and the first three parts of pi/2 have 27. */
static Reduction reduce_small_f64(LoopBuilder *builder, LoopOp *x) {
    static const double half_pi[] = {0x1.921fb54p+0, 0x1.10b461p-30, 0x1.a62633p-58,
                                     0x1.45c06e0e68948p-86};
    LoopOp *rounder = constant_like(builder, x, format_of(x)->rounder);
    LoopOp *sum = scale_and_add(builder, x, TWO_OVER_PI, rounder);
    LoopOp *n = minus(builder, sum, rounder), *r = x;
    for (int i = 0; i < COUNT_OF(half_pi); i++)
        r = scale_and_add(builder, n, -half_pi[i], r);
    return (Reduction){loop_bitcast(builder, sum), r};
}

/* Replaces the small reduction of a scalar x, if x is finite and too large for it. */
static Reduction reduce_large(LoopBuilder *builder, LoopOp *x, Reduction small) {
    LoopOp *size = magnitude_of(builder, x);
    LoopOp *limit = constant_like(builder, x, 1 << small_angle_bits(x));
    LoopOp *is_finite = with_constant(builder, LOOP_LESS_EQUAL, size, format_of(x)->most);
    LoopOp *is_large =
        loop_binary(builder, LOOP_AND, loop_binary(builder, LOOP_LESS, limit, size), is_finite);
    Reduction large = reduce_large_angle(builder, x);
    LoopOp *quadrant = loop_select(builder, is_large, large.quadrant, small.quadrant);
    return (Reduction){quadrant, loop_select(builder, is_large, large.r, small.r)};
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
    Reduction small = (is_double(x) ? reduce_small_f64 : reduce_small_f32)(builder, x);
    LoopOp *quadrant = loop_variable(builder, small.quadrant, "quadrant");
    LoopOp *r = loop_variable(builder, small.r, "r");
    LoopOp *largest = largest_lane(builder, loop_bitcast(builder, magnitude_of(builder, x)));
    const FloatFormat *format = format_of(x);
    LoopOp *limit = constant_like(builder, largest,
                                  ldexp(format->bias + small_angle_bits(x), format->fraction_bits));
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
    /* These polynomials in r^2 hold for |r| <= 0.79. They give sin(r) / r within 4.2e-9 and cos(r)
     * within 1.3e-10 for an f32, and within 4.1e-18 and 6.2e-20 for an f64. */
    static const Polynomial sin_over_r[] = {{1, -0x1.555544p-3, 0x1.1106c6p-7, -0x1.991c28p-13},
                                            {1, -0x1.5555555555547p-3, 0x1.111111110f595p-7,
                                             -0x1.a01a019bb443cp-13, 0x1.71de352630d51p-19,
                                             -0x1.ae5e25f203b9bp-26, 0x1.5d803d212b417p-33}};
    static const Polynomial cos_r[] = {{1, -0x1p-1, 0x1.55554ap-5, -0x1.6c0c1ep-10, 0x1.99e336p-16},
                                       {1, -0x1p-1, 0x1.555555555554ap-5, -0x1.6c16c16c14df7p-10,
                                        0x1.a01a019c5acp-16, -0x1.27e4f7cbd0e3ep-22,
                                        0x1.1ee9c21bd4d94p-29, -0x1.8f992855fabcbp-37}};
    LoopOp *square = times(builder, r, r);
    LoopOp *sine = times(builder, r, polynomial(builder, square, sin_over_r[is_double(r)]));
    LoopOp *cosine = polynomial(builder, square, cos_r[is_double(r)]);
    LoopOp *parity = with_constant(builder, LOOP_AND, quadrant, 1);
    LoopOp *result =
        loop_select(builder, with_constant(builder, LOOP_EQUAL, parity, 0), sine, cosine);
    return flip_sign(builder, result,
                     with_constant(builder, LOOP_SHIFT_LEFT, quadrant, format_of(r)->width - 2));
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
