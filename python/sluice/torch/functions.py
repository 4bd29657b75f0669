"""Gradients of custom autograd Functions, whose `backward` an export drops.

A backward that multiplies its cotangent element by element is kept, as that slope. Straight-through
estimators and the surrogate gradients of spiking neurons are of this kind.
"""

import contextlib
import inspect
from collections.abc import Callable, Iterable, Iterator
from types import CodeType
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from .calls import Call
from .lines import Line, Problem
from .trace import Trace

Function = type[torch.autograd.Function]


class Context:
    """Stands in for the `ctx` of a Function, and lets `backward` run straight after `forward`."""

    def __init__(self, args: tuple[Any, ...]) -> None:
        self.needs_input_grad = tuple(map(_is_float, args))
        self.saved_tensors: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor) -> None:
        self.saved_tensors = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """There is only one cotangent, and it is always given."""


class Application:
    """One run of a Function's `forward`."""

    def __init__(self, function: Any, forward: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.function = function
        takes_context = function.setup_context is torch.autograd.Function.setup_context
        self.inputs = args[1:] if takes_context else args
        self.context = Context(self.inputs)
        if takes_context:
            self.result = forward(self.context, *self.inputs)
        else:
            self.result = forward(*self.inputs)
            function.setup_context(self.context, self.inputs, self.result)

    def backward(self, cotangent: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each input that gets a gradient, with that gradient."""
        gradients = self.function.backward(self.context, cotangent)
        gradients = gradients if isinstance(gradients, tuple) else (gradients,)
        pairs = zip(self.inputs, gradients, strict=False)
        return [(x, gradient) for x, gradient in pairs if _is_float(x) and gradient is not None]

    def slopes(self) -> list[tuple[Tensor, Tensor]]:
        return self.backward(torch.ones_like(self.result))

    def is_elementwise(self) -> bool:
        # Cotangents of several sizes show whether the backward clips them.
        for scale in 1e-6, 1.0, 1e6:
            cotangent = scale * torch.randn_like(self.result)
            pairs = zip(self.slopes(), self.backward(cotangent.clone()), strict=True)
            for (x, slope), (_, found) in pairs:
                if not x.shape == found.shape == cotangent.shape:
                    return False
                if not torch.allclose(found, slope * cotangent, 1e-4, 1e-6 * scale, True):
                    return False
        return True


def _is_float(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


def _subclasses(kind: Function) -> Iterator[Function]:
    for child in kind.__subclasses__():
        yield child
        yield from _subclasses(child)


def functions_in(seen: set[CodeType]) -> list[Function]:
    """The Functions whose `forward` ran, apart from those that implement PyTorch's operators."""
    return [
        function
        for function in _subclasses(torch.autograd.Function)
        if not function.__module__.startswith("torch._")
        and not {_code(function.forward), _code(inspect.unwrap(function.forward))}.isdisjoint(seen)
    ]


def _code(function: Any) -> CodeType | None:
    return getattr(function, "__code__", None)


@contextlib.contextmanager
def intercepted(functions: Iterable[Function], finish: Callable[[Application], Any]) -> Any:
    """Makes each Function return what `finish` gives."""

    def replacement(function: Function, forward: Callable[..., Any]) -> Any:
        return staticmethod(lambda *args: finish(Application(function, forward, args)))

    replacements = [(function, replacement(function, function.forward)) for function in functions]
    with contextlib.ExitStack() as stack:
        for function, forward in replacements:
            stack.enter_context(mock.patch.object(function, "forward", forward))
        yield


def objection(function: Function, call: Call) -> Problem | None:
    """Why the Function's gradient can't be kept, if it can't."""
    verdicts = []

    def test(application: Application) -> Any:
        verdicts.append(application.is_elementwise())
        return application.result

    # Any failure here means that the Function needs more than a Context offers.
    with contextlib.suppress(Exception), intercepted([function], test):
        Trace(call)
        if verdicts and all(verdicts):
            return None
    code = _code(inspect.unwrap(function.backward))
    what = f"the backward of {function.__name__} does more than scale each element of a cotangent"
    return Problem(what, Line(code.co_filename, code.co_firstlineno) if code else None)
