"""Joins a program to torch.autograd."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .check import Reference
from .lines import CaptureError, Problem
from .program import Program, Snapshot


@dataclasses.dataclass
class Derivative:
    """The first backward is compared with `reference`, if there is one."""

    program: Program
    parameters: list[str]
    objections: list[Problem]
    reference: Reference | None = None

    def check(self, cotangents: Sequence[Tensor | None]) -> None:
        reference, self.reference = self.reference, None
        if reference and not self.objections:
            try:
                reference.check_gradients([cotangent is not None for cotangent in cotangents])
            except CaptureError as error:
                self.objections = [Problem(f"{p.what} from PyTorch's") for p in error.problems]
        if self.objections:
            raise CaptureError("Sluice can't differentiate this module:", self.objections)


class Step(torch.autograd.Function):
    """The tensors are the entry's inputs and then the parameters, whose values are in `weights`.

    `flags` says which results are differentiable.
    """

    @staticmethod
    def forward(
        ctx: Any, derivative: Derivative, weights: Snapshot, flags: list[bool], *tensors: Tensor
    ) -> Any:
        inputs = tensors[: len(tensors) - len(derivative.parameters)]
        results = derivative.program.forward(weights, inputs)
        pairs = zip(results, flags, strict=True)
        ctx.mark_non_differentiable(*(x for x, is_differentiable in pairs if not is_differentiable))
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs)
        ctx.derivative, ctx.weights = derivative, weights
        return results

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> Any:
        if torch.is_grad_enabled():
            raise RuntimeError("a module from sluice.compile has no double backward (create_graph)")
        derivative: Derivative = ctx.derivative
        if all(cotangent is None for cotangent in cotangents):
            return (None,) * len(ctx.needs_input_grad)
        derivative.check(cotangents)
        of_inputs, by_name = derivative.program.backward(ctx.weights, ctx.saved_tensors, cotangents)
        return None, None, None, *of_inputs, *map(by_name.get, derivative.parameters)
