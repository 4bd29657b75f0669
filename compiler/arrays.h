/* Converts between the interpreter's arrays and the runner's tensors. */
#ifndef SLUICE_COMPILER_ARRAYS_H
#define SLUICE_COMPILER_ARRAYS_H

#include "ir/interpret/array.h"
#include "runtime/files/tensor.h"

/* The array's type and shape, without data. */
HostTensor tensor_like(const Array *array);
/* Gives `array` the tensor's type, shape and values. */
bool array_from_tensor(Array *array, const HostTensor *tensor, Error *error);
/* An array of the type, which holds the native elements at `memory`. */
bool array_from_native(Array *array, const Type *type, const Bindings *bindings, const void *memory,
                       Error *error);

/* These two read and write the stored elements of a parameter, which may be halves or, once
 * prepared, bytes. */
bool array_from_stored(Array *array, const Parameter *parameter, const void *memory, Error *error);
void array_write_stored(const Array *array, const Parameter *parameter, void *memory);

#endif
