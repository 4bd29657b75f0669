/* PyTorch's weight_norm stores a weight as a length g and a direction v, where the weight is
 * g * v / |v|. Those of `conv.weight` are spelled `conv.weight_g` and `conv.weight_v`, or
 * `conv.parametrizations.weight.original0` and `original1`. */
#ifndef SLUICE_RUNTIME_RUN_WEIGHT_NORM_H
#define SLUICE_RUNTIME_RUN_WEIGHT_NORM_H

#include "runtime/files/tensor_file.h"

/* The weight whose length or direction would have this name; or else the name itself. */
const char *weight_norm_owner(Arena *arena, const char *name);

/* Replaces each pair in the file by what the model asks for: the weight, or the pair's other
 * spelling. `wanted` has the names of the model's parameters as its keys. */
bool weight_norm_resolve(TensorStore *store, const Map *wanted, TensorFile *file, Error *error);

#endif
