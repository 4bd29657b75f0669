/* What --vjp does to a module. */
#ifndef SLUICE_DRIVER_DIFFERENTIATE_H
#define SLUICE_DRIVER_DIFFERENTIATE_H

#include "driver/options.h"
#include "ir/tensor/tensor.h"

/* Gives each entry that has a float result its ENTRY_vjp, beside the entries or in their place. The
 * results that take a cotangent are those that the request has one for, or else all floats. */
bool differentiate_entries(Module *module, const Request *request, bool keeps_entries,
                           Error *error);

bool has_float_result(const Function *function);

#endif
