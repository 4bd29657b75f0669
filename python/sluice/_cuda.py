"""PyTorch's CUDA tensors, as the arguments and results of a model that runs on CUDA.

The extension only calls this once it has been given such a tensor, so PyTorch is loaded by then.
"""

import math
import sys
from typing import Any

from sluice._arrays import TYPE_NAMES
from sluice._errors import InputError

# In the order of sluice_type.
_DTYPES = "float32 int32 int64 bool float16 bfloat16 float64 complex64 int8 uint8 int16"


def _dtype(number: int) -> Any:
    return getattr(sys.modules["torch"], _DTYPES.split()[number])


def lend(tensor: Any, name: str, wanted: int) -> tuple[Any, int, tuple[int, ...], Any]:
    """A dense form of the tensor, with its address, its shape and its device.

    Its type must be right already, since checking that a conversion keeps every value would wait
    for the device.
    """
    if tensor.dtype != _dtype(wanted):
        raise InputError(f"`{name}` is {tensor.dtype}, but must be {TYPE_NAMES[wanted]}")
    dense = tensor.detach().resolve_conj().resolve_neg().contiguous()
    return dense, dense.data_ptr(), tuple(dense.shape), dense.device


def current_stream(device: Any) -> int:
    return int(sys.modules["torch"].cuda.current_stream(device).cuda_stream)


def allocate(device: Any, size: int) -> tuple[Any, int]:
    """So many bytes, and their address."""
    torch = sys.modules["torch"]
    memory = torch.empty(size, dtype=torch.uint8, device=device)
    return memory, memory.data_ptr()


def as_tensor(memory: Any, shape: tuple[int, ...], number: int) -> Any:
    """The tensor at the start of the memory."""
    dtype = _dtype(number)
    return memory[: math.prod(shape) * dtype.itemsize].view(dtype).view(shape)
