"""The layers, with their sizes and inputs. The sizes are the constants of each one's model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, randn
from torch.nn import functional

from ..workload import Peer
from . import jax_forms, language_model, loops, torch_forms
from .layer import Form, Layer

Tensors = dict[str, Tensor]


def unit_vectors(*shape: int) -> Tensor:
    return functional.normalize(randn(shape), dim=-1)


def log_decays(*shape: int) -> Tensor:
    return functional.logsigmoid(randn(shape) + 3)


def queries_keys_values(*leading: int, key_size: int, value_size: int) -> Tensors:
    q, k = unit_vectors(*leading, key_size), unit_vectors(*leading, key_size)
    return {"q": q, "k": k, "v": randn(*leading, value_size)}


def draw_deltanet(batch: int, length: int, heads: int = 4, size: int = 64) -> Tensors:
    tensors = queries_keys_values(batch, length, heads, key_size=size, value_size=size)
    return tensors | {"beta": randn(batch, length, heads).sigmoid()}


def draw_gated_deltanet(batch: int, length: int) -> Tensors:
    heads = 4
    return draw_deltanet(batch, length, heads, size=128) | {"g": log_decays(batch, length, heads)}


def draw_gla(batch: int, length: int) -> Tensors:
    tensors = queries_keys_values(batch, length, 4, key_size=64, value_size=128)
    return tensors | {"g": log_decays(*tensors["k"].shape)}


def draw_mamba2(batch: int, length: int) -> Tensors:
    heads, head_size, state_size = 8, 64, 128
    return {
        "x": randn(batch, length, heads, head_size),
        "dt": functional.softplus(randn(batch, length, heads) - 3),
        "A": -1 - 2 * torch.rand(heads),
        "b": randn(batch, length, state_size),
        "c": unit_vectors(batch, length, state_size),
    }


def draw_mlstm(batch: int, length: int) -> Tensors:
    heads = 4
    tensors = queries_keys_values(batch, length, heads, key_size=128, value_size=128)
    return tensors | {"i": randn(batch, length, heads), "f": randn(batch, length, heads) + 3}


def draw_hmm(batch: int, length: int) -> Tensors:
    states = 64
    return {"e": randn(batch, length, states) - 1, "A": randn(states, states)}


def draw_rglru(batch: int, length: int) -> Tensors:
    heads, size = 8, 64
    return {
        "x": randn(batch, length, heads, size),
        "Wa": 0.1 * randn(heads, size, size),
        "Wx": 0.1 * randn(heads, size, size),
        "L": -9 + 5 * torch.rand(heads, size),
    }


def chunked(on_torch: torch_forms.Chunked, on_jax: Callable[..., Any]) -> list[Form]:
    return [*on_torch.forms(), Form(Peer.JAX, "chunks", on_jax)]


def delta_rule_forms(on_jax: Callable[..., Any]) -> list[Form]:
    by_step = Form(Peer.JAX, "lax.scan", jax_forms.delta_rule_by_step, with_gradient=False)
    return [*chunked(torch_forms.DELTA_RULE, on_jax), by_step]


def hmm_forms() -> list[Form]:
    return [
        *torch_forms.around("products", torch_forms.hmm, torch_forms.hmm_step),
        Form(Peer.JAX, "products", jax_forms.hmm_by_product),
        Form(Peer.JAX, "logsumexp", jax_forms.hmm_by_logsumexp),
    ]


def rglru_forms() -> list[Form]:
    return [
        *torch_forms.around("loop", torch_forms.rglru, torch_forms.rglru_gates),
        Form(Peer.JAX, "lax.scan", jax_forms.rglru),
    ]


def plain(name: str, *parts: Any, **options: Any) -> Layer:
    """A layer whose model is the plain loop of that name in bench/models/layers."""
    return Layer(name, f"bench/models/layers/{name}.slc", *parts, **options)


LAYERS = {
    layer.name: layer
    for layer in [
        plain(
            "deltanet",
            draw_deltanet,
            loops.delta_rule,
            partial(delta_rule_forms, jax_forms.deltanet),
        ),
        plain(
            "gated_deltanet",
            draw_gated_deltanet,
            loops.delta_rule,
            partial(delta_rule_forms, jax_forms.gated_deltanet),
        ),
        plain("gla", draw_gla, loops.gla, partial(chunked, torch_forms.GLA, jax_forms.gla)),
        plain(
            "mamba2",
            draw_mamba2,
            loops.mamba2,
            partial(chunked, torch_forms.MAMBA2, jax_forms.mamba2),
        ),
        plain(
            "mlstm", draw_mlstm, loops.mlstm, partial(chunked, torch_forms.MLSTM, jax_forms.mlstm)
        ),
        plain(
            "hmm",
            draw_hmm,
            loops.hmm,
            hmm_forms,
            tokens=8192,
            batches=(8, 64),
            in_summary=False,
        ),
        plain("rglru", draw_rglru, loops.rglru, rglru_forms, in_summary=False),
        Layer(
            "shakespeare",
            "examples/shakespeare/deltanet.slc",
            language_model.draw,
            language_model.loss_by_loop,
            language_model.forms,
            batches=(8,),
            in_summary=False,
            only_gradient=True,
            entry="loss",
        ),
    ]
}
