"""What a model takes and gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sluice._arrays import DTYPES


@dataclass(frozen=True)
class DimensionInfo:
    """A size that each call chooses, with its bounds."""

    name: str
    least: int
    most: int


@dataclass(frozen=True)
class TensorInfo:
    """An argument, a result or a parameter. `shape` has None where a dimension decides."""

    name: str
    type: str  # as in "f32[B, T, 64]"
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]


@dataclass(frozen=True)
class EntryInfo:
    """A function that a model offers."""

    name: str
    signature: str  # as in "forward(x: f32[T, 4]) -> (y: f32[T, 8])"
    dimensions: tuple[DimensionInfo, ...]
    arguments: tuple[TensorInfo, ...]
    results: tuple[TensorInfo, ...]
    sample_rate: int | None


def read_tensor(fields: tuple[Any, ...]) -> TensorInfo:
    name, type_text, element, shape = fields
    return TensorInfo(name, type_text, DTYPES[element], shape)


def read_entry(fields: tuple[Any, ...]) -> EntryInfo:
    name, signature, dimensions, arguments, results, sample_rate = fields
    return EntryInfo(
        name,
        signature,
        tuple(DimensionInfo(*dimension) for dimension in dimensions),
        tuple(map(read_tensor, arguments)),
        tuple(map(read_tensor, results)),
        sample_rate or None,
    )
