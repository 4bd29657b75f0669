/* A Fourier transform of any length, as a convolution of a convenient one (Bluestein's algorithm).
 *
 *     X = fourier x           ->          c[n] = exp(-i pi n^2 / N)
 *                                         X = c * convolve(c * x, conj(c))
 *
 * That holds since 2 n k = n^2 + k^2 - (k - n)^2. The convolution is circular, over enough points
 * that its ends don't meet, and is a product of spectra. */
#include "passes/signal/signal.h"

static Value *build_sizes_like(Builder *builder, const Size *size, const Value *like) {
    return build_broadcast_to(builder,
                              build_convert(builder, build_size(builder, size), like->type.element),
                              like->type.shape);
}

static Parts build_chirp(Builder *builder, Value *positions, const Size *length, bool conjugate) {
    Parts chirp =
        build_roots_of_unity(builder, build_binary(builder, SCALAR_MULTIPLY, positions, positions),
                             size_scale(length, 2));
    return conjugate ? build_conjugate(builder, chirp) : chirp;
}

/* The filter has the chirp's conjugate at both ends, and includes the convolution's normalisation.
 */
static Value *build_filter(Builder *builder, const Size *length, const Size *padded, bool reverse) {
    Value *ahead = build_iota(builder, size_constant(length->owner, 0), padded);
    Value *behind =
        build_binary(builder, SCALAR_SUBTRACT, build_sizes_like(builder, padded, ahead), ahead);
    Value *limit = build_sizes_like(builder, length, ahead);
    Value *distance =
        build_binary(builder, SCALAR_MIN, build_binary(builder, SCALAR_MIN, ahead, behind), limit);
    Value *weight =
        build_convert(builder, build_binary(builder, SCALAR_LESS, distance, limit), ELEMENT_F32);
    weight =
        build_binary(builder, SCALAR_DIVIDE, weight, build_sizes_like(builder, padded, weight));
    Parts chirp = build_chirp(builder, distance, length, !reverse);
    return build_complex(builder, build_complex_product(builder, (Parts){weight, NULL}, chirp), 0);
}

/* Cuts or pads the last axis. */
static Value *build_resized(Builder *builder, Value *value, const Size *length, bool grows) {
    int last = value_rank(value) - 1;
    const Size *zero = size_constant(length->owner, 0);
    if (!grows) return build_slice(builder, value, last, zero, length, 1);
    const Size *missing = size_subtract(length, value_extent(value, last));
    return build_pad(builder, value, last, zero, missing, (Scalar){0});
}

Value *build_chirp_transform(Builder *builder, const Op *fourier, Value *operand,
                             const Size *padded, TransformBuilder *transform, void *context) {
    int axis = fourier->attributes.axis, last = value_rank(operand) - 1;
    bool reverse = fourier->attributes.reverse;
    const Size *length = value_extent(fourier_signal(fourier), axis + 1),
               *given = value_extent(operand, axis + 1),
               *wanted = value_extent(op_result(fourier), axis + 1),
               *zero = size_constant(length->owner, 0);
    Value *filter = transform(context, build_filter(builder, length, padded, reverse), 0, false);

    operand =
        build_move_axis(builder, build_move_axis(builder, operand, axis + 1, last), axis, last - 1);
    Parts parts = build_complex_product(
        builder, build_parts(builder, operand, last - 1),
        build_chirp(builder, build_iota(builder, zero, given), length, reverse));
    Value *value = build_resized(builder, build_complex(builder, parts, last - 1), padded, true);
    value = transform(context, value, last - 1, false);
    parts = build_complex_product(builder, build_parts(builder, value, last - 1),
                                  build_parts(builder, filter, 0));
    value = transform(context, build_complex(builder, parts, last - 1), last - 1, true);
    parts = build_complex_product(
        builder, build_parts(builder, build_resized(builder, value, wanted, false), last - 1),
        build_chirp(builder, build_iota(builder, zero, wanted), length, reverse));

    value = build_slice(builder, build_complex(builder, parts, last - 1), last - 1, zero,
                        value_extent(op_result(fourier), axis), 1);
    return build_move_axis(builder, build_move_axis(builder, value, last - 1, axis), last,
                           axis + 1);
}
