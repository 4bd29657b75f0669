"""A compiled module's stream, on PyTorch's tensors."""

import copy
from collections.abc import Callable
from typing import Any

import sluice

from .program import as_array, as_tensors


class Stream:
    """It is like `sluice.Stream`, with the weights that the module had at its last reset."""

    def __init__(
        self, start: Callable[..., sluice.Stream], fixed: dict[str, Any], limit: "Limit | None"
    ) -> None:
        self._start, self._limit = start, limit
        self._fixed: dict[str, Any] = {}
        self.reset(**fixed)

    def reset(self, /, **fixed: Any) -> None:
        self._fixed = self._fixed | {name: copy.copy(as_array(x)) for name, x in fixed.items()}
        self._stream = self._start(**self._fixed)
        self._total = 0

    def push(self, /, *pieces: Any, **named: Any) -> Any:
        total = self._limit.admit(self._total, pieces, named) if self._limit else 0
        results = self._stream.push(*pieces, **named)
        self._total = total
        return as_tensors(results)

    def flush(self) -> Any:
        return as_tensors(self._stream.flush())

    def query(self, /, **fixed: Any) -> Any:
        return as_tensors(self._stream.query(**fixed))

    def copy(self) -> "Stream":
        """A stream that goes on independently from the same state."""
        other = object.__new__(Stream)
        vars(other).update(vars(self), _stream=self._stream.copy())
        return other

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> "Stream":
        return self.copy()


class Limit:
    """The most positions that a stream may take, and the first streamed argument with its axis."""

    def __init__(self, most: int, argument: str, axis: int) -> None:
        self._most, self._argument, self._axis = most, argument, axis

    def admit(self, total: int, pieces: tuple[Any, ...], named: dict[str, Any]) -> int:
        total += (pieces[0] if pieces else named[self._argument]).shape[self._axis]
        if total > self._most:
            raise sluice.InputError(f"the module was captured for at most {self._most} positions")
        return total
