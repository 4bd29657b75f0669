"""Mamba in the shape of mamba-130m, with random weights: reading a prompt, and decoding."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..checkpoints import under
from ..dialects import CompiledTorch, Dialect, Jax, Node, Onnx, on_each, stepped_on_each
from ..workload import Array, Case, Model, normal, zeros
from .mamba import jax_fused, onnx_fused, torch_chunk, torch_chunked

VOCABULARY, LAYERS, WIDTH, CHANNELS, STATES, RANK, TAPS = 50280, 24, 768, 1536, 16, 48, 4
EPSILON = 1e-5


def before_scan(d: Dialect, w: Any, x: Any, past: Any) -> Any:
    """Also gives the convolution's next `past`."""
    x = d.linear(d.rms_norm(x, w["gain"], EPSILON), w["in_proj.weight"])
    u, gate = d.split(x, [CHANNELS] * 2)
    window = d.concat([past, u])
    u = d.silu(d.convolve(window, w["conv1d.weight"], w["conv1d.bias"]))
    low_rank, b, c = d.split(d.linear(u, w["x_proj.weight"]), [RANK, STATES, STATES])
    delta = d.softplus(d.linear(low_rank, w["dt_proj.weight"], w["dt_proj.bias"]))
    return gate, window[1 - TAPS :], u, delta, b, c


def after_scan(d: Dialect, w: Any, x: Any, y: Any, gate: Any) -> Any:
    return x + d.linear(d.reshape(y, [-1, CHANNELS]) * d.silu(gate), w["out_proj.weight"])


def selective_scan(d: Dialect, w: Any, *sequences: Any) -> Any:
    """Each peer's fastest form in the workload of the scan alone."""
    shapes = [1, CHANNELS], [1, CHANNELS], [STATES, 1], [1, STATES]
    items = [d.reshape(x, [-1, *shape]) for x, shape in zip(sequences, shapes, strict=True)]
    if isinstance(d, Onnx):
        return Node(d.graph, onnx_fused(w["a"], w["D"], d.graph, *(x.name for x in items))[0])
    if isinstance(d, Jax):
        return jax_fused(w["a"], w["D"], *items)
    chunk = d.compiled(torch_chunk) if isinstance(d, CompiledTorch) else torch_chunk
    return torch_chunked(chunk, 16, w["a"], w["D"], *items)


def logits(d: Dialect, w: Any, x: Any) -> Any:
    return d.linear(d.rms_norm(x, w["gain"], EPSILON), w["head"])


def read_prompt(d: Dialect, w: Any, tokens: Any, past: Any) -> list[Any]:
    x = d.embed(w["tokens"], tokens)
    for own in w["layers"]:
        gate, _, *sequences = d.fused(before_scan)(own, x, past)
        x = d.fused(after_scan)(own, x, selective_scan(d, own, *sequences), gate)
    return [logits(d, w, x[-1:])]


def layer_step(d: Dialect, w: Any, x: Any, past: Any, h: Any) -> Any:
    gate, past, u, delta, b, c = before_scan(d, w, x, past)
    h = d.exp(delta * w["a"]) * h + delta * u * d.reshape(b, [STATES, 1])
    return after_scan(d, w, x, c @ h + u * w["D"], gate), past, h


def step(d: Dialect, w: Any, token: Any, *state: Any) -> list[Any]:
    x, advanced = d.embed(w["tokens"], token), []
    for i, own in enumerate(w["layers"]):
        x, past, h = d.fused(layer_step)(own, x, *state[2 * i : 2 * i + 2])
        advanced += [past, h]
    return [logits(d, w, x), *advanced]


def random_weights() -> dict[str, Array]:
    generator = np.random.default_rng(0)  # Far faster than `normal`.

    def matrix(*shape: int) -> Array:
        uniform: Array = generator.random(shape, np.float32)
        return (uniform - np.float32(0.5)) * np.float32(2 * shape[-1] ** -0.5)

    weights = {"embeddings.weight": matrix(VOCABULARY, WIDTH)}
    weights["norm_f.weight"] = 1 + normal(WIDTH, scale=0.1)
    for i in range(LAYERS):
        weights[f"layers.{i}.norm.weight"] = 1 + normal(WIDTH, scale=0.1)
        mixer = {
            "in_proj.weight": matrix(2 * CHANNELS, WIDTH),
            "conv1d.weight": matrix(CHANNELS, 1, TAPS),
            "conv1d.bias": normal(CHANNELS, scale=0.1),
            "x_proj.weight": 8 * matrix(RANK + 2 * STATES, CHANNELS),  # So that the scan matters.
            "dt_proj.weight": matrix(CHANNELS, RANK),
            "dt_proj.bias": normal(CHANNELS) - 4,
            "A_log": normal(CHANNELS, STATES),
            "D": 1 + normal(CHANNELS, scale=0.1),
            "out_proj.weight": matrix(WIDTH, CHANNELS),
        }
        weights |= {f"layers.{i}.mixer.{name}": w for name, w in mixer.items()}
    return {f"backbone.{name}": w for name, w in weights.items()}


def layer_weights(stored: dict[str, Array]) -> dict[str, Array]:
    w = {name: array.squeeze().T for name, array in under("mixer.", stored).items()}
    w["conv1d.weight"] = np.ascontiguousarray(w["conv1d.weight"])
    w["a"] = np.ascontiguousarray(-np.exp(w.pop("A_log")))
    return w | {"gain": stored["norm.weight"]}


def load(length: int) -> tuple[Any, Model]:
    """The peers' weights, and Sluice's model on that many tokens."""
    stored = random_weights()
    weights = {
        "tokens": stored["backbone.embeddings.weight"],
        "layers": [layer_weights(under(f"backbone.layers.{i}.", stored)) for i in range(LAYERS)],
        "gain": stored["backbone.norm_f.weight"],
        "head": stored["backbone.embeddings.weight"].T,
    }
    inputs = {"tokens": np.random.randint(VOCABULARY, size=(1, length))}
    path = "models/recurrent/mamba.slc"
    return weights, Model(path, {}, {}, stored, inputs, "logits", entry="forward")


def prefill(length: int) -> Case:
    weights, model = load(length)
    args = model.inputs["tokens"][0], zeros(TAPS - 1, CHANNELS)
    variants = on_each("layers", read_prompt, weights, *args)
    model = replace(model, path="bench/models/mamba_prefill.slc", entry=None)
    return Case(variants, model, to_peer_layout=lambda y: y)


def decoding(length: int) -> Case:
    weights, model = load(length)
    state = [zeros(TAPS - 1, CHANNELS), zeros(STATES, CHANNELS)] * LAYERS
    variants = stepped_on_each(step, weights, [model.inputs["tokens"].T], state)
    return Case(variants, replace(model, stream="T"), steps=length)
