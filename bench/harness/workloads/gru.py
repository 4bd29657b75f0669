"""A GRU layer's forward and backward pass."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import torch
from torch import Tensor

from ..inductor import compiled
from ..peers import jax_gradients, on_jax, on_torch
from ..workload import Case, Model, Peer, normal, zeros
from .lstm import PARAMETER_NAMES, parameters


def module_gradients(
    module: torch.nn.Module, layer: Callable[[Tensor], Tensor], cotangent: Tensor, x: Tensor
) -> Any:
    with torch.enable_grad():
        leaves = [x.requires_grad_(), *module.parameters()]
        return torch.autograd.grad(layer(x), leaves, cotangent)


def torch_loop(cell: Callable[..., Tensor], x: Tensor) -> Tensor:
    states = [torch.zeros_like(x[0], requires_grad=True)]
    for x_t in x.unbind():
        states.append(cell(x_t, states[-1]))
    return torch.stack(states[1:])


def jax_layer(x: Any, wi: Any, wh: Any, bi: Any, bh: Any) -> Any:
    def advance(h: jax.Array, projected: jax.Array) -> tuple[jax.Array, jax.Array]:
        x_r, x_z, x_n = jnp.split(projected, 3, -1)
        h_r, h_z, h_n = jnp.split(h @ wh + bh, 3, -1)
        n = jnp.tanh(x_n + jax.nn.sigmoid(x_r + h_r) * h_n)
        h = n + jax.nn.sigmoid(x_z + h_z) * (h - n)
        return h, h

    return jax.lax.scan(advance, jnp.zeros_like(x[0]), x @ wi + bi)[1]


def training(batch: int, length: int, width: int) -> Case:
    x, cotangent = normal(length, batch, width), normal(length, batch, width)
    layer, cell = torch.nn.GRU(width, width), torch.nn.GRUCell(width, width)
    cell.load_state_dict({name.removesuffix("_l0"): p for name, p in layer.state_dict().items()})
    forms: list[tuple[Peer, str, torch.nn.Module, Callable[[Tensor], Tensor]]] = [
        (Peer.TORCH, "nn.GRU", layer, lambda inputs: layer(inputs)[0]),
        (Peer.TORCH, "GRUCell in a loop", cell, partial(torch_loop, cell)),
        (Peer.COMPILE, "GRUCell in a loop", cell, partial(torch_loop, compiled(cell))),
    ]
    weights = parameters(layer)
    variants = [
        *(
            on_torch(peer, name, partial(module_gradients, module, form), cotangent, x)
            for peer, name, module, form in forms
        ),
        on_jax("lax.scan", jax_gradients(jax_layer), cotangent, x, *(p.T for p in weights)),
    ]
    model = Model(
        "models/recurrent/gru.slc",
        defines={"input_size": width, "hidden_size": width},
        dims={"B": batch, "T": length},
        weights=dict(zip(PARAMETER_NAMES, weights, strict=True)),
        inputs={"x": x.swapaxes(0, 1), "h0": zeros(1, batch, width)},
        result="grad.x",
        cotangents={"y": cotangent.swapaxes(0, 1)},
    )
    return Case(variants, model)
