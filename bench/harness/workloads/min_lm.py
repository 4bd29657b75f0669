"""The stacked minGRU language model at its paper's size: inference, and its loss's gradients."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
import torch
from torch.nn import functional

from ..checkpoints import under
from ..dialects import EAGER, JAX, CompiledTorch, Dialect, Jax, Node, Onnx, Torch, on_each
from ..onnx_scans import onnx_loop
from ..peers import on_jax, on_torch
from ..scans import ReversibleScan, jax_loop, torch_loop
from ..workload import Array, Case, Model, Peer, normal, weight, zeros

VOCABULARY, LAYERS, WIDTH, INNER, HIDDEN, TAPS = 256, 3, 384, 768, 1536, 4
BATCH, LENGTH = 4, 256
EMBEDDING = "token_emb.weight"

# A layer's parts have the numbers of their places in it.
CONV, MIX, RNN_NORM, GATES, RNN_OUT = "0.net.0", "0.net.1", "1", "2.to_hidden_and_gate", "2.to_out"
MLP_NORM, UP, GEGLU, DOWN = "3", "4.0", "4.1", "4.2"


def project(d: Dialect, w: Any, name: str, x: Any) -> Any:
    return d.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])


def norm(d: Dialect, w: Any, name: str, x: Any) -> Any:
    return d.rms_norm(x, 1 + w[f"{name}.gamma"], 1e-20)


def before_scan(d: Dialect, w: Any, x: Any, past: Any) -> Any:
    x = x + project(
        d, w, MIX, d.convolve(d.concat([past, x]), w[f"{CONV}.weight"], w[f"{CONV}.bias"])
    )
    c, k = d.split(project(d, w, GATES, norm(d, w, RNN_NORM, x)), [INNER] * 2)
    z = d.sigmoid(k)
    return x, 1.0 - z, z * d.maximum(c + 0.5, d.sigmoid(c))


def after_scan(d: Dialect, w: Any, x: Any, h: Any) -> Any:
    x = x + project(d, w, RNN_OUT, h)
    value, gate = d.split(project(d, w, UP, norm(d, w, MLP_NORM, x)), [HIDDEN] * 2)
    return x + project(d, w, DOWN, value * d.gelu(gate) * w[f"{GEGLU}.mult_bias"])


def scan(d: Dialect, a: Any, b: Any) -> Any:
    """Step by step, which at this width is every peer's fastest way."""
    if isinstance(d, Onnx):
        return Node(d.graph, onnx_loop(d.graph, a.name, b.name, [LENGTH, BATCH, INNER]))
    return jax_loop(a, b) if isinstance(d, Jax) else ReversibleScan.apply(torch_loop, a, b)


def predict(d: Dialect, w: Any, tokens: Any, past: Any) -> list[Any]:
    x = d.embed(w[EMBEDDING], tokens)
    for i in range(LAYERS):
        own = under(f"layers.{i}.", w)
        x, a, b = d.fused(before_scan)(own, x, past)
        x = d.fused(after_scan)(own, x, scan(d, a, b))
    return [d.linear(norm(d, w, "norm", x), w["to_out.weight"])]


def torch_training(d: Torch, w: Any, tokens: Any, past: Any, targets: Any) -> Any:
    with torch.enable_grad():
        leaves = [leaf.requires_grad_() for leaf in (w[EMBEDDING], *w.values())]
        logits = predict(d, w, tokens, past)[0]
        loss = functional.cross_entropy(logits.flatten(0, 1), targets.flatten())
        return torch.autograd.grad(loss, leaves)


def jax_training(w: Any, tokens: Any, past: Any, targets: Any) -> Any:
    def loss(w: Any) -> Any:
        chances = jax.nn.log_softmax(predict(JAX, w, tokens, past)[0])
        return -jax.numpy.take_along_axis(chances, targets[..., None], -1).mean()

    gradients = jax.grad(loss)(w)
    return gradients.pop(EMBEDDING), gradients


def random_weights() -> dict[str, Array]:
    weights = {EMBEDDING: normal(VOCABULARY, WIDTH), "norm.gamma": normal(WIDTH, scale=0.1)}
    weights["to_out.weight"] = weight(WIDTH, VOCABULARY)
    shapes = {CONV: (TAPS, WIDTH), MIX: (WIDTH, WIDTH), GATES: (WIDTH, 2 * INNER)}
    shapes |= {RNN_OUT: (INNER, WIDTH), UP: (WIDTH, 2 * HIDDEN), DOWN: (HIDDEN, WIDTH)}
    for i in range(LAYERS):
        for name, shape in shapes.items():
            weights[f"layers.{i}.{name}.weight"] = weight(*shape)
            weights[f"layers.{i}.{name}.bias"] = normal(shape[1], scale=0.1)
        for name in RNN_NORM, MLP_NORM:
            weights[f"layers.{i}.{name}.gamma"] = normal(WIDTH, scale=0.1)
        weights[f"layers.{i}.{GEGLU}.mult_bias"] = 1 + normal(HIDDEN, scale=0.1)
    return weights


def as_stored(name: str, w: Array) -> Array:
    if name.endswith(f"{CONV}.weight"):
        return w.T[:, None]
    if name.endswith(f"{MIX}.weight"):
        return w.T[..., None]
    return w if name == EMBEDDING else w.T


def load() -> tuple[Any, Model]:
    weights = random_weights()
    stored = {name: as_stored(name, w) for name, w in weights.items()}
    inputs = {"tokens": np.random.randint(VOCABULARY, size=(BATCH, LENGTH))}
    path = "models/recurrent/min_lm.slc"
    return weights, Model(path, {}, {}, stored, inputs, "logits", entry="forward")


def inference() -> Case:
    weights, model = load()
    args = model.inputs["tokens"].T, zeros(TAPS - 1, BATCH, WIDTH)
    return Case(on_each("layers", predict, weights, *args), model)


def training() -> Case:
    weights, model = load()
    targets = np.random.randint(VOCABULARY, size=(BATCH, LENGTH))
    args = weights, model.inputs["tokens"].T, zeros(TAPS - 1, BATCH, WIDTH), targets.T
    variants = [
        on_torch(Peer.TORCH, "layers", partial(torch_training, EAGER), *args),
        on_torch(Peer.COMPILE, "layers", partial(torch_training, CompiledTorch()), *args),
        on_jax("layers", jax_training, *args),
    ]
    model = replace(
        model,
        inputs={**model.inputs, "targets": targets},
        result=f"grad.{EMBEDDING}",
        cotangents={"loss": np.ones((), np.float32)},
        entry="loss",
    )
    return Case(variants, model, to_peer_layout=lambda gradient: gradient)
