"""Runs a module eagerly, and sums up the operations that it performs.

The tally has an entry for each kind of use: a line's operation, and where one of its operands came
from. The entry counts those uses and adds up their numbers, such as indices, scalars and extents.
In a loop that does the same at every step, each sum is a quadratic in the number of steps.
"""

import contextlib
import hashlib
import math
import sys
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from . import trees
from .calls import Call, Tracked
from .lines import Line, Problem, line_of_frame, refusal
from .state import LOCK
from .trees import Leaves

Site = tuple[Line | None, str]
Tally = Counter[tuple[Any, ...]]

# Floats are summed as exact multiples of this number's reciprocal.
_FLOAT_SCALE = 2.0**200
_IN_PLACE = {"__setitem__", "__set__"} | {
    f"__i{name}__" for name in ("add", "sub", "mul", "div", "truediv", "pow", "and", "or", "xor")
}
HOOKS = {"register_hook", "retain_grad"}


def name_of(function: Any) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    return str(function.__self__.__name__ if name == "__get__" else name)


def is_in_place(name: str, kwargs: dict[str, Any]) -> bool:
    if name in _IN_PLACE or kwargs.get("inplace"):
        return True
    return name.endswith("_") and not name.endswith("__") and name != "requires_grad_"


def contents(x: Tensor) -> str:
    data = x.detach().to_dense().reshape(-1).contiguous().view(torch.uint8).numpy()
    return f"{x.dtype}{list(x.shape)}{hashlib.sha256(data).hexdigest()}"


class Trace(TorchFunctionMode):
    """`constants` are the tensors that came from outside the module and its arguments.

    With `tracked`, it also finds which results have gradients, and lists each use in `order`.
    """

    def __init__(self, call: Call, tracked: Tracked | None = None) -> None:
        super().__init__()
        self.tracked: Tracked = tracked or ((), ())
        self.order: list[Any] | None = [] if tracked else None
        self.tally: Tally = Counter()
        self.counts: Counter[Site] = Counter()
        self.constants: list[Tensor] = []
        self.hooks: list[Line | None] = []
        self.has_subgraphs = False
        self._origins: dict[int, tuple[weakref.ref[Tensor], Any, int, int]] = {}
        with torch.inference_mode(False), torch.enable_grad():
            arguments, state = call.copies(self.tracked)
            self._adopt(call, arguments, state)
            with LOCK, _eagerly(), torch.random.fork_rng([]), self:
                self.layout, results = call.run(arguments, state)
        self._tally_value(((None, "return"), self.layout), list(results.values()))
        self.have_gradients = {name for name, x in arguments.items() if x.requires_grad}
        self.results = {name: (x.dtype, x.requires_grad) for name, x in results.items()}

    def _adopt(self, call: Call, arguments: Leaves, state: Leaves) -> None:
        originals = [*call.arguments.values(), *call.state.tensors.values()]
        self._shared = {_memory(x) for x in originals if isinstance(x, nn.Parameter)} - {0}
        for kind, tensors in ("argument", arguments), ("state", state):
            for name, x in tensors.items():
                self._origins[id(x)] = weakref.ref(x), (kind, name), 0, 0

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        name = name_of(function)
        site = line_of_frame(sys._getframe(1)), name
        if name in HOOKS:
            self.hooks.append(site[0])
            return None
        changes = is_in_place(name, kwargs) or kwargs.get("max_norm") is not None
        if changes or "out" in kwargs:
            self._protect(kwargs.get("out", args[name == "embedding"] if args else None), site)
        if isinstance(function, torch._ops.HigherOrderOperator):
            self.has_subgraphs = True
            function = torch.no_grad()(function)
        result = function(*args, **kwargs)
        outputs = [result] if isinstance(result, Tensor) else _tensors_of(result)
        if outputs or changes:
            self._record(site, (args, kwargs), outputs or args[:1])
        return result

    def _protect(self, target: Any, site: Site) -> None:
        if isinstance(target, Tensor):
            self._origin(target)
            if _memory(target) in self._shared:
                what = f"`{site[1]}` changes a parameter, or a tensor from outside the module"
                raise refusal([Problem(what, site[0])])

    def _record(self, site: Site, operands: Any, outputs: Any) -> None:
        self._tally_value((site,), operands)
        ordinal = self.counts[site]
        self.counts[site] += 1
        for position, x in enumerate(outputs):
            self._origins[id(x)] = weakref.ref(x), site, ordinal, position
            for axis, extent in enumerate(x.shape):
                self._add((site, x.dtype, x.ndim, axis), extent)

    def _origin(self, x: Tensor) -> tuple[Any, int, int]:
        known = self._origins.get(id(x))
        is_new = not known or known[0]() is not x
        if is_new and torch._C._functorch.is_functorch_wrapped_tensor(x):
            self.has_subgraphs = True
            return "vmap", 0, 0
        if not known or is_new:
            known = self._origins[id(x)] = weakref.ref(x), contents(x), 0, 0
            self.constants.append(x)
            self._shared |= {_memory(x)} - {0}
        return known[1:]

    def _tally_value(self, key: tuple[Any, ...], value: Any) -> None:
        if isinstance(value, Tensor):
            self._tally_tensor(key, value, 0)
        elif isinstance(value, (list, tuple)) and all(isinstance(x, Tensor) for x in value):
            for position, x in enumerate(value):
                self._tally_tensor(key, x, position)
        elif isinstance(value, (list, tuple, dict)):
            for part, item in value.items() if isinstance(value, dict) else enumerate(value):
                self._tally_value((*key, part), item)
        elif isinstance(value, slice):
            self._tally_value((*key, "slice"), (value.start, value.stop, value.step))
        else:
            self._tally_scalar(key, value)

    def _tally_tensor(self, key: tuple[Any, ...], x: Tensor, position: int) -> None:
        source, ordinal, output = self._origin(x)
        for part, number in enumerate((1, position, ordinal, output)):
            self._add((*key, source, part), number)

    def _tally_scalar(self, key: tuple[Any, ...], value: Any) -> None:
        if isinstance(value, float) and math.isfinite(value * _FLOAT_SCALE):
            self._add((*key, float), int(value * _FLOAT_SCALE))
        elif isinstance(value, int):
            self._add((*key, int), value)
        elif hasattr(value, "__array__"):
            self._add((*key, contents(torch.as_tensor(value))), 1)
        else:
            text = repr(value if isinstance(value, trees.PLAIN) else trees.Opaque(value))
            self._add((*key, text), 1)

    def _add(self, key: tuple[Any, ...], number: int) -> None:
        self.tally[key] += number
        if self.order is not None:
            self.order.append((key, number))


def _memory(x: Tensor) -> int:
    return x.untyped_storage().data_ptr() if torch._C._has_storage(x) else 0


def _tensors_of(result: Any) -> list[Tensor]:
    is_nested = isinstance(result, (tuple, list)) and not isinstance(result, torch.Size)
    return trees.tensors_in(result) if is_nested else []


@contextlib.contextmanager
def _eagerly() -> Iterator[None]:
    """Keeps torch.compile out of a trace. PyTorch's `scan` and `cond` call it by themselves."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(torch, "compile", lambda function, **_: function))
        if "torch._dynamo" in sys.modules and not torch.compiler.is_compiling():
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield
