/* The part of the interpreter that gives each operation without regions its meaning. */
#ifndef SLUICE_IR_INTERPRET_EVALUATE_H
#define SLUICE_IR_INTERPRET_EVALUATE_H

#include "ir/interpret/interpret.h"

typedef struct Evaluator {
    const Bindings *bindings;
    InterpretOptions options; /* its `counts` is never NULL */
    Error *error;
} Evaluator;

/* Fills in `result`, which is allocated and zeroed. The operation must not be an OP_PARAMETER. */
bool op_evaluate(const Evaluator *evaluator, const Op *op, const Array *const *operands,
                 Array *result);

/* Copies `part` into `whole`, from position `offset` of `axis` on. It must fit. */
void array_place(Array *whole, const Array *part, int axis, int64_t offset);

/* fourier.c */
bool evaluate_fourier(const Op *op, const Array *const *operands, Array *result, Error *error);

/* threshold.c */
void evaluate_threshold(const Op *op, const Array *const *operands, Array *result);

#endif
