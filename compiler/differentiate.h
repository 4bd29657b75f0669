/* What --vjp does to a module. */
#ifndef SLUICE_COMPILER_DIFFERENTIATE_H
#define SLUICE_COMPILER_DIFFERENTIATE_H

#include "compiler/options.h"
#include "ir/tensor/tensor.h"

/* Gives each entry that has a float result its ENTRY_vjp, beside the entries or in their place. */
bool differentiate_entries(Module *module, const CompileOptions *options, bool keeps_entries,
                           Error *error);

bool has_float_result(const Function *function);

#endif
