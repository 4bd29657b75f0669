"""A row's tensors, and what the float64 loop makes of them."""

import hashlib
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..paths import CACHE
from ..workload import Array
from . import loops
from .layer import Layer, Row


@dataclass(frozen=True)
class Problem:
    tensors: Mapping[str, Tensor]
    cotangent: Array
    expected: Sequence[Array]  # The result, and then the gradient of each of `floats(tensors)`.

    def error(self, results: Sequence[Any]) -> float:
        """The largest relative error, in the Euclidean norm, of the result and of any gradients."""
        errors = []
        for result, expected in zip(results, self.expected, strict=False):
            if result.shape != expected.shape:
                return float("inf")
            actual = result.numpy(force=True) if isinstance(result, Tensor) else np.asarray(result)
            errors.append(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
        return float(np.max(errors))


def floats(tensors: Mapping[str, Tensor]) -> list[str]:
    """The names of the tensors that have gradients."""
    return [name for name, tensor in tensors.items() if tensor.is_floating_point()]


def reference_file(row: Row, tensors: Mapping[str, Tensor]) -> Path:
    """Its name changes with the tensors, and with the source of the loop."""
    digest = hashlib.sha256()
    for module in loops, inspect.getmodule(row.layer.loop) or loops:
        digest.update(inspect.getsource(module).encode())
    for tensor in tensors.values():
        digest.update(tensor.numpy().tobytes())
    return CACHE / "references" / f"{row.name}-{digest.hexdigest()[:16]}.npz"


def reference(layer: Layer, tensors: Mapping[str, Tensor], with_gradient: bool) -> list[Array]:
    """A cotangent, the result, and any gradients."""
    leaves = {name: tensors[name].double().requires_grad_() for name in floats(tensors)}
    with torch.set_grad_enabled(with_gradient):
        result = layer.loop(**{**tensors, **leaves})
    torch.manual_seed(1)
    arrays = [torch.randn(result.shape), result]
    if with_gradient:
        arrays += torch.autograd.grad(result, list(leaves.values()), arrays[0].double())
    return [array.float().numpy(force=True) for array in arrays]


def write_reference(path: Path, row: Row, tensors: Mapping[str, Tensor]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft.npz")
    np.savez(draft, *reference(row.layer, tensors, with_gradient=True))
    draft.replace(path)


def pose(row: Row) -> Problem:
    torch.manual_seed(0)
    tensors = row.layer.draw(row.batch, row.length)
    path = reference_file(row, tensors)
    if not path.is_file():
        write_reference(path, row, tensors)
    with np.load(path) as saved:
        cotangent, *expected = saved.values()
    return Problem(tensors, cotangent, expected)
