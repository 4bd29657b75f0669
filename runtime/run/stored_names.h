/* Gives a checkpoint's tensors the names that the model has for them. Training leaves its marks on
 * names: the model's `conv.weight` may be stored as `state_dict.net.module.conv.weight_v`, which
 * has a dictionary's key, a prefix, a wrapper and a factor of weight_norm. */
#ifndef SLUICE_RUNTIME_RUN_STORED_NAMES_H
#define SLUICE_RUNTIME_RUN_STORED_NAMES_H

#include "runtime/files/tensor_file.h"
#include "runtime/run/model.h"

/* Changes `file`, but not the tensors that it had. `guessed` gets a prefix that was dropped only
 * because all names have it, or NULL. */
bool adopt_model_names(TensorStore *store, const Model *model, TensorFile *file,
                       const char **guessed, Error *error);

/* Adds every name that some model might take a stored tensor for, in copies. */
void add_possible_names(Arena *arena, const char *stored, Strings *names);

#endif
