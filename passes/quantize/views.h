/* Looks at a product's factor through its views and its padding. */
#ifndef SLUICE_PASSES_QUANTIZE_VIEWS_H
#define SLUICE_PASSES_QUANTIZE_VIEWS_H

#include "ir/tensor/build.h"

/* The operand that a view shows or that a concatenation pads with zeros; else -1. */
int shown_operand(const Op *op);
/* Builds that operation on another value, of any element type. Its extent along `axis`, unless that
 * is -1, may differ too. Padding becomes the scalar `fill`, or zero if that is NULL. */
Value *build_view_like(Builder *builder, const Op *op, Value *value, int axis, Value *fill);

/* A value whose axes carry some of a product's labels. */
typedef struct Labelled {
    Value *value;
    Axes labels;
} Labelled;
typedef VECTOR(Labelled) LabelledValues;

/* The label of an axis that is summed over, or that follows none of the result's. */
enum { NO_LABEL = -1 };
/* Returns the labels, with NO_LABEL for each that the result lacks. */
Axes kept_labels(Axes labels, const Axes *result);
/* The axes that have NO_LABEL, and the labels of the others. */
Axes unlabelled_axes(const Axes *labels, Axes *others);

/* Finds the integers in a factor, as i32 of its shape; or returns NULL. The factor is those,
 * combined by `op` with each value that is added to `uniform`. Those are the same for all of a
 * sum's terms: scales if `op` multiplies, and zero points if it subtracts. */
Value *integers_within(Builder *builder, Labelled factor, ScalarOp op, LabelledValues *uniform);
/* Two tensors whose product, element by element, is a third. */
typedef struct Scaled {
    Value *integers, *scales;
} Scaled;
/* Returns false unless the matrix is such a product, with one scale for each group of this many
 * positions along its last axis but one. */
bool find_scaled_groups(Builder *builder, Value *matrix, int64_t group, Scaled *parts);

/* The values that an integer can have, as far as its types and operations tell. */
Range integer_range(const Value *value);

/* Repeats a value along the labels of a shape that it lacks. */
Value *broadcast_by_labels(Builder *builder, Labelled value, Shape shape, const Axes *shape_labels);

#endif
