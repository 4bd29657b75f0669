"""Converts the arguments and weights that the extension can't use where they lie."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sluice._bfloat16 import BFloat16Array, round_to_bfloat16
from sluice._errors import InputError

Array = NDArray[Any]

# In the order of sluice_type. NumPy has no bfloat16, which widens to float32 without loss.
DTYPES = tuple(map(np.dtype, ("f4", "i4", "i8", "bool", "f2", "f4", "f8", "c8", "i1", "u1", "i2")))
TYPE_NAMES = ("f32", "i32", "i64", "bool", "f16", "bf16", "f64", "c64", "i8", "u8", "i16")
_BF16 = TYPE_NAMES.index("bf16")
STORAGE = (*DTYPES[:_BF16], np.dtype(np.uint16), *DTYPES[_BF16 + 1 :])

# The kinds of type that floats and complex numbers may be converted to.
_HOLDERS = {"f": "fc", "c": "c"}

_ANY_TYPE = -1
_DLPACK_CPU = 1


def convert(value: Any, name: str, wanted: int) -> Array | BFloat16Array:
    """The value as a dense, aligned array of a sluice_type; a weight has no type that is wanted."""
    array = _as_numbers(value, name)
    if wanted == _ANY_TYPE:
        dtype = _weight_type(array.dtype)
    else:
        dtype = DTYPES[wanted]
        if array.size and dtype.kind not in _HOLDERS.get(array.dtype.kind, dtype.kind):
            raise InputError(f"`{name}` is {array.dtype}, but must be {TYPE_NAMES[wanted]}")
    with np.errstate(all="ignore"):
        converted = np.array(array if array.size else array.real, dtype, order="C")
        result = round_to_bfloat16(converted) if wanted == _BF16 else converted
        if not _keeps_values(array, np.asarray(result), is_rounded=wanted == _BF16):
            holder = "bfloat16" if wanted == _BF16 else dtype
            raise InputError(f"`{name}` is {array.dtype}, with values that {holder} can't hold")
    return result


def _weight_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind in "iu":
        return np.dtype(np.int64)
    if dtype.kind == "c":
        return np.dtype(np.complex64)
    return dtype.newbyteorder("=") if dtype.itemsize <= 8 else np.dtype(np.float64)


def _keeps_values(array: Array, converted: Array, is_rounded: bool) -> bool:
    """Floats may be rounded but not overflow, and integers must stay as they are."""
    if np.can_cast(array.dtype, converted.dtype) and not is_rounded:
        return True
    if array.dtype.kind in "fc":
        return not np.any(np.isinf(converted) & np.isfinite(array))
    converted = converted.real
    return bool(np.all((converted.astype(array.dtype) == array) & ((converted < 0) == (array < 0))))


def _as_numbers(value: Any, name: str) -> Array:
    """The value as an array of booleans or numbers."""
    if not _is_on_cpu(value):
        device = getattr(value, "device", "another device")
        raise InputError(f"`{name}` is on {device}, but must be on the CPU")
    try:
        array = _as_array(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"`{name}` can't be read as an array: {error}") from error
    if array.dtype.kind in "biufc":
        return array
    if np.can_cast(array.dtype, np.float32):  # such as the bfloat16 of ml_dtypes
        return array.astype(np.float32)
    found = type(value).__name__ if array.dtype.kind == "O" and not array.ndim else array.dtype
    raise InputError(f"`{name}` must be an array of numbers, not {found}")


def _is_on_cpu(value: Any) -> bool:
    device = getattr(value, "device", None)
    if hasattr(device, "type"):  # PyTorch has devices that DLPack has no number for.
        return getattr(device, "type", None) == "cpu"
    return not hasattr(value, "__dlpack_device__") or value.__dlpack_device__()[0] == _DLPACK_CPU


def _as_array(value: Any) -> Array:
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if str(getattr(value, "dtype", "")) == "torch.bfloat16":  # NumPy has no such type.
        value = value.float()
    if getattr(value, "requires_grad", False):  # PyTorch won't export such a tensor.
        value = value.detach()
    if hasattr(value, "resolve_conj"):  # nor one that is only marked as conjugated or negated
        value = value.resolve_conj().resolve_neg()
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    return np.asarray(value)
