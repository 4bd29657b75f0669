"""Compares a compiled module with the module itself."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

import sluice


def assert_close(found: Tensor, wanted: Tensor, scale: float = 0.0) -> None:
    """The error may be 1e-4 of the largest element, or of `scale` if that is more."""
    largest = float(wanted.detach().double().nan_to_num(0, 0, 0).abs().max())
    torch.testing.assert_close(found, wanted, rtol=0, atol=1e-4 * max(largest, scale))


def results_and_gradients(
    module: nn.Module, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> tuple[list[Tensor], list[Tensor]]:
    def track(x: Any) -> Any:
        is_float = isinstance(x, Tensor) and x.is_floating_point()
        return x.detach().requires_grad_() if is_float else x

    args, kwargs = tuple(map(track, args)), {name: track(x) for name, x in kwargs.items()}
    results = [x for x in tree_leaves(module(*args, **kwargs)) if isinstance(x, Tensor)]
    generator = torch.Generator().manual_seed(0)
    terms = [x * torch.randn(x.shape, generator=generator) for x in results if x.requires_grad]
    inputs = [*args, *kwargs.values(), *module.parameters()]
    inputs = [x for x in inputs if isinstance(x, Tensor) and x.requires_grad]
    loss = sum(term.sum() for term in terms)
    return results, [*torch.autograd.grad(loss, inputs, materialize_grads=True)]


def assert_agrees(fast: Any, *args: Any, **kwargs: Any) -> None:
    """The results agree, and so do the gradients of all the float arguments and parameters."""
    results, gradients = results_and_gradients(fast, args, kwargs)
    wanted_results, wanted_gradients = results_and_gradients(fast.original, args, kwargs)
    for found, wanted in zip(results, wanted_results, strict=True):
        assert found.requires_grad == wanted.requires_grad
        assert_close(found, wanted)
    # A gradient that is zero in theory, as that of the keys' bias is, holds only rounding.
    scale = max(float(x.abs().max()) for x in wanted_gradients) / 100
    for found, wanted in zip(gradients, wanted_gradients, strict=True):
        assert_close(found, wanted, scale)


class Lambda(nn.Module):
    """A module made of a function, which takes the module and then `x`, and of some attributes."""

    def __init__(self, function: Callable[..., Any], **attributes: Any) -> None:
        super().__init__()
        self.function = function
        for name, value in attributes.items():
            setattr(self, name, value)

    def forward(self, x: Any, *rest: Any) -> Any:
        return self.function(self, x, *rest)


def compile_sequence(module: nn.Module, x: Tensor) -> Any:
    """Compiles a module whose argument `x` has a batch and then time as its first axes."""
    return sluice.compile(module, (x,), dims={"x": {0: "B", 1: "T"}})


def captures(fast: Any) -> int:
    return len(fast._variants)
