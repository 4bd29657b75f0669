"""Softmax attention over every prefix, with scores that don't depend on the position asking.

The "global max" forms shift all of a head's scores alike, and so underflow once they span about 87.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from torch import Tensor

from ..inductor import compiled
from ..onnx_graph import Graph
from ..peers import on_jax, on_onnx, on_torch
from ..scans import TORCH_SCANS, jax_associative
from ..workload import Case, Model, Peer, normal


def torch_gated(scan: Callable[..., Any], scores: Tensor, v: Tensor) -> Any:
    share = (scores - scores.logcumsumexp(0)).exp()
    return scan(1 - share, share * v)


def torch_cumsum(scores: Tensor, v: Tensor) -> Tensor:
    """Its arguments are head-major, which is faster."""
    weights = (scores - scores.amax(1, keepdim=True)).exp()
    return ((weights * v).cumsum(1) / weights.cumsum(1)).transpose(0, 1)


def jax_online(scores: jax.Array, v: jax.Array) -> Any:
    def step(state: Any, item: Any) -> tuple[Any, jax.Array]:
        (largest, total, mixed), (score, value) = state, item
        top = jnp.maximum(largest, score)
        old, new = jnp.exp(largest - top), jnp.exp(score - top)
        total, mixed = total * old + new, mixed * old + value * new
        return (top, total, mixed), mixed / total

    start = scores[0], jnp.zeros_like(scores[0]), jnp.zeros_like(v[0])
    return jax.lax.scan(step, start, (scores, v))[1]


def jax_gated(scores: jax.Array, v: jax.Array) -> Any:
    share = jnp.exp(scores - jax.lax.cumlogsumexp(scores))
    return jax_associative(1 - share, share * v)


def onnx_cumsum(g: Graph, scores: str, v: str) -> list[str]:
    weights = g("Exp", g("Sub", scores, g("ReduceMax", scores, [0])))
    return [g("Div", g("CumSum", g("Mul", weights, v), 0), g("CumSum", weights, 0))]


def sequence(batch: int, heads: int, length: int, size: int) -> Case:
    args = normal(length, batch * heads, 1), normal(length, batch * heads, size)
    head_major = [np.ascontiguousarray(a.swapaxes(0, 1)) for a in args]
    variants = [
        *(
            on_torch(Peer.TORCH, name, partial(torch_gated, scan), *args)
            for name, scan in TORCH_SCANS.items()
        ),
        on_torch(Peer.TORCH, "cumsum, global max", torch_cumsum, *head_major),
        on_torch(Peer.COMPILE, "cumsum, global max", compiled(torch_cumsum), *head_major),
        on_jax("online lax.scan", jax_online, *args),
        on_jax("associative", jax_gated, *args),
        on_onnx("CumSum, global max", onnx_cumsum, *args),
    ]
    scores, v = (a.reshape(batch, heads, length, -1) for a in head_major)
    model = Model(
        "bench/models/prefix_attention.slc",
        defines={"heads": heads, "size": size},
        dims={"B": batch, "T": length},
        weights={},
        inputs={"scores": scores, "v": v},
        result="y",
    )
    return Case(variants, model, lambda y: y.reshape(-1, length, size).swapaxes(0, 1))
