"""The module that `sluice.compile` gives."""

import functools
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

import sluice
from sluice._options import StrPath

from . import standalone
from .calls import Binder, Call, Dims
from .capture import capture
from .explain import explanation
from .lines import CaptureError, Problem
from .state import LOCK
from .stream import Limit, Stream
from .trace import Trace
from .variant import Variant

MOST_VARIANTS = 16

_SHARED = "_parameters", "_buffers", "_modules", "_non_persistent_buffers_set"


def compile(
    module: nn.Module,
    args: tuple[Any, ...] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dims: Dims | None = None,
    check: bool = True,
    **options: Any,
) -> "Compiled":
    """Compiles a module for calls like `module(*args, **kwargs)`.

    `dims` names the axes that may vary, as in `{"x": {0: "B", 1: "T"}}`. With `check`, each new
    program is compared with the module once. Other options are those of `sluice.load`.
    """
    if not isinstance(module, nn.Module):
        raise TypeError(f"sluice.compile takes an nn.Module, not {type(module).__name__}")
    if not isinstance(args, tuple):
        raise TypeError(
            f"the example's arguments are a tuple, as in (x,), not {type(args).__name__}"
        )
    module = module.original if isinstance(module, Compiled) else module
    example = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, dict(kwargs or {})))
    binder = Binder(module, dims or {})
    binder.check_dims(binder.bind(*example))
    compiled = Compiled(binder, example, check, options)
    compiled._for_example()
    return compiled


class Compiled(nn.Module):
    """It shares the original's parameters, buffers, submodules and attributes.

    `source`, `explain`, `stream`, `emit` and `build` concern calls like the example, with the
    module as it is now.
    """

    original: nn.Module
    _variants: list[Variant]

    def __init__(
        self, binder: Binder, example: tuple[Any, Any], check: bool, options: dict[str, Any]
    ) -> None:
        own = vars(nn.Module()) | {name: vars(binder.module)[name] for name in _SHARED}
        del own["training"]
        self.__dict__.update(own, original=binder.module, _binder=binder, _example=example)
        self.__dict__.update(_checks=check, _options=options, _variants=[])

    def __getattr__(self, name: str) -> Any:
        if "original" not in vars(self) or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.original, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            self.__dict__[name] = value
        else:
            setattr(self.original, name, value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_variants": []}

    def __repr__(self) -> str:
        return f"sluice.compile({self.original!r})"

    def train(self, mode: bool = True) -> "Compiled":
        self.original.train(mode)
        return self

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self.original.state_dict(*args, **kwargs)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self.original._load_from_state_dict(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        call = self._binder.bind(args, kwargs)
        variant = self._variant(call)
        while True:
            try:
                return variant(call)
            except sluice.InputError as error:
                # The module's own error comes first. A size that only the program rules out, in a
                # message that names the entry, gets a program of its own.
                Trace(call)
                free = [dim for dim in call.sizes if dim not in variant.fixed]
                if not free or "`forward`" not in error.message:
                    raise
                dims = [dim for dim in free if call.sizes[dim] < 5] or free
                fixed = variant.fixed | dict.fromkeys(dims, Problem(error.message))
                variant = self._capture(call, fixed, error.message)

    def _variant(self, call: Call) -> Variant:
        objections = []
        for variant in self._variants:
            if not (objection := variant.guards.objection(call)):
                return variant
            objections.append(objection)
        return self._capture(call, {}, objections[0] if objections else "")

    def _capture(self, call: Call, fixed: Mapping[str, Problem], reason: str) -> Variant:
        if len(self._variants) == MOST_VARIANTS:
            raise CaptureError(
                f"the module has been captured {MOST_VARIANTS} times, and now {reason}. Name the "
                "axes that vary in `dims`, and pass the numbers that vary as tensors."
            )
        with LOCK:
            variant = capture(call, fixed, self._options)
            if self._checks:
                variant.check(call)
            self._variants = [variant, *self._variants]
        return variant

    def _for_example(self) -> tuple[Variant, Call]:
        call = self._binder.bind(*self._example)
        return self._variant(call), call

    @property
    def model(self) -> sluice.Model:
        """The program as a model of its own, with a copy of the weights."""
        variant, call = self._for_example()
        return variant.program.frozen(variant.program.snapshot(call.state.tensors))

    @property
    def source(self) -> str:
        """The program in Sluice's language. Its comments name the lines of Python."""
        return self._for_example()[0].translation.source

    def explain(self, **options: Any) -> str:
        """What became of each dimension, and what the compiler does to each line of Python."""
        variant, call = self._for_example()
        return explanation(variant, call, self.model.explain(**options))

    def stream(self, dimension: str, /, *, capacity: int = 0, **fixed: Any) -> Stream:
        """Starts a stream along the dimension, as `sluice.Model.stream` does."""
        variant, call = self._for_example()
        standalone.require_free(variant, dimension, call)
        standalone.require_steady(variant, call)
        limit = None
        if most := standalone.longest_stream(variant, call, dimension):
            axes = [
                (n, a) for n, named in call.axes.items() for a in named if named[a] == dimension
            ]
            limit = Limit(most, *axes[0])
        return Stream(functools.partial(self._start_stream, dimension, capacity), fixed, limit)

    def _start_stream(self, dimension: str, capacity: int, /, **fixed: Any) -> sluice.Stream:
        return self.model.stream(dimension, capacity=capacity, **fixed)

    def emit(self, path: StrPath, **options: Any) -> None:
        """Writes C source and its header, as `sluice.Model.emit` does."""
        self._standalone().emit(path, **options)

    def build(self, path: StrPath, **options: Any) -> None:
        """Makes an executable or a library, as `sluice.Model.build` does."""
        self._standalone().build(path, **options)

    def _standalone(self) -> sluice.Model:
        variant, call = self._for_example()
        standalone.require_steady(variant, call)
        weights = variant.program.snapshot(call.state.tensors)
        return variant.program.load(weights, standalone.with_requirements(variant, call))
