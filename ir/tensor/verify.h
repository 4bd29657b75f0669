/* Checks the rules that tensor.h states: scopes, types, attributes and signatures. */
#ifndef SLUICE_IR_TENSOR_VERIFY_H
#define SLUICE_IR_TENSOR_VERIFY_H

#include "ir/tensor/tensor.h"

/* A broken rule is a FAULT_INTERNAL, at the operation's span: whoever built the module is to blame.
 * Bounds that depend on run-time dimensions are refused only when they are provably wrong. */
bool module_verify(const Module *module, Error *error);

#endif
