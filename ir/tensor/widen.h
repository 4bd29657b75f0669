#ifndef SLUICE_IR_TENSOR_WIDEN_H
#define SLUICE_IR_TENSOR_WIDEN_H

#include "ir/tensor/build.h"

/* Builds the operation on widened operands. Returns NULL if it can take them as they are. */
Value *build_widened(Builder *builder, const Op *pattern, Type type);

#endif
