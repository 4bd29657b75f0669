/* PyTorch's CUDA tensors, through sluice/_cuda.py. A `device` is a torch.device. */
#ifndef SLUICE_PYTHON_EXTENSION_CUDA_H
#define SLUICE_PYTHON_EXTENSION_CUDA_H

#include "python/extension/view.h"

bool is_cuda_tensor(PyObject *object);
/* Gives the tensor's device, which the view keeps alive; or NULL. */
PyObject *cuda_view_open(const State *state, PyObject *object, const sluice_tensor_info *declared,
                         View *view, sluice_tensor *tensor);
/* Has this thread's calls of the program run on the device's current stream. */
bool cuda_follow_stream(const State *state, const sluice_program *program, PyObject *device);

/* These are like memory_create and memory_as_array, but run Python code. */
PyObject *cuda_memory_create(const State *state, PyObject *device, sluice_tensor *tensor);
PyObject *cuda_memory_as_tensor(const State *state, PyObject *memory, const sluice_tensor *tensor);

#endif
