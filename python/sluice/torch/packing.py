"""Packed sequences, whose size depends on their lengths, as padded ones with those lengths."""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn

from .operators import RECURRENT, require

MISUSE = (
    "a packed sequence may only go from pack_padded_sequence through RNNs to pad_packed_sequence"
)

_PACK, _PAD = torch._pack_padded_sequence, torch._pad_packed_sequence


class Packing:
    """The data of a packed sequence stays [T, B, ...], and its `batch_sizes` are its lengths."""

    def __init__(self) -> None:
        self._parts: dict[int, Tensor] = {}

    def holds(self, x: Any) -> bool:
        return id(x) in self._parts

    def concerns(self, function: Any, operands: list[Tensor]) -> bool:
        return function is _PACK or any(map(self.holds, operands))

    def _add(self, x: Tensor) -> Tensor:
        self._parts[id(x)] = x
        return x

    def apply(self, function: Any, args: tuple[Any, ...], caller: dict[str, Any]) -> Any:
        """Gives NotImplemented for a use that would show the difference from real packing."""
        name = getattr(function, "__name__", "")
        if function is _PACK:
            return self._pack(*args)
        if function is _PAD and self.holds(args[0]):
            return _pad(args[0], args[1], args[2], args[3], caller.get("total_length"))
        if function in RECURRENT and self.holds(args[0]):
            x, lengths, start, weights, *settings = args
            y, *last = RECURRENT[function](x, start, weights, *settings, False, lengths=lengths)
            return self._add(y), *last
        if name == "__getitem__" and id(args[0]) == id(caller.get("batch_sizes")):
            return args[0].shape[0]
        if name == "__get__" and function.__self__.__name__ in ("device", "dtype"):
            return function(*args)
        # pad_packed_sequence asks for the longest length, and only compares it with total_length.
        return 0 if name == "size" and "total_length" in caller else NotImplemented

    def _pack(self, x: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
        x = x.transpose(0, 1) if batch_first else x
        is_valid = (lengths > 0) & (lengths <= x.shape[0])
        lengths = require(lengths, is_valid, "a length is outside the padded sequences")
        return self._add(_masked(x, lengths, 0)), self._add(lengths)


def _masked(x: Tensor, lengths: Tensor, padding: float) -> Tensor:
    is_valid = torch.arange(x.shape[0])[:, None] < lengths
    return torch.where(is_valid.reshape(*x.shape[:2], *[1] * (x.ndim - 2)), x, padding)


def _pad(
    x: Tensor, lengths: Tensor, batch_first: bool, padding: float, total: int | None
) -> tuple[Tensor, Tensor]:
    if total is None:
        message = "pad_packed_sequence needs a total_length, unless one sequence has no padding"
        lengths = require(lengths, lengths.max() == x.shape[0], message)
    else:
        x = x[torch.arange(total).clamp(max=x.shape[0] - 1)]
    x = _masked(x, lengths, padding)
    return x.transpose(0, 1) if batch_first else x, lengths.clone()


@contextlib.contextmanager
def unchecked_layers() -> Iterator[None]:
    """The layers' checks would fix the batch size. An eager run has already passed them."""
    with contextlib.ExitStack() as stack:
        for layer in nn.RNNBase, nn.LSTM:
            stack.enter_context(mock.patch.object(layer, "check_forward_args", lambda *_: None))
        yield
