"""minGRU, over a whole sequence, with its gradients, and a step at a time.

The candidate is kept positive so that the log-space form computes the same thing: g(c) is c + 1/2
for c >= 0 and sigmoid(c) below, which is max(c + 1/2, sigmoid(c)).
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..inductor import compiled
from ..onnx_graph import Graph
from ..onnx_scans import ONNX_SCANS
from ..peers import jax_gradients, on_jax, on_onnx, on_torch, torch_gradients
from ..scans import JAX_SCANS, TORCH_SCANS, ReversibleScan
from ..workload import Array, Case, Model, Peer, normal, weight, zeros

Gates = Callable[..., tuple[Any, Any]]  # (x, w, bias) -> the a and b of h = a * h + b.


def torch_gates(x: Tensor, w: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    k, c = functional.linear(x, w.T, bias).chunk(2, -1)
    z = k.sigmoid()
    return 1 - z, z * torch.maximum(c + 0.5, c.sigmoid())


def torch_log_space(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    k, c = functional.linear(x, w.T, bias).chunk(2, -1)
    decay = functional.logsigmoid(-k).cumsum(0)
    log_b = functional.logsigmoid(k) + torch.maximum(c + 0.5, c.sigmoid()).log()
    return (decay + (log_b - decay).logcumsumexp(0)).exp()


def jax_gates(x: jax.Array, w: jax.Array, bias: jax.Array) -> tuple[jax.Array, jax.Array]:
    k, c = jnp.split(x @ w + bias, 2, -1)
    z = jax.nn.sigmoid(k)
    return 1 - z, z * jnp.maximum(c + 0.5, jax.nn.sigmoid(c))


def onnx_gates(g: Graph, x: str, w: Array, bias: Array) -> tuple[str, str]:
    halves = zip(np.split(w, 2, -1), np.split(bias, 2), strict=True)
    k, c = (g("Add", g("MatMul", x, w_half), bias_half) for w_half, bias_half in halves)
    z = g("Sigmoid", k)
    return g("Sub", 1.0, z), g("Mul", z, g("Max", g("Add", c, 0.5), g("Sigmoid", c)))


def random_layer(width: int) -> tuple[Array, Array]:
    return weight(width, 2 * width), normal(2 * width, scale=0.1)


def named_weights(w: Array, bias: Array, prefix: str = "") -> dict[str, Array]:
    weights = {}
    for gate, rows, biases in zip("zh", np.split(w.T, 2), np.split(bias, 2), strict=True):
        weights[f"{prefix}linear_{gate}.weight"] = rows
        weights[f"{prefix}linear_{gate}.bias"] = biases
    return weights


def layer_model(x: Array, w: Array, bias: Array) -> Model:
    length, batch, width = x.shape
    return Model(
        "models/recurrent/mingru.slc",
        defines={"input_size": width, "hidden_size": width, "positive": True},
        dims={"B": batch, "T": length},
        weights=named_weights(w, bias),
        inputs={"x": x.swapaxes(0, 1), "h0": zeros(batch, width)},
        result="h",
    )


def sequence(batch: int, length: int, width: int) -> Case:
    x, (w, bias) = normal(length, batch, width), random_layer(width)

    def layer(gates: Gates, scan: Callable[..., Any], *args: Any) -> Any:
        return scan(*gates(*args))

    def onnx_layer(scan: Callable[..., str], g: Graph, name: str) -> list[str]:
        return [scan(g, *onnx_gates(g, name, w, bias), x.shape)]

    variants = [
        *(
            on_torch(peer, name, partial(layer, gates, scan), x, w, bias)
            for peer, gates in ((Peer.TORCH, torch_gates), (Peer.COMPILE, compiled(torch_gates)))
            for name, scan in TORCH_SCANS.items()
        ),
        on_torch(Peer.TORCH, "log-space", torch_log_space, x, w, bias),
        on_torch(Peer.COMPILE, "log-space", compiled(torch_log_space), x, w, bias),
        *(
            on_jax(name, partial(layer, jax_gates, scan), x, w, bias)
            for name, scan in JAX_SCANS.items()
        ),
        *(on_onnx(name, partial(onnx_layer, scan), x) for name, scan in ONNX_SCANS.items()),
    ]
    return Case(variants, layer_model(x, w, bias))


def training(batch: int, length: int, width: int) -> Case:
    x, (w, bias) = normal(length, batch, width), random_layer(width)
    cotangent = normal(length, batch, width)
    args = cotangent, x, w, bias

    def torch_layer(gates: Gates, scan: Callable[..., Any], *args: Any) -> Any:
        return ReversibleScan.apply(scan, *gates(*args))

    def jax_layer(scan: Callable[..., Any], *args: Any) -> Any:
        return scan(*jax_gates(*args))

    variants = [
        *(
            on_torch(peer, name, torch_gradients(partial(torch_layer, gates, scan)), *args)
            for peer, gates in ((Peer.TORCH, torch_gates), (Peer.COMPILE, compiled(torch_gates)))
            for name, scan in TORCH_SCANS.items()
        ),
        on_torch(Peer.TORCH, "log-space", torch_gradients(torch_log_space), *args),
        on_torch(Peer.COMPILE, "log-space", torch_gradients(compiled(torch_log_space)), *args),
        *(
            on_jax(name, jax_gradients(partial(jax_layer, scan)), *args)
            for name, scan in JAX_SCANS.items()
        ),
    ]
    cotangents = {"h": cotangent.swapaxes(0, 1)}
    return Case(variants, replace(layer_model(x, w, bias), result="grad.x", cotangents=cotangents))


def two_layers(gates: Gates, x: Any, lower: Any, upper: Any, *parameters: Any) -> tuple[Any, Any]:
    a, b = gates(x, *parameters[:2])
    lower = a * lower + b
    a, b = gates(lower, *parameters[2:])
    return a * upper + b, lower


def step(width: int) -> Case:
    x, lower, upper = (normal(1, width) for _ in range(3))
    first, second = random_layer(width), random_layer(width)

    def onnx_step(g: Graph, x: str, lower: str, upper: str) -> list[str]:
        a, b = onnx_gates(g, x, *first)
        lower = g.fma(a, lower, b)
        a, b = onnx_gates(g, lower, *second)
        return [g.fma(a, upper, b), lower]

    torch_step = partial(two_layers, torch_gates)
    args = x, lower, upper, *first, *second
    variants = [
        on_torch(Peer.TORCH, "step", torch_step, *args),
        on_torch(Peer.COMPILE, "step", compiled(torch_step), *args),
        on_jax("step", partial(two_layers, jax_gates), *args),
        on_onnx("step", onnx_step, x, lower, upper),
    ]
    model = Model(
        "bench/models/mingru_stack.slc",
        defines={"width": width},
        dims={"B": 1},
        weights=named_weights(*first, "lower.") | named_weights(*second, "upper."),
        inputs={"x": x[None], "lower0": lower, "upper0": upper},
        result="y",
        stream="T",
    )
    return Case(variants, model)
