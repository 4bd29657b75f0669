"""Calls a `sluice build --shared` library on NumPy arrays. The structures are denoiser.h's."""

import ctypes
from ctypes import byref, c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Dims(ctypes.Structure):
    _fields_ = (("B", c_int64), ("T", c_int64))


class Args(ctypes.Structure):
    _fields_ = (("x", c_void_p), ("y", c_void_p))


class Context(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("workspace", c_void_p),
        ("workspace_size", c_size_t),
        ("pool", c_void_p),
        ("fault", c_void_p),
    )


class CompiledDenoiser:
    def __init__(self, path: str) -> None:
        self.library = ctypes.CDLL(str(Path(path).resolve()))
        self.library.denoiser_embedded_weights.restype = c_void_p
        self.library.denoiser_status_text.restype = c_char_p
        self.weights = c_void_p(self.library.denoiser_embedded_weights())

    def check(self, status: int) -> None:
        if status:
            raise RuntimeError(self.library.denoiser_status_text(status).decode())

    def __call__(self, signal: ArrayLike) -> NDArray[np.float32]:
        # The library sees only a pointer, so the type, the layout and the shape are settled here.
        x = np.require(signal, np.float32, ["C_CONTIGUOUS", "ALIGNED"])
        if x.ndim != 3 or x.shape[2] != 1:
            raise ValueError(f"the signal must be [B, T, 1], but is {list(x.shape)}")
        y = np.empty_like(x)
        dims, args = Dims(*x.shape[:2]), Args(x.ctypes.data, y.ctypes.data)

        size = c_size_t()
        self.check(self.library.denoiser_forward_workspace_size(byref(dims), byref(size)))
        workspace = np.empty(size.value, np.uint8)
        context = Context(ctypes.sizeof(Context), workspace.ctypes.data, size)
        self.check(
            self.library.denoiser_forward(self.weights, byref(dims), byref(args), byref(context))
        )
        return y
