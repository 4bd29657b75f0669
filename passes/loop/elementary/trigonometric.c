/* sin and cos, from x = n pi/2 + r, with n an integer and |r| <= pi/4. */
#include "passes/loop/elementary/functions.h"

#define TWO_OVER_PI 0x1.45f306p-1

/* pi/2 in four parts. The first three have at most 12 bits each. */
static const double half_pi[] = {0x1.92p+0, 0x1.fb4p-12, 0x1.444p-24, 0x1.68c234p-39};

typedef struct Reduction {
    LoopOp *quadrant; /* an I32 whose low two bits are n's */
    LoopOp *r;
} Reduction;

/* n is found as a multiple of 1024 and then the rest. While |x| <= 2^22 each has at most 12 bits,
 * so their products with the parts of pi/2 are exact, with or without fused multiply-add. */
static Reduction reduce(LoopBuilder *builder, LoopOp *x) {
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
    /* A huge x has no meaningful angle, but still gives a point on the unit circle. */
    return (Reduction){loop_bitcast(builder, fine_sum), clamp_between(builder, r, -0.79, 0.79)};
}

/* sin(quadrant pi/2 + r). */
static LoopOp *reduced_sin(LoopBuilder *builder, LoopOp *quadrant, LoopOp *r) {
    /* In powers of r^2, for |r| <= 0.79: sin(r) / r within 4.2e-9, and cos(r) within 1.3e-10. */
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
