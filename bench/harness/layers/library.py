"""Builds a model as a shared library, and calls its generated interface through ctypes.

In the peers' own process, Sluice can take turns with them call by call.
"""

import ctypes
import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..paths import ROOT

PREFIX = "model"
ALIGNMENT = 64  # As PyTorch and JAX align their own tensors.


class Context(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("workspace", ctypes.c_void_p),
        ("workspace_size", ctypes.c_size_t),
        ("pool", ctypes.c_void_p),
        ("fault", ctypes.c_void_p),
    )

    def __init__(self, workspace_size: int) -> None:
        """For one thread, with a workspace of its own."""
        self.memory = np.zeros(workspace_size + 1, np.uint8)
        super().__init__(ctypes.sizeof(self), self.memory.ctypes.data, workspace_size)


class Parameter(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("type", ctypes.c_char_p),
        ("rank", ctypes.c_int),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
    )


def aligned_copy(array: NDArray[Any]) -> NDArray[Any]:
    memory = np.empty(array.nbytes + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def pointers(arrays: Iterable[NDArray[Any]]) -> Any:
    addresses = [array.ctypes.data for array in arrays]
    return (ctypes.c_void_p * len(addresses))(*addresses)


class Library:
    """One entry of a model and its gradient, with run-time sizes, for this processor."""

    def __init__(self, command: Path, backend: str, path: str, entry: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, f"lib{PREFIX}.so")
            line = [str(command), "build", path, "-e", entry, "--shared", "--vjp"]
            line += ["--target", "native", "--backend", backend, "-o", str(output)]
            subprocess.run(line, cwd=ROOT, check=True)
            header = Path(folder, f"{PREFIX}.h").read_text()
            self.code = ctypes.CDLL(str(output))
        self.header = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)

    def function(self, name: str) -> Any:
        return getattr(self.code, f"{PREFIX}_{name}")

    def call(self, name: str, *arguments: Any) -> None:
        if status := self.function(name)(*arguments):
            raise RuntimeError(f"{PREFIX}_{name} returned the status {status}")

    def fields(self, structure: str) -> list[str]:
        (body,) = re.findall(rf"struct {PREFIX}_{structure} \{{([^}}]*)", self.header)
        return re.findall(r"(\w+)\s*[,;]", body)

    def macro(self, name: str) -> int:
        (value,) = re.findall(rf"#define {PREFIX.upper()}_{name}\s+(\d+)", self.header)
        return int(value)

    def parameter_shapes(self) -> dict[str, tuple[int, ...]]:
        table = self.function("parameters")
        table.restype = ctypes.POINTER(Parameter)
        rows = (table()[index] for index in range(self.macro("PARAMETER_COUNT")))
        return {row.name.decode(): tuple(row.shape[: row.rank]) for row in rows}


class Weights:
    """The library's own form of those tensors that are its parameters."""

    def __init__(self, library: Library, tensors: Mapping[str, NDArray[Any]]) -> None:
        shapes = library.parameter_shapes()
        for name, shape in shapes.items():
            if tensors[name].shape != shape:
                raise ValueError(f"the model's {name} is {shape}, not {tensors[name].shape}")
        self.library = library
        self.tensors = [tensors[name] for name in shapes]
        self.pointers = pointers(self.tensors)
        self.memory = np.zeros(library.macro("WEIGHTS_SIZE") + 1, np.uint8)
        self.context = Context(library.macro("PREPARE_WORKSPACE_SIZE"))
        self.handle = ctypes.c_void_p()
        self.prepare()

    def prepare(self) -> None:
        memory = ctypes.c_void_p(self.memory.ctypes.data), ctypes.c_size_t(self.memory.size)
        context, handle = ctypes.byref(self.context), ctypes.byref(self.handle)
        self.library.call("prepare", self.pointers, *memory, context, handle)


class Entry:
    """A function of the library, bound to its sizes, its arguments and a workspace."""

    def __init__(
        self,
        weights: Weights,
        name: str,
        sizes: Mapping[str, int],
        arguments: Mapping[str, NDArray[Any]],
    ) -> None:
        self.weights, self.name, self.arguments = weights, name, arguments
        library = weights.library
        dims = [sizes[field] for field in library.fields(f"{name}_dims")]
        self.dims = (ctypes.c_int64 * len(dims))(*dims)
        self.pointers = pointers(arguments[field] for field in library.fields(f"{name}_args"))
        size = ctypes.c_size_t()
        library.call(f"{name}_workspace_size", self.dims, ctypes.byref(size))
        self.context = Context(size.value)

    def run(self) -> None:
        weights, context = self.weights, ctypes.byref(self.context)
        weights.library.call(self.name, weights.handle, self.dims, self.pointers, context)
