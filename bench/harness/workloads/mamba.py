"""Mamba's selective scan: h = exp(delta a) h + delta u b, and y = c h + d u.

The peers' state is [states, channels], which is the faster way round for them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch import Tensor

from ..inductor import compiled
from ..onnx_graph import Graph
from ..peers import on_jax, on_onnx, on_torch
from ..scans import jax_associative, torch_pairwise
from ..workload import Array, Case, Model, Peer, normal, zeros


def torch_chunk(h: Tensor, a: Tensor, *sequences: Tensor) -> tuple[Tensor, Tensor]:
    u, delta, b, c = sequences
    states = []
    for decay, written in zip((delta * a).exp().unbind(), (delta * u * b).unbind(), strict=True):
        h = torch.addcmul(written, decay, h)
        states.append(h)
    return h, c @ torch.stack(states)


def torch_chunked(
    chunk: Callable[..., Any], length: int, a: Tensor, d: Tensor, *sequences: Tensor
) -> Tensor:
    h, outputs = torch.zeros_like(a), []
    for pieces in zip(*(x.split(length) for x in sequences), strict=True):
        h, y = chunk(h, a, *pieces)
        outputs.append(y)
    return torch.addcmul(torch.cat(outputs), d, sequences[0])


def associative(scan: Callable[..., Any], exp: Callable[..., Any], *args: Any) -> Any:
    a, d, u, delta, b, c = args
    return c @ scan(exp(delta * a), delta * u * b) + d * u


def jax_fused(a: jax.Array, d: jax.Array, *sequences: jax.Array) -> Any:
    def step(h: jax.Array, item: Any) -> tuple[jax.Array, jax.Array]:
        u, delta, b, c = item
        h = jnp.exp(delta * a) * h + delta * u * b
        return h, c @ h

    return jax.lax.scan(step, jnp.zeros_like(a), sequences)[1] + d * sequences[0]


def onnx_fused(a: Array, d: Array, g: Graph, *sequences: str) -> list[str]:
    def step(body: Graph, h: str, *item: str) -> tuple[str, str]:
        scaled, delta, b, c = item
        h = body.fma(body("Exp", body("Mul", delta, a)), h, body("Mul", scaled, b))
        return h, body("MatMul", c, h)

    u, delta, b, c = sequences
    return [g.fma(d, u, g.scan(step, zeros(*a.shape), g("Mul", delta, u), delta, b, c))]


def scan(length: int, channels: int, states: int) -> Case:
    u, delta = normal(length, 1, channels), np.log1p(np.exp(normal(length, 1, channels) - 4))
    sequences = u, delta, normal(length, states, 1), normal(length, 1, states)
    a, d = -np.exp(normal(states, channels)), normal(channels)
    args = a, d, *sequences
    variants = [
        on_torch(Peer.TORCH, "chunks of 64", partial(torch_chunked, torch_chunk, 64), *args),
        on_torch(Peer.TORCH, "associative", partial(associative, torch_pairwise, torch.exp), *args),
        on_torch(
            Peer.COMPILE, "chunks of 16", partial(torch_chunked, compiled(torch_chunk), 16), *args
        ),
        on_jax("lax.scan", jax_fused, *args),
        on_jax("associative", partial(associative, jax_associative, jnp.exp), *args),
        on_onnx("Scan", partial(onnx_fused, a, d), *sequences),
    ]
    names = "u", "delta", "b", "c"
    model = Model(
        "bench/models/selective_scan.slc",
        defines={"channels": channels, "states": states},
        dims={"B": 1, "T": length},
        weights={"a": a.T, "d": d},
        inputs={name: x.reshape(1, length, -1) for name, x in zip(names, sequences, strict=True)},
        result="y",
    )
    return Case(variants, model)
