/* What `train` and `build --trainer` share: the training module, and its description for the loop
 * in runtime/train. */
#ifndef SLUICE_COMPILER_TRAINABLE_H
#define SLUICE_COMPILER_TRAINABLE_H

#include "compiler/options.h"
#include "ir/tensor/tensor.h"
#include "runtime/train/train.h"

/* Sets all of `trainable` but its model, which the caller has once the module is compiled. Gives
 * NULL after an error. */
Module *load_trainable(const CompileOptions *options, Trainable *trainable, Error *error);

#endif
