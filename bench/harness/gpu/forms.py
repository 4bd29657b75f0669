"""Each workload's tensors, its definition, and its peers' fastest forms on a GPU."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import jax
import jax.numpy as jnp
import torch
from torch import Tensor, randn
from torch._higher_order_ops.associative_scan import associative_scan
from torch.nn import functional

from ..inductor import compiled
from ..layers import catalog, jax_forms, loops
from ..layers.catalog import Tensors
from ..layers.layer import Form, Layer
from ..workload import Peer
from .workloads import Workload

STATES = 16
Scan = Callable[[Any, Any], Any]  # Of the decays and the inputs, along axis 1.


def compose(first: Any, second: Any) -> Any:
    return first[0] * second[0], second[0] * first[1] + second[1]


def torch_pairs(decays: Tensor, inputs: Tensor) -> Any:
    return associative_scan(compose, (decays, inputs), 1)[1]


def jax_pairs(decays: Any, inputs: Any) -> Any:
    return jax.lax.associative_scan(compose, (decays, inputs), axis=1)[1]


def torch_steps(decays: Tensor, inputs: Tensor) -> Tensor:
    states = [inputs.new_zeros(())]
    for decay, given in loops.steps(decays, inputs):
        states.append(decay * states[-1] + given)
    return torch.stack(states[1:], 1)


def fla(operation: str, kernel: str, *arguments: Any, **keywords: Any) -> Any:
    """A kernel of flash-linear-attention, which is a peer where it is installed."""
    return getattr(import_module(f"fla.ops.{operation}"), kernel)(*arguments, **keywords)[0]


def draw_mingru(width: int, batch: int, length: int) -> Tensors:
    tensors = {"x": randn(batch, length, width)}
    for name in "gate", "candidate":
        tensors |= {
            f"{name}.weight": randn(width, width) / width**0.5,
            f"{name}.bias": randn(width),
        }
    return tensors


def torch_projections(x: Tensor, **weights: Tensor) -> Any:
    """One product for both."""
    weight, bias = (
        torch.cat([weights[f"gate.{part}"], weights[f"candidate.{part}"]])
        for part in ("weight", "bias")
    )
    return functional.linear(x, weight, bias).chunk(2, -1)


def torch_mingru(scan: Scan, /, **tensors: Tensor) -> Any:
    gate, candidate = torch_projections(**tensors)
    return scan(1 - gate.sigmoid(), gate.sigmoid() * candidate)


def hgrn_arguments(**tensors: Tensor) -> Any:
    gate, candidate = torch_projections(**tensors)
    return gate.sigmoid() * candidate, functional.logsigmoid(-gate)


def fla_mingru(kernel: str, arguments: Callable[..., Any], /, **tensors: Tensor) -> Any:
    return fla("hgrn", kernel, *arguments(**tensors))


def jax_mingru(x: Any, **weights: Any) -> Any:
    weight, bias = (
        jnp.concatenate([weights[f"gate.{part}"], weights[f"candidate.{part}"]])
        for part in ("weight", "bias")
    )
    gate, candidate = jnp.split(x @ weight.T + bias, 2, -1)
    z = jax.nn.sigmoid(gate)
    return jax_pairs(1 - z, z * candidate)


def mingru_forms() -> list[Form]:
    arguments = compiled(hgrn_arguments)
    return [
        # Its gradient takes a time that is quadratic in the length.
        Form(Peer.COMPILE, "scan", compiled(partial(torch_mingru, torch_pairs)), False),
        Form(Peer.JAX, "associative scan", jax_mingru),
        Form(Peer.TORCH, "fla, recurrent", partial(fla_mingru, "fused_recurrent_hgrn", arguments)),
        Form(Peer.TORCH, "fla, chunked", partial(fla_mingru, "chunk_hgrn", arguments)),
    ]


def draw_mamba(channels: int, batch: int, length: int) -> Tensors:
    return {
        "u": randn(batch, length, channels),
        "delta": torch.rand(batch, length, channels) / 10,
        "b": randn(batch, length, STATES),
        "c": randn(batch, length, STATES),
        "a": -STATES * torch.rand(channels, STATES),
        "d": randn(channels),
    }


def mamba(scan: Scan, exp: Any, /, u: Any, delta: Any, b: Any, c: Any, a: Any, d: Any) -> Any:
    states = scan(exp(delta[..., None] * a), (delta * u)[..., None] * b[:, :, None])
    return (states * c[:, :, None]).sum(-1) + d * u


def jax_mamba_by_step(u: Any, delta: Any, b: Any, c: Any, a: Any, d: Any) -> Any:
    def step(state: Any, u: Any, delta: Any, b: Any, c: Any) -> Any:
        state = jnp.exp(delta[..., None] * a) * state + (delta * u)[..., None] * b[:, None]
        return state, (state * c[:, None]).sum(-1) + d * u

    return jax_forms.scan(step, jnp.zeros((len(u), *a.shape)), u, delta, b, c, unroll=16)


def mamba_forms() -> list[Form]:
    return [
        Form(Peer.COMPILE, "scan", compiled(partial(mamba, torch_pairs, torch.exp))),
        Form(Peer.JAX, "associative scan", partial(mamba, jax_pairs, jnp.exp)),
        Form(Peer.JAX, "lax.scan", jax_mamba_by_step),
    ]


def fla_in_halves(operation: str, kernel: str, /, **tensors: Tensor) -> Tensor:
    """The chunked kernels are written for bfloat16, with the decays in float32."""
    halves = {name: x if name == "g" else x.bfloat16() for name, x in tensors.items()}
    return fla(operation, kernel, **halves, scale=1.0).float()


FLA_OPERATIONS = {"deltanet": "delta_rule", "gated_deltanet": "gated_delta_rule", "gla": "gla"}


def matrix_forms(layer: Layer) -> list[Form]:
    forms = list(layer.forms())
    if operation := FLA_OPERATIONS.get(layer.name):
        chunked = partial(fla_in_halves, operation, f"chunk_{operation}")
        recurrent = partial(fla, operation, f"fused_recurrent_{operation}", scale=1.0)
        forms.append(Form(Peer.TORCH, "fla, chunked in bfloat16", chunked))
        forms.append(Form(Peer.TORCH, "fla, recurrent", recurrent))
    return forms


def layer_of(workload: Workload) -> Layer:
    name = workload.layer.removeprefix("layers/")
    if name == "mingru":
        draw = partial(draw_mingru, workload.defines.get("width", 256))
        return Layer(name, workload.layer, draw, partial(torch_mingru, torch_steps), mingru_forms)
    if name == "selective_scan":
        draw = partial(draw_mamba, workload.defines["channels"])
        loop = partial(mamba, torch_steps, torch.exp)
        return Layer(name, workload.layer, draw, loop, mamba_forms)
    layer = catalog.LAYERS[name]
    return replace(layer, forms=partial(matrix_forms, layer))
