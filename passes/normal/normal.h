/* The parts of the normal form, which normalize.c puts together. */
#ifndef SLUICE_PASSES_NORMAL_NORMAL_H
#define SLUICE_PASSES_NORMAL_NORMAL_H

#include "ir/tensor/rewrite.h"

/* The value's elements in another shape. If the value ends a chain of reshapes, transposes and
 * broadcasts, then that chain is spelled in the one way that views.c describes. */
Value *build_normal_view(Builder *builder, Value *value, Shape shape);

void drop_unit_axes(Module *module, Function *function);
void normalize_products(Module *module, Function *function);

#endif
