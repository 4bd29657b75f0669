"""A peer's form of a layer, as a call that gives the result and any gradients."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import torch

from ..workload import Peer
from .layer import Form
from .problem import Problem, floats

TOLERANCE = 1e-2  # Looser than Sluice's, so that rounding never costs a peer its place.

Call = Callable[[], Sequence[Any]]  # Returns the result, and then any gradients.


def torch_call(form: Form, problem: Problem, with_gradient: bool) -> Call:
    leaves = {name: problem.tensors[name].clone() for name in floats(problem.tensors)}
    tensors = {**problem.tensors, **leaves}
    cotangent = torch.tensor(problem.cotangent)

    def forward() -> Sequence[Any]:
        with torch.inference_mode():
            return [form.function(**tensors)]

    def gradient() -> Sequence[Any]:
        with torch.enable_grad():
            result = form.function(**tensors)
        return [result.detach(), *torch.autograd.grad(result, list(leaves.values()), cotangent)]

    for leaf in leaves.values():
        leaf.requires_grad_(with_gradient)
    return gradient if with_gradient else forward


def jax_call(form: Form, problem: Problem, with_gradient: bool) -> Call:
    """The call may return before its results are ready."""
    tensors = {
        name: jnp.asarray(tensor.numpy(force=True)) for name, tensor in problem.tensors.items()
    }

    def forward(tensors: Any) -> Sequence[Any]:
        return [form.function(**tensors)]

    def gradient(tensors: Any, cotangent: Any) -> Sequence[Any]:
        result, pull_back = jax.vjp(lambda given: form.function(**given), tensors)
        (gradients,) = pull_back(cotangent)
        return [result, *(gradients[name] for name in floats(problem.tensors))]

    function = jax.jit(gradient) if with_gradient else jax.jit(forward)
    arguments = [tensors, jnp.asarray(problem.cotangent)] if with_gradient else [tensors]
    return lambda: function(*arguments)


def peer_call(form: Form, problem: Problem, with_gradient: bool) -> Call:
    return (jax_call if form.peer is Peer.JAX else torch_call)(form, problem, with_gradient)
