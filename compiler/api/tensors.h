/* Converts between the tensors and descriptions of sluice.h and those of the runtime. */
#ifndef SLUICE_COMPILER_API_TENSORS_H
#define SLUICE_COMPILER_API_TENSORS_H

#include "include/sluice.h"
#include "runtime/run/model.h"

/* Fails unless the type exists and the shape is possible. The data is shared. */
bool tensor_import(const sluice_tensor *given, const char *name, HostTensor *tensor, Error *error);
/* Fails if the tensor has elements, and its data is NULL or misaligned. */
bool tensor_check_data(const HostTensor *tensor, Error *error);
/* A tensor that is all zeros stands for one that the caller doesn't give. */
bool tensor_is_left_out(const sluice_tensor *given);
/* Sets the type and the shape of `exported`, but not its data. */
void tensor_export(const HostTensor *tensor, sluice_tensor *exported);

/* The description refers to nothing outside the arena. */
const sluice_description *description_export(Arena *arena, const Model *model);

#endif
