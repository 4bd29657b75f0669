/* A short Fourier transform as a matrix product.
 *
 *     X = fourier x[.., p, n]     ->     X[.., q, k] = contract x[.., p, n], F[q, k, p, n]
 *
 * F holds each root of unity as a 2 by 2 rotation, or as its first column for a real signal. */
#include "passes/signal/signal.h"

Value *build_fourier_product(Builder *builder, const Op *fourier, Value *operand) {
    int axis = fourier->attributes.axis, rank = value_rank(operand);
    Shape signal = fourier_signal(fourier)->type.shape;
    const Size *length = signal.extents[axis + 1],
               *frequencies = spectrum_shape(signal, axis).extents[axis + 1];
    Parts roots =
        build_roots_of_unity(builder, build_times_table(builder, frequencies, length), length);
    Value *matrix =
        build_repeat(builder, build_complex(builder, roots, 0), 2, size_constant(length->owner, 1));
    if (size_is(signal.extents[axis], 2)) {
        Parts turned = {build_unary(builder, SCALAR_NEGATE, roots.im), roots.re};
        matrix = build_concat_pair(
            builder, matrix,
            build_reshape(builder, build_complex(builder, turned, 0), matrix->type.shape), 2);
    }
    Axes given = axes_range(0, rank), wanted = given, labels = axes_range(0, 4);
    for (int i = 0; i < 2; i++) {
        wanted.items[axis + i] = (signed char)(rank + i);
        labels.items[i] = (fourier->attributes.reverse ? given : wanted).items[axis + i];
        labels.items[2 + i] = (fourier->attributes.reverse ? wanted : given).items[axis + i];
    }
    return build_contract(builder, operand, given, matrix, labels, wanted);
}
