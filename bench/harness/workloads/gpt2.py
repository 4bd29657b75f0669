"""GPT-2 with its published weights: reading a prompt, and decoding a token at a time."""

from dataclasses import replace
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from ..checkpoints import checkpoint_folder, under
from ..dialects import Dialect, on_each, stepped_on_each
from ..workload import Array, Case, Model, zeros

CHECKPOINT = "openai-community/gpt2"
VOCABULARY, LAYERS, HEADS, HEAD_SIZE, EPSILON = 50257, 12, 12, 64, 1e-5
WIDTH = HEADS * HEAD_SIZE


def layer(d: Dialect, w: Any, x: Any, mask: Any, slot: Any = None, *cache: Any) -> Any:
    """A cache starts as zeros, and `slot` is 1 in the row that this token fills."""

    def project(name: str, x: Any) -> Any:
        return d.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])

    def norm(name: str, x: Any) -> Any:
        return d.layer_norm(x, w[f"{name}.weight"], w[f"{name}.bias"], EPSILON)

    q, k, v = d.split(project("attn.c_attn", norm("ln_1", x)), [WIDTH] * 3)
    if cache:
        k, v = cache[0] + slot * k, cache[1] + slot * v
    x = x + project("attn.c_proj", d.attention(q, k, v, HEADS, HEAD_SIZE, mask))
    return x + project("mlp.c_proj", d.gelu_tanh(project("mlp.c_fc", norm("ln_2", x)))), k, v


def embed(d: Dialect, w: Any, tokens: Any, positions: Any) -> Any:
    return d.embed(w["tokens"], tokens) + d.embed(w["positions"], positions)


def logits(d: Dialect, w: Any, x: Any) -> Any:
    return d.linear(d.layer_norm(x, w["norm"]["weight"], w["norm"]["bias"], EPSILON), w["head"])


def read_prompt(d: Dialect, w: Any, tokens: Any, positions: Any, mask: Any) -> list[Any]:
    x = embed(d, w, tokens, positions)
    for own in w["layers"]:
        x = d.fused(layer)(own, x, mask)[0]
    return [logits(d, w, x[-1:])]


def step(d: Dialect, w: Any, token: Any, position: Any, mask: Any, slot: Any, *cache: Any) -> Any:
    x, filled = embed(d, w, token, position), []
    for i, own in enumerate(w["layers"]):
        x, k, v = d.fused(layer)(own, x, mask, slot, *cache[2 * i : 2 * i + 2])
        filled += [k, v]
    return [logits(d, w, x), *filled]


def causal_mask(length: int) -> Array:
    return np.triu(np.full((length, length), -np.inf, np.float32), 1)


def load(length: int) -> tuple[Any, Model]:
    """The peers' weights, and Sluice's model on that many tokens."""
    folder = checkpoint_folder(CHECKPOINT)
    stored = load_file(folder / "model.safetensors")
    used = {name: w for name, w in stored.items() if not name.endswith(".attn.bias")}
    weights = {
        "tokens": used["wte.weight"],
        "positions": used.pop("wpe.weight")[:length],
        "layers": [under(f"h.{i}.", used) for i in range(LAYERS)],
        "norm": under("ln_f.", used),
        "head": used["wte.weight"].T,
    }
    inputs = {"tokens": np.random.randint(VOCABULARY, size=(1, length))}
    path = "models/attention/gpt2.slc"
    return weights, Model(path, {}, {}, used, inputs, "logits", entry="forward", checkpoint=folder)


def prefill(length: int) -> Case:
    weights, model = load(length)
    args = model.inputs["tokens"][0], np.arange(length), causal_mask(length)
    variants = on_each("layers", read_prompt, weights, *args)
    model = replace(model, path="bench/models/gpt2_prefill.slc", entry=None)
    return Case(variants, model, to_peer_layout=lambda y: y)


def decoding(length: int) -> Case:
    weights, model = load(length)
    sequences = [model.inputs["tokens"].T, np.arange(length)[:, None]]
    sequences += [causal_mask(length)[:, None], np.eye(length, dtype=np.float32)[..., None]]
    variants = stepped_on_each(step, weights, sequences, [zeros(length, WIDTH)] * (2 * LAYERS))
    return Case(variants, replace(model, stream="T"), steps=length)
