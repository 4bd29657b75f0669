/* The tensor IR as a Graphviz graph: a cluster for each function and region, a node for each
 * operation. */
#ifndef SLUICE_IR_TENSOR_DOT_H
#define SLUICE_IR_TENSOR_DOT_H

#include "ir/tensor/tensor.h"

void module_print_dot(Text *out, const Module *module);

#endif
