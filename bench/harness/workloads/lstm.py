"""One LSTM layer with a batch of one, over a whole sequence and a step at a time."""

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
from ..workload import Array, Case, Model, Peer, normal, zeros

PARAMETER_NAMES = ["weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"]


def parameters(module: torch.nn.Module) -> list[Array]:
    return [p.detach().numpy() for p in module.parameters()]


def jax_cell(projected: Any, h: Any, c: Any, wh: Any) -> tuple[jax.Array, jax.Array]:
    i, f, g, o = jnp.split(projected + h @ wh, 4, -1)
    c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
    return jax.nn.sigmoid(o) * jnp.tanh(c), c


def jax_sequence(x: Any, wi: Any, wh: Any, bi: Any, bh: Any) -> Any:
    def advance(state: Any, projected: jax.Array) -> tuple[Any, jax.Array]:
        h, c = jax_cell(projected, state[0], state[1], wh)
        return (h, c), h

    return jax.lax.scan(advance, (jnp.zeros((1, len(wh))),) * 2, x @ wi + bi + bh)[1]


def jax_step(x: Any, h: Any, c: Any, wi: Any, wh: Any, bi: Any, bh: Any) -> Any:
    return jax_cell(x @ wi + bi + bh, h, c, wh)


def onnx_lstm(module: torch.nn.Module, g: Graph, x: str, *state: str) -> list[str]:
    def to_onnx_gate_order(p: Array) -> Array:
        i, f, cell, o = np.split(p, 4)
        return np.concatenate([i, o, f, cell])[None]

    wi, wh, bi, bh = map(to_onnx_gate_order, parameters(module))
    bias = np.concatenate([bi, bh], 1)
    return g.multi(3, "LSTM", x, wi, wh, bias, "", *state, hidden_size=wh.shape[-1])


def on_one_thread(module: torch.nn.Module, x: Tensor) -> Any:
    """Spares a barrier at each step."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return module(x)
    finally:
        torch.set_num_threads(threads)


def model(module: torch.nn.Module, x: Array, h: Array, c: Array, stream: str | None) -> Model:
    return Model(
        "models/recurrent/lstm.slc",
        defines={
            "input_size": x.shape[-1],
            "hidden_size": h.shape[-1],
            "num_layers": 1,
            "bidirectional": False,
        },
        dims={"B": 1} if stream else {"B": 1, "T": len(x)},
        weights=dict(zip(PARAMETER_NAMES, parameters(module), strict=True)),
        inputs={"x": x.swapaxes(0, 1), "h0": h[None], "c0": c[None]},
        result="y",
        stream=stream,
    )


def sequence(length: int, width: int) -> Case:
    x, lstm = normal(length, 1, width), torch.nn.LSTM(width, width).eval()
    # No torch.compile: Dynamo declines nn.LSTM, and a cell in a loop pays a call a step.
    variants = [
        on_torch(Peer.TORCH, "nn.LSTM", lstm, x),
        on_torch(Peer.TORCH, "nn.LSTM, one thread", partial(on_one_thread, lstm), x),
        on_jax("lax.scan", jax_sequence, x, *(p.T for p in parameters(lstm))),
        on_onnx("LSTM", partial(onnx_lstm, lstm), x),
    ]
    return Case(variants, model(lstm, x, zeros(1, width), zeros(1, width), stream=None))


def step(inputs: int, width: int) -> Case:
    x, h, c = normal(1, inputs), normal(1, width), normal(1, width)
    cell = torch.nn.LSTMCell(inputs, width)

    def torch_step(x: Tensor, h: Tensor, c: Tensor) -> Any:
        return cell(x, (h, c))

    variants = [
        on_torch(Peer.TORCH, "LSTMCell", torch_step, x, h, c),
        on_torch(Peer.COMPILE, "LSTMCell", compiled(torch_step), x, h, c),
        on_jax("step", jax_step, x, h, c, *(p.T for p in parameters(cell))),
        on_onnx("LSTM", partial(onnx_lstm, cell), x[None], h[None], c[None]),
    ]
    return Case(variants, model(cell, x[None], h, c, stream="T"))
