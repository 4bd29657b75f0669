/* Works out a small tensor's elements at compile time, as far as possible. This turns shape
 * arithmetic that is written with tensors, as ONNX's is, back into sizes. */
#ifndef SLUICE_FRONTEND_CONTENTS_H
#define SLUICE_FRONTEND_CONTENTS_H

#include "ir/tensor/tensor.h"

enum { CONTENTS_LIMIT = 1024 };

/* One element: the constant `scalar`, unless it has a `size`. A bool's size is 0 or 1. */
typedef struct Number {
    Scalar scalar;
    const Size *size;
    int64_t denominator; /* a float with a size is size / denominator */
    /* If the element is unknown, a run-time value that it depends on. An unknown integer may still
     * have a size, over variables that stand for such values, so that `(i + 2) - i` is 2. */
    const Value *obstacle;
} Number;

typedef struct Contents {
    Type type;
    int count; /* of `items`, row-major; 1 if `is_filled` */
    bool is_filled;
    Number *items;
} Contents;

/* Caches the contents that it has worked out. Start one as `Inspector inspector = {.module =
 * module};`. */
typedef struct Inspector {
    Module *module;
    Map contents;
    int depth;
} Inspector;

/* A tensor of more than CONTENTS_LIMIT elements, or of a run-time shape, is always filled: with one
 * number that is broadcast, or with an unknown one. */
const Contents *contents_of(Inspector *inspector, const Value *value);
/* The obstacle of the first unknown element, or NULL if all are known. */
const Value *contents_obstacle(const Contents *contents);
/* The number of elements, or -1 if there are too many to list. */
int listed_count(const Shape *shape);

/* number.c. `element` is the last operand's type. `result` becomes the obstacle if the outcome is
 * unknown although the operands are known. */
Number number_evaluate(Sizes *sizes, ScalarOp op, Element element, const Number *operands,
                       const Value *result);
Number number_of_size(const Size *size);

#endif
