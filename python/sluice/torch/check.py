"""Compares a new program with the module itself, so that a faulty export is an error."""

import contextlib
import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.overrides import BaseTorchFunctionMode

from .calls import Call, Tracked
from .lines import CaptureError, Problem
from .program import Program, private_copy

# This is far above rounding, since the check looks for a different function.
_TOLERANCE = 1e-2


class Reference:
    """An eager run on copies of a call's tensors. A little noise in them breaks ties."""

    def __init__(self, program: Program, call: Call, tracked: Tracked) -> None:
        self._program, self._tracked = program, tracked
        self._weights = program.snapshot(call.state.tensors)
        self._generator = torch.Generator().manual_seed(0)
        noisy = {name: self._with_noise(x) for name, x in call.arguments.items()}
        with contextlib.suppress(Exception):
            self._run(dataclasses.replace(call, arguments=noisy))
            return
        self._run(call)

    def _with_noise(self, x: Tensor) -> Tensor:
        if not x.is_floating_point():
            return x
        return x.detach() + torch.rand(x.shape, generator=self._generator) / 64

    def _run(self, call: Call) -> None:
        # Under any mode, PyTorch's attention layers keep off their fused paths, as in an export.
        with torch.inference_mode(False), torch.enable_grad(), BaseTorchFunctionMode():
            self._inputs = [_leaf(x, n in self._tracked[0]) for n, x in call.arguments.items()]
            tensors = call.state.tensors
            self._state = {n: _leaf(x, n in self._tracked[1]) for n, x in tensors.items()}
            arguments = {n: x.clone() for n, x in zip(call.arguments, self._inputs, strict=True)}
            state = {n: x if x.requires_grad else x.clone() for n, x in self._state.items()}
            self._results = [*call.run(arguments, state)[1].values()]
        self._results += [arguments[name] for name in self._program.translation.changed_arguments]
        self._results += [state[name] for name in self._program.translation.changed_state]

    def check_results(self) -> None:
        found = self._program.forward(self._weights, self._inputs)
        pairs = enumerate(zip(found, self._results, strict=True))
        _compare([(f"result {position}", x, wanted) for position, (x, wanted) in pairs])

    def check_gradients(self, are_used: Sequence[bool]) -> None:
        """`are_used` says which results get a cotangent."""
        cotangents = [
            torch.randn(x.shape, generator=self._generator) if is_used else None
            for x, is_used in zip(self._results, are_used, strict=True)
        ]
        of_inputs, of_state = self._program.backward(self._weights, self._inputs, cotangents)
        rows = [(f"argument {i}", x, of_inputs[i]) for i, x in enumerate(self._inputs)]
        rows += [(f"`{name}`", x, of_state.get(name)) for name, x in self._state.items()]
        rows = [row for row in rows if row[1].requires_grad]
        for result, cotangent in zip(self._results, cotangents, strict=True):
            if cotangent is not None and result.requires_grad:
                result.backward(cotangent, retain_graph=True)
        _compare(
            [(f"the gradient of {n}", _or_zeros(g, x), _or_zeros(x.grad, x)) for n, x, g in rows]
        )


def _leaf(x: Tensor, is_differentiated: bool) -> Tensor:
    return private_copy(x).requires_grad_(is_differentiated)


def _or_zeros(gradient: Tensor | None, x: Tensor) -> Tensor:
    return torch.zeros_like(x) if gradient is None else gradient


def _finite(x: Tensor) -> Tensor:
    return x.detach().double().nan_to_num(0, 0, 0)


def _compare(rows: Sequence[tuple[str, Tensor, Tensor]]) -> None:
    # A tensor that is zero in theory holds the rounding of the others.
    sizes = [float(_finite(wanted).abs().max()) for _, _, wanted in rows if wanted.numel()]
    floor = 1e-5 * max([1.0, *sizes])
    problems = [Problem(f"{what} differs") for what, x, y in rows if not _is_close(x, y, floor)]
    if problems:
        heading = "the compiled module doesn't match PyTorch (check=False accepts that):"
        raise CaptureError(heading, problems)


def _is_close(found: Tensor, wanted: Tensor, floor: float) -> bool:
    if found.shape != wanted.shape or found.dtype != wanted.dtype:
        return False
    if not wanted.is_floating_point():
        return bool((found != wanted).sum() <= _TOLERANCE * wanted.numel())
    error = torch.where(wanted.isfinite(), found.double() - wanted.detach(), 0).norm()
    return bool(error <= _TOLERANCE * _finite(wanted).norm() + floor * wanted.numel() ** 0.5)
