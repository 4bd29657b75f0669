"""What has to stay the same for a captured program to stand in for the module."""

import math
from collections.abc import Mapping, Sequence
from types import CodeType
from typing import Any

import torch

from .calls import Call, Sizes
from .lengths import LengthGuard, departure
from .program import have_same_bits, private_copy
from .state import is_trained
from .survey import Survey
from .translation import Translation


def _kind(x: torch.Tensor) -> tuple[Any, ...]:
    return x.shape, x.dtype, x.is_cpu, is_trained(x)


class Guards:
    def __init__(
        self,
        translation: Translation,
        surveys: Sequence[Survey],
        fixed: Sizes,
        lengths: LengthGuard,
    ) -> None:
        call = surveys[0].call
        self.fixed, self.lengths = fixed, lengths
        self._signature = call.layout, call.shapes()
        self._settings = call.state.settings
        # A tensor that the module only assigns, such as its last attention map, may have any shape.
        assigned = {path[2:] for path in surveys[0].trace.results if path.startswith("1.")}
        unread = assigned - {*translation.weights}
        self._kinds = {n: _kind(x) for n, x in call.state.tensors.items() if n not in unread}
        self._variables = surveys[-1].code.variables
        constants = {id(x): x for survey in surveys for x in survey.trace.constants}
        self._constants = [(x, private_copy(x)) for x in constants.values()]
        self._conditions = [(text, compile(text, "<guard>", "eval")) for text in translation.guards]
        self._last_shapes: object = None
        self._ones: dict[tuple[str, ...], bool] = {}

    def objection(self, call: Call) -> str | None:
        """Why the program can't serve the call, or None if it can."""
        shapes = call.layout, [(x.dtype, x.shape) for x in call.arguments.values()]
        if shapes != self._last_shapes and (call.layout, call.shapes()) != self._signature:
            return "an argument has another shape, type or plain value"
        if change := self._change(call):
            return change
        if shapes != self._last_shapes and (objection := self._size_objection(call)):
            return objection
        self._last_shapes = shapes
        return None

    def _change(self, call: Call) -> str | None:
        if call.state.settings is not self._settings and call.state.settings != self._settings:
            return f"`{_first_difference(call.state.settings, self._settings)}` has changed"
        self._settings = call.state.settings
        for name, kind in self._kinds.items():
            if _kind(call.state.tensors[name]) != kind:
                return f"`{name}` has another shape or type"
        for table, name, value in self._variables:
            if not _is_same(table.get(name), value):
                return f"the variable `{name}` has changed"
        if not all(have_same_bits(x, copy) for x, copy in self._constants):
            return "a tensor from outside the module has changed"
        return None

    def _size_objection(self, call: Call) -> str | None:
        for dim, size in call.sizes.items():
            if size != self.fixed.get(dim, size) or not (size or dim in self.fixed):
                return f"{dim} is {size}"
        if broken := self.broken_conditions(call.sizes):
            return f"`{broken[0]}` doesn't hold"
        if not self._allows_ones(call):
            return "the module treats a size of 1 differently"
        problem = self.lengths.objection(call) if self.lengths.starts else None
        return str(problem) if problem else None

    def broken_conditions(self, sizes: Mapping[str, int]) -> list[str]:
        """An export assumes that no size is 1, so 2 takes its place, and an eager run decides."""
        return self._broken({dim: max(size, 2) for dim, size in sizes.items()})

    def _broken(self, sizes: Mapping[str, int]) -> list[str]:
        names = {"math": math, "torch": torch, **sizes}
        return [text for text, code in self._conditions if not _holds(code, names)]

    def _allows_ones(self, call: Call) -> bool:
        """Runs eagerly once for each set of conditions that sizes of 1 break."""
        others = {*self.fixed, *self.lengths.starts}
        ones = {dim: 2 for dim, size in call.sizes.items() if size == 1 and dim not in others}
        if not ones:
            return True
        broken = tuple(self._broken(call.sizes))
        if broken not in self._ones:
            self._ones[broken] = not departure(call.resized(self.lengths.starts), ones)
        return self._ones[broken]


def _holds(condition: CodeType, names: dict[str, Any]) -> bool:
    try:
        return bool(eval(condition, names))
    except ZeroDivisionError:
        return False


def _is_same(now: Any, before: Any) -> bool:
    if isinstance(before, torch.Tensor):
        return now is before
    return now is before or (type(now) is type(before) and now == before)


def _first_difference(now: dict[str, Any], before: dict[str, Any]) -> str:
    name = next(name for name in [*now, *before] if now.get(name, now) != before.get(name, now))
    return name.rstrip(".") or "the module"
