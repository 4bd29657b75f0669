"""Calls a built workload through its generated interface, with every tensor kept on the device."""

import ctypes
import re
from collections.abc import Mapping, Sequence
from ctypes import byref, c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..workload import Array
from .programs import RUNTIME


class DeviceError(Exception):
    pass


def address(array: NDArray[Any]) -> c_void_p:
    return c_void_p(array.ctypes.data)


def addresses(arrays: Sequence[NDArray[Any]]) -> Any:
    return (c_void_p * len(arrays))(*map(address, arrays))


class Device:
    """The functions of sluice_device.h."""

    def __init__(self, folder: Path, name: str) -> None:
        self.runtime, self.pointer = ctypes.CDLL(str(folder / RUNTIME)), c_void_p()
        self.checked("open", name.encode(), byref(self.pointer))

    def checked(self, name: str, *arguments: Any) -> None:
        function = self.runtime[f"sluice_device_{name}"]
        function.restype = c_char_p
        if message := function(*arguments):
            raise DeviceError(message.decode())

    def keep(self, array: NDArray[Any]) -> None:
        self.checked("keep", self.pointer, address(array), c_size_t(array.nbytes))

    def fetch(self, array: Array) -> Array:
        self.checked("fetch", self.pointer, address(array))
        return array

    def wait(self) -> None:
        self.checked("wait", self.pointer)

    def close(self) -> None:
        self.runtime.sluice_device_destroy(self.pointer)


class Parameter(ctypes.Structure):
    _fields_ = ("name", c_char_p), ("type", c_char_p), ("rank", ctypes.c_int), ("shape", c_void_p)


class Fault(ctypes.Structure):
    _fields_ = ("where", c_char_p), ("index", c_int64), ("limit", c_int64)


class Library:
    """One entry at one size. `tensors` has its parameters, arguments and results by name."""

    def __init__(
        self,
        device: Device,
        path: Path,
        entry: str,
        sizes: Sequence[int],
        tensors: Mapping[str, Array],
    ) -> None:
        self.prefix = path.stem.removeprefix("lib")
        self.code = ctypes.CDLL(str(path))
        self.header = path.with_name(f"{self.prefix}.h").read_text()
        self.entry, self.fault = entry, Fault()
        self.sizes = (c_int64 * len(sizes))(*sizes)
        self.lend(device)
        self.prepare(tensors)
        self.arrays = [tensors[name] for name in self.tensor_names()]
        self.arguments = addresses(self.arrays)
        device.keep(self.packed)
        for array in self.arrays:
            device.keep(array)

    def constant(self, name: str) -> int:
        return int(re.findall(rf"#define {self.prefix.upper()}_{name} (\d+)", self.header)[0])

    def tensor_names(self) -> list[str]:
        fields = self.header.split(f"struct {self.prefix}_{self.entry}_args {{")[1].split("}")[0]
        return re.findall(r"/\* (\S+): ", fields)

    def checked(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.code, f"{self.prefix}_{name}")(*arguments):
            raise DeviceError((self.fault.where or b"").decode() or f"status {status}")

    def lend(self, device: Device) -> None:
        """Makes the context, whose fields are all words."""
        size = c_size_t()
        self.checked(f"{self.entry}_workspace_size", self.sizes, byref(size))
        most = max(size.value, self.constant("PREPARE_WORKSPACE_SIZE"))
        self.workspace = np.empty(most, np.uint8)
        fault = ctypes.addressof(self.fault)
        fields = [self.workspace.ctypes.data, most, None, fault, device.pointer.value]
        self.context = (c_void_p * 6)(6 * ctypes.sizeof(c_void_p), *fields)

    def prepare(self, tensors: Mapping[str, Array]) -> None:
        table = self.code[f"{self.prefix}_parameters"]
        table.restype = ctypes.POINTER(Parameter)
        rows = table()[: self.constant("PARAMETER_COUNT")]
        given = addresses([tensors[row.name.decode()] for row in rows])
        self.packed, self.weights = np.empty(self.constant("WEIGHTS_SIZE"), np.uint8), c_void_p()
        memory = address(self.packed), c_size_t(self.packed.nbytes)
        self.checked("prepare", given, *memory, self.context, byref(self.weights))

    def __call__(self) -> None:
        self.checked(self.entry, self.weights, self.sizes, self.arguments, self.context)
