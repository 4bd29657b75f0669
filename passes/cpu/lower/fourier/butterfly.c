#include "passes/cpu/lower/fourier/butterfly.h"

#include "passes/cpu/fourier.h"
#include "passes/math/formula.h"

#include <math.h>

static bool is_negated(const LoopOp *value) {
    return value->kind == LOOP_NEGATE;
}

static LoopOp *negated(LoopBuilder *builder, LoopOp *value) {
    return is_negated(value) ? value->operands.items[0] : loop_unary(builder, LOOP_NEGATE, value);
}

/* Returns the operand of a negation, or else the value, if that is a multiple of another; or NULL.
 */
static LoopOp *multiple_in(LoopOp *value) {
    if (is_negated(value)) value = value->operands.items[0];
    return value->kind == LOOP_MULTIPLY && value->operands.items[1]->kind == LOOP_CONSTANT ? value
                                                                                           : NULL;
}

/* An operand's sign or constant factor becomes part of the operation, and so is free. */
static LoopOp *sum_of(LoopBuilder *builder, LoopOp *left, LoopOp *right) {
    const LoopOp *multiple = multiple_in(right);
    if (multiple && builder->function->target->has_fused_multiply_add) {
        double factor = multiple->operands.items[1]->constant.real;
        return scale_and_add(builder, multiple->operands.items[0],
                             is_negated(right) ? -factor : factor, left);
    }
    if (is_negated(right)) return minus(builder, left, negated(builder, right));
    return is_negated(left) ? minus(builder, right, negated(builder, left))
                            : plus(builder, left, right);
}

Complex complex_add(LoopBuilder *builder, Complex left, Complex right) {
    LoopOp *re = sum_of(builder, left.re, right.re);
    return (Complex){re, sum_of(builder, left.im, right.im)};
}

Complex complex_subtract(LoopBuilder *builder, Complex left, Complex right) {
    LoopOp *re = negated(builder, right.re);
    return complex_add(builder, left, (Complex){re, negated(builder, right.im)});
}

Complex complex_multiply(LoopBuilder *builder, Complex left, Complex right) {
    LoopOp *re = loop_multiply_add(builder, left.re, right.re,
                                   negated(builder, times(builder, left.im, right.im)));
    return (Complex){
        re, loop_multiply_add(builder, left.re, right.im, times(builder, left.im, right.re))};
}

Complex complex_scale_and_add(LoopBuilder *builder, Complex value, double factor, Complex addend) {
    LoopOp *re = scale_and_add(builder, value.re, factor, addend.re);
    return (Complex){re, scale_and_add(builder, value.im, factor, addend.im)};
}

static Complex scaled(LoopBuilder *builder, Complex value, double factor) {
    LoopOp *re = with_constant(builder, LOOP_MULTIPLY, value.re, factor);
    return (Complex){re, with_constant(builder, LOOP_MULTIPLY, value.im, factor)};
}

static Complex times_minus_i(LoopBuilder *builder, Complex value) {
    return (Complex){value.im, negated(builder, value.re)};
}

static double angle_of(int power, int order) {
    return 2 * acos(-1) * power / order;
}

/* Multiplies by a power of the root of unity of this order. The cosine is taken out as a factor,
 * for the next sum to absorb. */
static Complex rotated(LoopBuilder *builder, Complex value, int power, int order) {
    for (; 4 * power >= order && order % 4 == 0; power -= order / 4)
        value = times_minus_i(builder, value);
    if (!power) return value;
    double angle = angle_of(power, order);
    Complex turned = times_minus_i(builder, value);
    return scaled(builder,
                  8 * power == order ? complex_add(builder, value, turned)
                                     : complex_scale_and_add(builder, turned, tan(angle), value),
                  cos(angle));
}

/* Frequencies k and radix - k share their sums over the pairs of points that mirror each other. */
static void emit_odd_butterfly(LoopBuilder *builder, Complex *points, int radix) {
    Complex first = points[0], sums[LARGEST_RADIX], differences[LARGEST_RADIX];
    for (int i = 1; 2 * i < radix; i++) {
        sums[i] = complex_add(builder, points[i], points[radix - i]);
        differences[i] = complex_subtract(builder, points[i], points[radix - i]);
        points[0] = complex_add(builder, points[0], sums[i]);
    }
    for (int k = 1; 2 * k < radix; k++) {
        Complex even = first, odd = scaled(builder, differences[1], sin(angle_of(k, radix)));
        for (int i = 1; 2 * i < radix; i++) {
            double angle = angle_of(i * k, radix);
            even = complex_scale_and_add(builder, sums[i], cos(angle), even);
            if (i > 1) odd = complex_scale_and_add(builder, differences[i], sin(angle), odd);
        }
        odd = times_minus_i(builder, odd);
        points[k] = complex_add(builder, even, odd);
        points[radix - k] = complex_subtract(builder, even, odd);
    }
}

/* Transforms the columns of a matrix of points, rotates each, and transforms the rows. */
static void emit_composite_butterfly(LoopBuilder *builder, Complex *points, int rows, int columns) {
    Complex matrix[LARGEST_RADIX], line[LARGEST_RADIX];
    for (int column = 0; column < columns; column++) {
        for (int row = 0; row < rows; row++)
            line[row] = points[row * columns + column];
        emit_butterfly(builder, line, rows);
        for (int row = 0; row < rows; row++)
            matrix[row * columns + column] =
                rotated(builder, line[row], row * column, rows * columns);
    }
    for (int row = 0, first = 0; row < rows; row++, first += columns) {
        emit_butterfly(builder, &matrix[first], columns);
        for (int column = 0; column < columns; column++)
            points[column * rows + row] = matrix[first + column];
    }
}

void emit_butterfly(LoopBuilder *builder, Complex *points, int radix) {
    int factor = radix % 4 || radix == 4 ? 2 : 4;
    while (factor < radix && radix % factor)
        factor++;
    if (factor < radix) {
        emit_composite_butterfly(builder, points, factor, radix / factor);
    } else if (radix == 2) {
        Complex sum = complex_add(builder, points[0], points[1]);
        points[1] = complex_subtract(builder, points[0], points[1]);
        points[0] = sum;
    } else {
        emit_odd_butterfly(builder, points, radix);
    }
}
