"""PyTorch's and JAX's ways to compute h[t] = a[t] * h[t-1] + b[t] along axis 0, from h = 0."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import torch
from torch import Tensor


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


TORCH_SCANS = {"loop": torch_loop, "associative": torch_pairwise}
JAX_SCANS = {"lax.scan": jax_loop, "associative": jax_associative}
