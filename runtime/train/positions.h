/* A tensor of data, seen as positions along its first axis. */
#ifndef SLUICE_RUNTIME_TRAIN_POSITIONS_H
#define SLUICE_RUNTIME_TRAIN_POSITIONS_H

#include "runtime/files/tensor.h"

/* The number of elements in one position. */
int64_t position_size(const HostTensor *tensor);
/* Whether the axes of `wanted` from `first` on hold one position: they have its sizes, apart from
 * sizes of 1, or are one axis that holds it flat. */
bool holds_position(const HostTensor *wanted, int first, const HostTensor *tensor);

/* Like tensor_convert, but bytes stay as they are, since a text would grow eightfold. */
bool positions_convert(TensorStore *store, const HostTensor *tensor, Element type,
                       HostTensor *converted, Error *error);
/* Copies positions of a tensor that was converted so, and widens them if they are bytes. */
void positions_copy(const HostTensor *tensor, int64_t first, int64_t count, Element type, void *to);

#endif
