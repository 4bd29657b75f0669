"""A mixture of experts: top-2 routing, a softmax over the chosen two, and no dropped token."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import torch

from ..onnx_graph import Graph
from ..peers import on_jax, on_onnx, on_torch
from ..workload import Array, Case, Model, Peer, normal, weight

Expert = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


def expert(
    x: torch.Tensor, gate: torch.Tensor, up: torch.Tensor, down: torch.Tensor
) -> torch.Tensor:
    return (x @ up).relu_() @ down * gate


def in_torch(
    run: Expert, x: torch.Tensor, router: torch.Tensor, up: torch.Tensor, down: torch.Tensor
) -> torch.Tensor:
    logits, chosen = (x @ router).topk(2)
    gates, out = logits.softmax(-1), torch.zeros_like(x)
    for e in range(len(up)):
        token, slot = torch.where(chosen == e)
        y = run(x.index_select(0, token), gates[token, slot, None], up[e], down[e])
        out.index_add_(0, token, y)
    return out


def in_jax(
    capacity: int, x: jax.Array, router: jax.Array, up: jax.Array, down: jax.Array
) -> jax.Array:
    """Shapes are static, so each expert is padded to the busiest one's load, known beforehand."""
    logits, chosen = jax.lax.top_k(x @ router, 2)
    flat, slots = chosen.ravel(), jnp.arange(chosen.size)
    place = jax.nn.one_hot(flat, len(up), dtype=int).cumsum(0)[slots, flat] - 1
    source = jnp.zeros((len(up), capacity), int).at[flat, place].set(slots // 2)
    y = (jax.nn.relu(x[source] @ up) @ down)[flat, place].reshape(len(x), 2, -1)
    return (y * jax.nn.softmax(logits)[..., None]).sum(1)


def in_onnx(tokens: int, router: Array, up: Array, down: Array, g: Graph, x: str) -> list[str]:
    logits, chosen = g.multi(2, "TopK", g("MatMul", x, router), [2])
    flat, order = g("Reshape", chosen, [-1]), np.arange(2 * tokens)
    slots, outputs = [], []
    for e in range(len(up)):
        slots.append(g("Compress", order, g("Equal", flat, e)))
        hidden = g("Relu", g("MatMul", g("Gather", x, g("Div", slots[-1], 2)), up[e]))
        outputs.append(g("MatMul", hidden, down[e]))
    inverse = g("ScatterElements", order, g("Concat", *slots, axis=0), order)
    y = g("Gather", g("Concat", *outputs, axis=0), g("Reshape", inverse, [tokens, 2]))
    return [g("MatMul", g("Unsqueeze", g("Softmax", logits), [1]), y)]


def layer(tokens: int, width: int, hidden: int, count: int) -> Case:
    x, router = normal(tokens, width), weight(width, count)
    up = np.stack([weight(width, hidden) for _ in range(count)])
    down = np.stack([weight(hidden, width) for _ in range(count)])
    capacity = int(np.bincount(np.argsort(x @ router)[:, -2:].ravel()).max()) + 1
    # The model scales each expert's output. The peers have that folded into their weights.
    scaled = down * np.float32((width / hidden) ** 0.5)
    args = x, router, up, scaled
    compiled_expert = torch.compile(expert, fullgraph=True, dynamic=True)
    variants = [
        on_torch(Peer.TORCH, "gather, scatter", partial(in_torch, expert), *args),
        on_torch(Peer.COMPILE, "experts only", partial(in_torch, compiled_expert), *args),
        on_jax("padded batch", partial(in_jax, capacity), *args),
        on_onnx("gather, scatter", partial(in_onnx, tokens, router, up, scaled), x),
    ]
    weights = {"w_gate": router}
    for e in range(count):
        weights |= {f"experts.{e}.w_0": up[e], f"experts.{e}.w_1": down[e]}
    model = Model(
        "models/conditional/moe.slc",
        defines={"input_size": width, "hidden_size": hidden, "num_experts": count, "top_k": 2},
        dims={"N": tokens},
        weights=weights,
        inputs={"x": x},
        result="y",
    )
    return Case(variants, model, to_peer_layout=lambda y: y)
