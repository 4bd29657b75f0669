/* The tensor IR's scalar operations, in terms of the loop IR's machine operations. */
#ifndef SLUICE_PASSES_MATH_ARITHMETIC_H
#define SLUICE_PASSES_MATH_ARITHMETIC_H

#include "ir/loop/build.h"

/* Operands are of machine_of(their element), each a scalar or a vector. `result` is the result's
 * element type. Vector and scalar forms give the same bits. */
LoopOp *lower_scalar(LoopBuilder *builder, ScalarOp op, LoopOp *const *operands, Element result);

/* Whether lower_scalar takes vectors for this operation. `operand` is the last operand's element
 * type. */
bool scalar_has_vector_form(ScalarOp op, Element operand, Element result);

/* Returns the value, or zero if it is a denormal. */
LoopOp *lower_flush_denormal(LoopBuilder *builder, LoopOp *value);

#endif
