"""PyTorch and JAX under one set of names, so that a peer's form is written once for both.

A name that isn't defined here is the library's own, as in NumPy. Heads are laid out as
[batch, head, time, channel], and other sequences as [batch, time, channel].
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import torch
from torch.nn import functional

from ..layers import jax_forms

Step = Callable[..., tuple[Any, Any]]  # Returns the next state and an output.


@dataclass(frozen=True)
class Weights:
    """A model's parameters. Calling it applies the linear layer of that name."""

    tensors: Mapping[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.tensors[name]

    def __call__(self, name: str, x: Any) -> Any:
        y = x @ self[f"{name}.weight"].T
        return y + self[f"{name}.bias"] if f"{name}.bias" in self.tensors else y


class Library:
    module: ModuleType
    chunk: int  # The positions in a chunk of a matrix state.

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module, name)

    def heads(self, x: Any, count: int = 4) -> Any:
        return x.reshape(*x.shape[:2], count, -1).swapaxes(1, 2)

    def joined(self, x: Any) -> Any:
        return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)

    def parts(self, x: Any, *sizes: int) -> list[Any]:
        return [x[..., sum(sizes[:i]) : sum(sizes[: i + 1])] for i in range(len(sizes))]

    def equal_parts(self, x: Any, count: int) -> list[Any]:
        return self.parts(x, *[x.shape[-1] // count] * count)

    def total(self, x: Any, axis: int = -1) -> Any:
        return x.sum(axis, keepdims=True)

    def rms_norm(self, x: Any) -> Any:
        return x * (self.total(x * x) / x.shape[-1] + 1e-5) ** -0.5

    def layer_norm(self, x: Any) -> Any:
        return self.rms_norm(x - self.total(x) / x.shape[-1])

    def unit(self, x: Any) -> Any:
        return x * self.total(x * x) ** -0.5

    def counting(self, count: int, like: Any) -> Any:
        return self.arange(count, dtype=like.dtype)

    def distances(self, scores: Any) -> Any:
        """How far each key lies before each query."""
        positions = self.counting(scores.shape[-1], scores)
        return positions[:, None] - positions

    def causal(self, scores: Any, fill: float = -float("inf"), gap: int = 0) -> Any:
        return self.where(self.distances(scores) >= gap, scores, fill)

    def rope(self, x: Any) -> Any:
        half = x.shape[-1] // 2
        angles = self.counting(x.shape[-2], x)[:, None] * 1e4 ** (-self.counting(half, x) / half)
        cos, sin, (a, b) = self.cos(angles), self.sin(angles), self.equal_parts(x, 2)
        return self.concatenate([a * cos - b * sin, b * cos + a * sin], -1)

    def delayed(self, x: Any, steps: int = 1) -> Any:
        return self.concatenate([self.zeros_like(x[:, :steps]), x[:, :-steps]], 1)

    def sums_from_end(self, x: Any) -> Any:
        return self.flip(self.flip(x, (-1,)).cumsum(-1), (-1,))

    def attention(self, q: Any, k: Any, v: Any, bias: Any = None) -> Any:
        """Causal, with the usual scale."""
        scores = q * q.shape[-1] ** -0.5 @ k.swapaxes(-1, -2)
        return self.softmax(self.causal(scores if bias is None else scores + bias)) @ v

    def to_chunks(self, x: Any) -> Any:
        """From heads to [batch, chunk, head, position, channel]."""
        return x.reshape(*x.shape[:2], -1, self.chunk, x.shape[-1]).swapaxes(1, 2)

    def from_chunks(self, x: Any) -> Any:
        return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1, x.shape[-1])


class Torch(Library):
    module, chunk = torch, 64
    silu, gelu = staticmethod(functional.silu), staticmethod(functional.gelu)
    softplus, log_sigmoid = staticmethod(functional.softplus), staticmethod(functional.logsigmoid)
    softmax = staticmethod(partial(torch.softmax, dim=-1))
    constant = staticmethod(torch.detach)

    def layer_norm(self, x: Any) -> Any:
        return functional.layer_norm(x, x.shape[-1:])

    def attention(self, q: Any, k: Any, v: Any, bias: Any = None) -> Any:
        """The fused kernel needs values as wide as the keys."""
        if bias is not None:
            return functional.scaled_dot_product_attention(q, k, v, self.causal(bias))
        size, wider = q.shape[-1], max(q.shape[-1], v.shape[-1])
        padded = [functional.pad(x, (0, wider - x.shape[-1])) for x in (q, k, v)]
        mixed = functional.scaled_dot_product_attention(*padded, is_causal=True, scale=size**-0.5)
        return mixed[..., : v.shape[-1]]

    def look_up(self, table: Any, positions: Any) -> Any:
        return table.gather(-1, positions.long())

    def filtered(self, x: Any, taps: Any, bias: Any, before: int) -> Any:
        """Each channel by itself, with so many zeros before the first position."""
        padded = functional.pad(x, (0, 0, before, taps.shape[-1] - 1 - before)).transpose(1, 2)
        y = functional.conv2d(padded[:, :, None], taps[:, :, None], bias, groups=len(taps))
        return y[:, :, 0].transpose(1, 2)

    def unit_lower_inverse(self, matrix: Any) -> Any:
        identity = torch.eye(matrix.shape[-1], dtype=matrix.dtype).expand_as(matrix)
        return torch.linalg.solve_triangular(matrix, identity, upper=False, unitriangular=True)

    def scan(self, step: Step, state: Any, *sequences: Any) -> Any:
        """Along axis 1."""
        outputs = []
        for items in zip(*(x.unbind(1) for x in sequences), strict=True):
            state, output = step(state, *items)
            outputs.append(output)
        return torch.stack(outputs, 1)

    def scan_chunks(self, prepare: Callable[..., Any], step: Step, state: Any, *heads: Any) -> Any:
        """What needs no state is done for all the chunks at once."""
        return self.from_chunks(self.scan(step, state, *prepare(*map(self.to_chunks, heads))))


class Jax(Library):
    module, chunk = jnp, 32
    sigmoid, silu = staticmethod(jax.nn.sigmoid), staticmethod(jax.nn.silu)
    gelu = staticmethod(partial(jax.nn.gelu, approximate=False))
    softplus, log_sigmoid = staticmethod(jax.nn.softplus), staticmethod(jax.nn.log_sigmoid)
    softmax, relu = staticmethod(jax.nn.softmax), staticmethod(jax.nn.relu)
    constant = staticmethod(jax.lax.stop_gradient)
    unit_lower_inverse = staticmethod(jax_forms.unit_lower_inverse)

    def sums_from_end(self, x: Any) -> Any:
        return jax.lax.cumsum(x, x.ndim - 1, reverse=True)

    def look_up(self, table: Any, positions: Any) -> Any:
        return jnp.take_along_axis(table, positions.astype(int), -1, mode="promise_in_bounds")

    def filtered(self, x: Any, taps: Any, bias: Any, before: int) -> Any:
        padded = jnp.pad(x, ((0, 0), (before, taps.shape[-1] - 1 - before), (0, 0)))
        return bias + sum(padded[:, i : i + x.shape[1]] * tap for i, tap in enumerate(taps[:, 0].T))

    def scan(self, step: Step, state: Any, *sequences: Any) -> Any:
        return jax_forms.scan(step, state, *sequences)

    def scan_chunks(self, prepare: Callable[..., Any], step: Step, state: Any, *heads: Any) -> Any:
        """All of a chunk's work is done in its step, while it is in the cache."""
        chunks = map(self.to_chunks, heads)
        return self.from_chunks(self.scan(lambda s, *xs: step(s, *prepare(*xs)), state, *chunks))
