/* Derives a trainer's gradient and evaluation entries from a loss entry: see compiler/training.h.
 * Both take the module's parameters as arguments, aren't added to the module, and are NULL after an
 * error. */
#ifndef SLUICE_PASSES_AUTODIFF_TRAINING_H
#define SLUICE_PASSES_AUTODIFF_TRAINING_H

#include "ir/tensor/tensor.h"

Function *derive_gradient(Module *module, const Function *entry, Error *error);
Function *derive_evaluation(Module *module, const Function *entry, Error *error);

#endif
