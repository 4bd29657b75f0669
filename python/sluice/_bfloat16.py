"""Arrays of bfloat16, which NumPy has no type for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sluice._errors import UsageError


class BFloat16Array:
    """`torch.from_dlpack` takes it without a copy, and `numpy.asarray` widens it to float32."""

    def __init__(self, bits: NDArray[np.uint16]) -> None:
        if not isinstance(bits, np.ndarray) or bits.dtype != np.uint16:
            raise UsageError("a BFloat16Array is made from its bits, as an array of uint16")
        self.bits = bits

    @property
    def shape(self) -> tuple[int, ...]:
        return self.bits.shape

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("NumPy has no bfloat16, so it needs a copy")
        wide = self.bits.astype(np.uint32)
        wide <<= 16
        return wide.view(np.float32).astype(dtype or np.float32, copy=False)

    def __dlpack__(self, **options: Any) -> Any:
        # The extension imports this module while it is loaded.
        from sluice._native import relabel_as_bfloat16

        return relabel_as_bfloat16(self.bits.__dlpack__(**options))

    def __dlpack_device__(self) -> Any:
        return self.bits.__dlpack_device__()

    def __repr__(self) -> str:
        return f"BFloat16Array({np.asarray(self)})"


def round_to_bfloat16(floats: NDArray[np.float32]) -> BFloat16Array:
    """The nearest values, with ties to even."""
    bits = floats.view(np.uint32).astype(np.uint64)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return BFloat16Array(np.where(np.isnan(floats), 0x7FC0, rounded).astype(np.uint16))
