/* The part of the verifier that knows each kind of operation. */
#ifndef SLUICE_IR_TENSOR_VERIFY_OP_H
#define SLUICE_IR_TENSOR_VERIFY_OP_H

#include "ir/tensor/tensor.h"

/* Checks the types and attributes of an operation of `function`. Its values and regions are known
 * to be well formed, and to be as many as its OpInfo says. */
bool op_verify(const Function *function, const Op *op, Error *error);

/* Whether a tensor of this type can be marked as complex. */
bool type_holds_pairs(const Type *type);
#define COMPLEX_RULE "a complex tensor is f32, with a last axis of 2"

#endif
