"""Runs a translation on PyTorch's tensors, with the weights that they have at that moment."""

import ctypes
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

import sluice

from .translation import Translation

# A snapshot's tensors are private copies, and are never changed.
Snapshot = Mapping[str, Tensor]

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t


def have_same_bits(x: Tensor, copy: Tensor) -> bool:
    """Contents are compared, because a change through `x.data` leaves no other trace."""
    if x.shape != copy.shape or x.dtype != copy.dtype:
        return False
    x = x.contiguous()
    return not _memcmp(x.data_ptr(), copy.data_ptr(), copy.nbytes)


def private_copy(x: Tensor) -> Tensor:
    return x.detach().clone(memory_format=torch.contiguous_format)


def as_array(x: Any) -> Any:
    return x.detach().numpy() if isinstance(x, Tensor) else x


def as_tensors(arrays: Any) -> Any:
    if isinstance(arrays, tuple):
        return tuple(map(torch.from_numpy, arrays))
    return None if arrays is None else torch.from_numpy(arrays)


class Program:
    def __init__(self, translation: Translation, name: str, options: Mapping[str, Any]) -> None:
        self.translation = translation
        self._name, self._options = f"{name}.slc", options
        self._latest: Snapshot = {}
        self._lock = threading.RLock()
        # Each use has its own model, so that a backward or a stream can stay on older weights.
        self._models: dict[str, tuple[sluice.Model, Snapshot]] = {}

    def snapshot(self, tensors: Mapping[str, Tensor]) -> Snapshot:
        """The weights as they are now. It is the same object as before if none has changed."""
        latest = self._latest
        changed = {
            name: private_copy(tensors[name])
            for name in self.translation.weights
            if name not in latest or not have_same_bits(tensors[name], latest[name])
        }
        if changed:
            latest = self._latest = {**latest, **changed}
        return latest

    def load(self, weights: Snapshot, source: str | None = None) -> sluice.Model:
        """A model that keeps these weights."""
        model = sluice.loads(source or self.translation.source, self._name, **self._options)
        model.set_weights(self._arrays(model, weights))
        return model

    def _arrays(self, model: sluice.Model, weights: Snapshot) -> dict[str, Any]:
        known = {**self.translation.constants, **weights}
        return {name: as_array(known[name]) for name in model.parameters}

    def frozen(self, weights: Snapshot) -> sluice.Model:
        """Like `load`, but the model is shared while the weights stay the same."""
        with self._lock:
            if "frozen" not in self._models or self._models["frozen"][1] is not weights:
                self._models["frozen"] = self.load(weights), weights
            return self._models["frozen"][0]

    def _model(self, use: str, weights: Snapshot) -> sluice.Model:
        with self._lock:
            model, packed = self._models.get(use) or (self.load(weights), weights)
            if packed is not weights:
                model.set_weights(self._arrays(model, weights))
            self._models[use] = model, weights
            return model

    def forward(self, weights: Snapshot, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        results = as_tensors(self._model("forward", weights)(*map(as_array, inputs)))
        return results if isinstance(results, tuple) else (results,)

    def backward(
        self, weights: Snapshot, inputs: Sequence[Tensor], cotangents: Sequence[Tensor | None]
    ) -> tuple[list[Tensor | None], dict[str, Tensor]]:
        """The gradients of the inputs in order, and those of the parameters by name."""
        with self._lock:
            model = self._model("backward", weights)
            pairs = zip(model.entry.results, cotangents, strict=True)
            named = {result.name: as_array(x) for result, x in pairs if x is not None}
            arrays = model.vjp(named, *map(as_array, inputs))[1]
        gradients = {name: torch.from_numpy(array) for name, array in arrays.items()}
        return [gradients.pop(argument.name, None) for argument in model.entry.arguments], gradients
