/* What `train` and `build --trainer` share: the training module, and its description for the loop
 * in runtime/host/train. */
#ifndef SLUICE_DRIVER_TRAINABLE_H
#define SLUICE_DRIVER_TRAINABLE_H

#include "driver/options.h"
#include "ir/tensor/tensor.h"
#include "runtime/host/train/train.h"

/* Sets all of `trainable` but its model, which the caller has once the module is compiled. Gives
 * NULL after an error. */
Module *load_trainable(const Options *options, Trainable *trainable, Error *error);

#endif
