"""The operations of whole models in each peer's terms, so that a model is written once for all.

A model is a function of a dialect, its weights and its inputs. Time is a tensor's first axis, and
a matrix is [inputs, outputs].
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from .inductor import compiled
from .onnx_graph import Graph
from .onnx_job import Job
from .peers import on_jax, on_onnx_job, on_torch
from .workload import Peer, Variant

Function = Callable[..., Any]


class Dialect:
    """What is the same in all of them, given each one's own operations."""

    linear: Function  # (x, weight, bias=None)
    embed: Function  # (table, indices)
    layer_norm: Function  # (x, gain, bias, epsilon)
    rms_norm: Function  # (x, gain, epsilon)
    split: Function  # (x, sizes), along the last axis
    concat: Function  # (tensors), along the first
    reshape: Function
    transpose: Function  # (x, axes)
    softmax: Function
    maximum: Function
    exp: Function
    sigmoid: Function
    softplus: Function
    silu: Function
    gelu: Function
    gelu_tanh: Function

    def fused(self, function: Function) -> Function:
        """Marks a part of a layer for torch.compile, which then compiles it once for all layers."""
        return partial(function, self)

    def attention(self, q: Any, k: Any, v: Any, heads: int, size: int, mask: Any) -> Any:
        """Of [time, heads * size], with a mask to add."""
        q, k, v = (self.reshape(x, [-1, heads, size]) for x in (q, k, v))
        scores = self.transpose(q * size**-0.5, [1, 0, 2]) @ self.transpose(k, [1, 2, 0])
        mixed = self.softmax(scores + mask) @ self.transpose(v, [1, 0, 2])
        return self.reshape(self.transpose(mixed, [1, 0, 2]), [-1, heads * size])

    def convolve(self, x: Any, taps: Any, bias: Any) -> Any:
        """Each channel by itself. `x` starts with the steps that the first output looks back on."""
        for i in range(len(taps)):
            bias = x[i : i + 1 - len(taps) or None] * taps[i] + bias
        return bias


class Torch(Dialect):
    embed = staticmethod(lambda table, indices: functional.embedding(indices, table))
    split = staticmethod(lambda x, sizes: x.split(sizes, -1))
    concat = staticmethod(torch.cat)
    reshape = staticmethod(torch.reshape)
    transpose = staticmethod(torch.permute)
    maximum = staticmethod(torch.maximum)
    exp = staticmethod(torch.exp)
    sigmoid = staticmethod(torch.sigmoid)
    softplus = staticmethod(functional.softplus)
    silu = staticmethod(functional.silu)
    gelu = staticmethod(functional.gelu)
    gelu_tanh = staticmethod(lambda x: functional.gelu(x, approximate="tanh"))

    def linear(self, x: Any, weight: Any, bias: Any = None) -> Any:
        return functional.linear(x, weight.T, bias)

    def layer_norm(self, x: Any, gain: Any, bias: Any, epsilon: float) -> Any:
        return functional.layer_norm(x, gain.shape, gain, bias, epsilon)

    def rms_norm(self, x: Any, gain: Any, epsilon: float) -> Any:
        return functional.rms_norm(x, gain.shape, gain, epsilon)

    def attention(self, q: Any, k: Any, v: Any, heads: int, size: int, mask: Any) -> Any:
        q, k, v = (x.view(1, -1, heads, size).transpose(1, 2) for x in (q, k, v))
        return functional.scaled_dot_product_attention(q, k, v, mask)[0].transpose(0, 1).flatten(1)


class CompiledTorch(Torch):
    def __init__(self) -> None:
        self.compiled = cache(compiled)

    def fused(self, function: Function) -> Function:
        return partial(self.compiled(function), EAGER)


class Jax(Dialect):
    embed = staticmethod(lambda table, indices: table[indices])
    split = staticmethod(lambda x, sizes: jnp.split(x, np.cumsum(sizes)[:-1], -1))
    concat = staticmethod(jnp.concatenate)
    reshape = staticmethod(jnp.reshape)
    transpose = staticmethod(jnp.transpose)
    softmax = staticmethod(jax.nn.softmax)
    maximum = staticmethod(jnp.maximum)
    exp = staticmethod(jnp.exp)
    sigmoid = staticmethod(jax.nn.sigmoid)
    softplus = staticmethod(jax.nn.softplus)
    silu = staticmethod(jax.nn.silu)
    gelu = staticmethod(partial(jax.nn.gelu, approximate=False))
    gelu_tanh = staticmethod(jax.nn.gelu)

    def linear(self, x: Any, weight: Any, bias: Any = None) -> Any:
        return x @ weight if bias is None else x @ weight + bias

    def layer_norm(self, x: Any, gain: Any, bias: Any, epsilon: float) -> Any:
        return self.rms_norm(x - x.mean(-1, keepdims=True), gain, epsilon) + bias

    def rms_norm(self, x: Any, gain: Any, epsilon: float) -> Any:
        return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + epsilon) * gain


@dataclass(frozen=True)
class Node:
    """A tensor in an ONNX graph, with Python's operators."""

    graph: Graph
    name: str

    def apply(self, op: str, *others: Any, **attributes: Any) -> "Node":
        names = (each.name if isinstance(each, Node) else each for each in others)
        return Node(self.graph, self.graph(op, self.name, *names, **attributes))

    def __add__(self, other: Any) -> "Node":
        return self.apply("Add", other)

    def __mul__(self, other: Any) -> "Node":
        return self.apply("Mul", other)

    def __matmul__(self, other: Any) -> "Node":
        return self.apply("MatMul", other)

    def __rsub__(self, other: float) -> "Node":
        return Node(self.graph, self.graph("Sub", other, self.name))

    def __getitem__(self, rows: slice) -> "Node":
        return self.apply("Slice", [rows.start], [rows.stop or 2**31], [0])


class Onnx(Dialect):
    """The weights stay arrays, and so become constants, which ONNX Runtime packs."""

    reshape = staticmethod(lambda x, shape: x.apply("Reshape", shape))
    transpose = staticmethod(lambda x, axes: x.apply("Transpose", perm=axes))
    softmax = staticmethod(lambda x: x.apply("Softmax"))
    maximum = staticmethod(lambda x, y: x.apply("Max", y))
    exp = staticmethod(lambda x: x.apply("Exp"))
    sigmoid = staticmethod(lambda x: x.apply("Sigmoid"))
    softplus = staticmethod(lambda x: (x.apply("Exp") + 1.0).apply("Log"))  # Unlike it, vectorised.
    silu = staticmethod(lambda x: x * x.apply("Sigmoid"))
    gelu = staticmethod(lambda x: x.apply("Gelu"))
    gelu_tanh = staticmethod(lambda x: x.apply("Gelu", approximate="tanh"))

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        graph.opset = 23

    def linear(self, x: Node, weight: Any, bias: Any = None) -> Node:
        return x @ weight if bias is None else x @ weight + bias

    def embed(self, table: Any, indices: Node) -> Node:
        return Node(self.graph, self.graph("Gather", table, indices.name))

    def layer_norm(self, x: Node, gain: Any, bias: Any, epsilon: float) -> Node:
        return x.apply("LayerNormalization", gain, bias, epsilon=epsilon)

    def rms_norm(self, x: Node, gain: Any, epsilon: float) -> Node:
        return x.apply("RMSNormalization", gain, epsilon=epsilon)

    def split(self, x: Node, sizes: Sequence[int]) -> list[Node]:
        names = self.graph.multi(len(sizes), "Split", x.name, sizes, axis=-1)
        return [Node(self.graph, name) for name in names]

    def concat(self, tensors: Sequence[Any]) -> Node:
        names = (each.name if isinstance(each, Node) else each for each in tensors)
        return Node(self.graph, self.graph("Concat", *names, axis=0))


EAGER, JAX = Torch(), Jax()


def onnx_job(
    model: Function,
    weights: Any,
    args: Sequence[NDArray[Any]],
    sequences: Sequence[NDArray[Any]] = (),
) -> Job:
    def trace(graph: Graph, *names: str) -> list[str]:
        outputs = model(Onnx(graph), weights, *(Node(graph, name) for name in names))
        return [output.name for output in outputs]

    return Job.of(trace, args, sequences)


def on_each(name: str, model: Function, weights: Any, *args: NDArray[Any]) -> list[Variant]:
    """Of model(dialect, weights, *args) -> a list of results."""
    return [
        on_torch(Peer.TORCH, name, partial(model, EAGER), weights, *args),
        on_torch(Peer.COMPILE, name, partial(model, CompiledTorch()), weights, *args),
        on_jax(name, partial(model, JAX), weights, *args),
        on_onnx_job(name, partial(onnx_job, model, weights, args)),
    ]


def stepped_on_each(
    step: Function, weights: Any, sequences: Sequence[NDArray[Any]], state: Sequence[NDArray[Any]]
) -> list[Variant]:
    """Of step(dialect, weights, *items, *state) -> [result, *next state], along the sequences."""

    def torch_loop(dialect: Torch, weights: Any, sequences: Any, state: Any) -> Any:
        results = []
        for items in zip(*sequences, strict=True):
            result, *state = step(dialect, weights, *items, *state)
            results.append(result)
        return torch.stack(results)

    def jax_loop(weights: Any, sequences: Any, state: Any) -> Any:
        def advance(state: Any, items: Any) -> Any:
            result, *state = step(JAX, weights, *items, *state)
            return state, result

        return jax.lax.scan(advance, state, sequences)[1]

    args = weights, list(sequences), list(state)
    return [
        on_torch(Peer.TORCH, "steps", partial(torch_loop, EAGER), *args),
        on_torch(Peer.COMPILE, "steps", partial(torch_loop, CompiledTorch()), *args),
        on_jax("lax.scan", jax_loop, *args),
        on_onnx_job("steps", partial(onnx_job, step, weights, state, sequences)),
    ]
