/* Builds complex arithmetic in the tensor IR, where a complex tensor has its parts along one axis.
 */
#ifndef SLUICE_PASSES_SIGNAL_SIGNAL_H
#define SLUICE_PASSES_SIGNAL_SIGNAL_H

#include "ir/tensor/rewrite.h"

typedef struct Parts {
    Value *re, *im;
} Parts;

/* complex.c */
/* If the axis holds only real parts, the imaginary ones are NULL. */
Parts build_parts(Builder *builder, Value *value, int axis);
Value *build_complex(Builder *builder, Parts parts, int axis);
Parts build_conjugate(Builder *builder, Parts parts);
/* The factor's axes are the last ones of the other operand, which may be real. */
Parts build_complex_product(Builder *builder, Parts parts, Parts factor);
/* Builds exp(-2 pi i * powers / order), for i64 powers, to about one rounding. */
Parts build_roots_of_unity(Builder *builder, Value *powers, const Size *order);
/* Builds the table of i * j, for i below `rows` and j below `columns`. */
Value *build_times_table(Builder *builder, const Size *rows, const Size *columns);

/* These two take a Fourier transform, and what stands for its operand. They compute it another way.
 */
/* matrix.c */
Value *build_fourier_product(Builder *builder, const Op *fourier, Value *operand);
/* chirp.c: by two complex transforms of `padded` points, at least 2 * n - 1, which `transform`
 * builds.
 */
typedef Value *TransformBuilder(void *context, Value *operand, int axis, bool reverse);
Value *build_chirp_transform(Builder *builder, const Op *fourier, Value *operand,
                             const Size *padded, TransformBuilder *transform, void *context);

#endif
