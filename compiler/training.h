/* Turns a model into the entries that train it. They take everything as arguments, so the module
 * has no parameters to bind, and the runner, the back ends and `build` serve it like any other.
 *
 *   gradient(parameter.NAME..., [key], batch...)
 *       -> (loss, metrics..., grad.NAME..., next.parameter.BUFFER...)
 *   evaluate(parameter.NAME..., [key], batch...) -> (loss, metrics...)
 *   update(parameter.NAME..., grad.NAME..., optimizer.SLOT.NAME..., step, steps)
 *       -> (next.parameter.NAME..., next.optimizer.SLOT.NAME..., metrics...)
 *   sample(key) -> (batch...)                    only if the model has an entry of that name
 *   sample_sizes(key) -> (dimensions...)         likewise
 *
 * `gradient` and `evaluate` take every parameter, in the table's order. Only the trained ones have
 * a gradient, and `update` takes only those. The loss is always the first result, and is called
 * `loss`. Metrics are f32 scalars; `key`, `step` and `steps` are i64 scalars. The optimiser's state
 * starts at zero, and `step` counts from 0. */
#ifndef SLUICE_COMPILER_TRAINING_H
#define SLUICE_COMPILER_TRAINING_H

#include "compiler/options.h"
#include "ir/tensor/tensor.h"

/* The model's parameters. Buffers, and those that --freeze matches, have `is_buffer` set. */
typedef VECTOR(Parameter *) ParameterTable;

/* The entry that -e names, or `loss`. */
const char *loss_entry_name(const CompileOptions *options);

/* `flags` are load_module's. NULL after an error. */
Module *load_training_module(const CompileOptions *options, unsigned flags,
                             ParameterTable *parameters, Error *error);

#endif
