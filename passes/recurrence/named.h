/* Tensors whose axes have labels. Arithmetic on them pairs up equal labels and broadcasts along the
 * others, so a formula can be written once for any number of batch axes. A result has its labels in
 * ascending order. */
#ifndef SLUICE_PASSES_RECURRENCE_NAMED_H
#define SLUICE_PASSES_RECURRENCE_NAMED_H

#include "ir/tensor/build.h"

/* Without a value, this stands for one in a product, and for zero in a sum. */
typedef struct Named {
    Value *value;
    Axes labels;
} Named;

/* These treat lists of labels as sets, and return them in ascending order. */
Axes labels_union(Axes left, Axes right);
Axes labels_without(Axes labels, Axes removed);
bool labels_meet(Axes left, Axes right);
bool labels_within(Axes part, Axes whole);
Axes labels_renamed(Axes labels, int from, int to);
/* The labels of an operand of a broadcast or a transpose, given those of its result. */
Axes labels_beneath(const Op *view, Axes labels);

Named named_ones(Builder *builder, Axes labels, Type type);
Named named_renamed(Named tensor, int from, int to);
Named named_slice(Builder *builder, Named tensor, int label, const Size *start, const Size *length);
/* The tensor with its axes in the order of `labels`, repeated along those that it lacks. */
Value *named_spread(Builder *builder, Named tensor, Axes labels, Shape shape);
/* The same, if it lacks none of them. */
Value *named_in_order(Builder *builder, Named tensor, Axes labels);
/* Gives each of the tensors the labels of all. */
void named_align(Builder *builder, Named *tensors, int count);

Named named_apply(Builder *builder, ScalarOp op, Named left, Named right);
Named named_times(Builder *builder, Named left, Named right);
Named named_plus(Builder *builder, Named left, Named right);
Named named_where(Builder *builder, Named condition, Named tensor, double otherwise);
/* The sum of products over labels that both tensors have. */
Named named_contract(Builder *builder, Named left, Named right, Axes summed);

#endif
