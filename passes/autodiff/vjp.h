/* An entry's vector-Jacobian product, as an entry of its own. */
#ifndef SLUICE_PASSES_AUTODIFF_VJP_H
#define SLUICE_PASSES_AUTODIFF_VJP_H

#include "ir/tensor/tensor.h"

/* ENTRY_vjp(arguments, cotangent.RESULT...) -> (results, grad.ARGUMENT..., grad.PARAMETER...), with
 * a gradient for each float argument and each trained parameter of the module. `differentiated`
 * says which results take a cotangent; NULL stands for every float. The new function isn't added to
 * the module, and is left for the grad pass to expand. NULL after an error. */
Function *derive_vjp(Module *module, const Function *entry, const bool *differentiated,
                     Error *error);

#endif
