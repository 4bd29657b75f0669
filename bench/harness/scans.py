"""Each peer's ways to compute h[t] = a[t] * h[t-1] + b[t] along axis 0, from h = 0."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import torch
from torch import Tensor

from .onnx_graph import Graph
from .workload import zeros


def torch_loop(a: Tensor, b: Tensor) -> Tensor:
    out = torch.empty_like(b)
    h = torch.zeros_like(b[0])
    for a_t, b_t, out_t in zip(a.unbind(), b.unbind(), out.unbind(), strict=True):
        h = torch.addcmul(b_t, a_t, h, out=out_t)
    return out


def torch_pairwise(a: Tensor, b: Tensor) -> Tensor:
    """The work-efficient associative scan, for lengths that are a power of two."""
    if len(b) == 1:
        return b
    odd = torch_pairwise(a[::2] * a[1::2], torch.addcmul(b[1::2], a[1::2], b[::2]))
    out = torch.empty_like(b)
    out[0], out[1::2] = b[0], odd
    out[2::2] = torch.addcmul(b[2::2], a[2::2], odd[:-1])
    return out


class ReversibleScan(torch.autograd.Function):
    """A scan whose backward pass is the same scan from the other end."""

    @staticmethod
    def forward(ctx: Any, scan: Callable[..., Tensor], a: Tensor, b: Tensor) -> Tensor:
        h = scan(a, b)
        ctx.scan = scan
        ctx.save_for_backward(a, h)
        return h

    @staticmethod
    def backward(ctx: Any, dh: Tensor) -> tuple[None, Tensor, Tensor]:
        a, h = ctx.saved_tensors
        db = ctx.scan(a.roll(-1, 0).flip(0), dh.flip(0)).flip(0)
        da = db * h.roll(1, 0)
        da[0] = 0
        return None, da, db


def jax_loop(a: jax.Array, b: jax.Array) -> Any:
    def step(h: jax.Array, ab: Any) -> tuple[jax.Array, jax.Array]:
        h = ab[0] * h + ab[1]
        return h, h

    return jax.lax.scan(step, jnp.zeros_like(b[0]), (a, b))[1]


def jax_associative(a: jax.Array, b: jax.Array) -> Any:
    return jax.lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (a, b))[1]


def onnx_loop(g: Graph, a: str, b: str, shape: Sequence[int]) -> str:
    return g.scan(lambda body, h, a_t, b_t: body.fma(a_t, h, b_t), zeros(*shape[1:]), a, b)


def onnx_pairwise(g: Graph, a: str, b: str, shape: Sequence[int]) -> str:
    if shape[0] == 1:
        return b
    a0, a1, b0, b1 = (g.rows(x, start, step=2) for x in (a, b) for start in (0, 1))
    odd = onnx_pairwise(g, g("Mul", a0, a1), g.fma(a1, b0, b1), [shape[0] // 2, *shape[1:]])
    even = g.fma(a0, g("Concat", zeros(1, *shape[1:]), g.rows(odd, 0, -1), axis=0), b0)
    return g("Reshape", g("Concat", even, odd, axis=1), list(shape))


TORCH_SCANS = {"loop": torch_loop, "associative": torch_pairwise}
JAX_SCANS = {"lax.scan": jax_loop, "associative": jax_associative}
ONNX_SCANS = {"Scan": onnx_loop, "associative": onnx_pairwise}
