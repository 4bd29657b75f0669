#ifndef SLUICE_PASSES_GPU_SIBLING_PRODUCTS_H
#define SLUICE_PASSES_GPU_SIBLING_PRODUCTS_H

#include "ir/tensor/tensor.h"

void merge_sibling_products(Module *module, Function *function);

#endif
