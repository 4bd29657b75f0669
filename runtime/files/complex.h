/* Complex tensors in the host's memory. Each is held as floats with one more axis, for the real and
 * imaginary parts, so that only what names or stores a type has to know of them. */
#ifndef SLUICE_RUNTIME_FILES_COMPLEX_H
#define SLUICE_RUNTIME_FILES_COMPLEX_H

#include "runtime/files/tensor.h"

enum { COMPLEX_PARTS = 2 };

/* Makes a tensor of floats stand for complex numbers of the shape that it has, or else refuses it.
 */
void tensor_declare_complex(HostTensor *tensor);
/* Copies a real tensor, with zeros as its imaginary parts. `promoted` may be `tensor`. */
bool tensor_promote_to_complex(TensorStore *store, const HostTensor *tensor, HostTensor *promoted,
                               Error *error);

#endif
