/* Multiplies out the values of a step that don't hold the state. */
#ifndef SLUICE_PASSES_RECURRENCE_MATRIX_TERMS_H
#define SLUICE_PASSES_RECURRENCE_MATRIX_TERMS_H

#include "passes/recurrence/matrix/form.h"

/* This limits code size: each term of a step is a matrix product in a chunk. */
enum { MOST_TERMS = 8 };

/* The value as a sum of products of smaller tensors, as far as it is spelled as one. */
Products expand_sum(Arena *arena, Named tensor);
/* The value as one product: sums stay whole. */
Product expand_product(Arena *arena, Named tensor);
/* The value as one factor, without its views. */
Product single_factor(Arena *arena, Named tensor, FactorKind kind);

Product product_times(Arena *arena, Product left, Product right);
Products products_times(Arena *arena, Products left, Product right);
Products products_plus(Arena *arena, Products left, Products right);
Axes product_labels(Product product);

/* Whether the factor is the identity matrix, as `eye` builds it. */
bool is_identity(const Factor *factor);

#endif
