"""The Gated DeltaNet language model of examples/shakespeare/deltanet.slc, in PyTorch."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.functional import linear, silu

from ..inductor import compiled
from ..workload import Peer
from . import loops
from .layer import Form
from .torch_forms import COMPILED_CHUNK, DELTA_RULE, EAGER_CHUNKS

VOCABULARY, DEPTH, WIDTH, HEADS, VALUE_WIDTH, MLP_SIZE, TAPS = 256, 4, 256, 4, 512, 704, 4

Weights = Mapping[str, Tensor]
Operation = Callable[..., Tensor]


def draw(batch: int, length: int) -> dict[str, Tensor]:
    """Random bytes, and weights like those that training starts from."""

    def matrix(*shape: int) -> Tensor:
        bound = shape[-1] ** -0.5
        return torch.empty(shape).uniform_(-bound, bound)

    def gain(size: int) -> Tensor:
        return 1 + 0.1 * torch.randn(size)

    text = torch.randint(VOCABULARY, (batch, length + 1))
    tensors = {
        "tokens": text[:, :-1].contiguous(),
        "targets": text[:, 1:].contiguous(),
        "embeddings.weight": torch.randn(VOCABULARY, WIDTH),
        "norm.weight": gain(WIDTH),
        "lm_head.weight": matrix(VOCABULARY, WIDTH),
    }
    sizes = {"q": WIDTH, "k": WIDTH, "v": VALUE_WIDTH, "g": VALUE_WIDTH, "a": HEADS, "b": HEADS}
    for index in range(DEPTH):
        block = {
            "attn_norm.weight": gain(WIDTH),
            **{f"{name}_proj.weight": matrix(size, WIDTH) for name, size in sizes.items()},
            **{f"{name}_conv1d.weight": matrix(sizes[name], 1, TAPS) for name in "qkv"},
            "A_log": torch.empty(HEADS).uniform_(0, math.log(16)),
            "dt_bias": torch.empty(HEADS).uniform_(math.log(0.001), math.log(0.1)),
            "o_norm.weight": gain(VALUE_WIDTH // HEADS),
            "o_proj.weight": matrix(WIDTH, VALUE_WIDTH),
            "mlp_norm.weight": gain(WIDTH),
            "mlp.gate_proj.weight": matrix(MLP_SIZE, WIDTH),
            "mlp.up_proj.weight": matrix(MLP_SIZE, WIDTH),
            "mlp.down_proj.weight": matrix(WIDTH, MLP_SIZE),
        }
        tensors |= {f"layers.{index}.{name}": weight for name, weight in block.items()}
    return tensors


def convolve_by_library(x: Tensor, filters: Tensor) -> Tensor:
    """As an image of one row, whose channels-last layout needs no copy."""
    image = functional.pad(x, (0, 0, TAPS - 1, 0))[:, None].permute(0, 3, 1, 2)
    return functional.conv2d(image, filters[:, :, None], groups=len(filters))[:, :, 0].mT


def convolve_by_shifts(x: Tensor, filters: Tensor) -> Tensor:
    """The sum of the taps, which torch.compile fuses with what follows."""
    length, padded = x.shape[1], functional.pad(x, (0, 0, TAPS - 1, 0))
    taps = filters[:, 0].T.contiguous().unbind()
    terms = [padded[:, start : start + length] * tap for start, tap in enumerate(taps)]
    return sum(terms[1:], terms[0])


def rms_norm(x: Tensor, gain: Tensor) -> Tensor:
    return functional.rms_norm(x, gain.shape, gain, eps=1e-5)


def unit_length(x: Tensor) -> Tensor:
    return x * torch.rsqrt(x.square().sum(-1, keepdim=True) + 1e-6)


def gated_deltanet(
    rule: Operation, convolve: Operation, weights: Weights, prefix: str, x: Tensor
) -> Tensor:
    def project(name: str, x: Tensor) -> Tensor:
        return linear(x, weights[f"{prefix}.{name}_proj.weight"])

    def convolved_heads(name: str) -> Tensor:
        mixed = convolve(project(name, x), weights[f"{prefix}.{name}_conv1d.weight"])
        return silu(mixed).unflatten(-1, (HEADS, -1))

    step_sizes = functional.softplus(project("a", x) + weights[f"{prefix}.dt_bias"])
    outputs = rule(
        q=unit_length(convolved_heads("q")) * (WIDTH // HEADS) ** -0.5,
        k=unit_length(convolved_heads("k")),
        v=convolved_heads("v"),
        beta=project("b", x).sigmoid(),
        g=-weights[f"{prefix}.A_log"].exp() * step_sizes,
    )
    outputs = rms_norm(outputs, weights[f"{prefix}.o_norm.weight"]).flatten(-2)
    return project("o", outputs * silu(project("g", x)))


def gated_mlp(weights: Weights, prefix: str, x: Tensor) -> Tensor:
    gate, up, down = (weights[f"{prefix}.{name}_proj.weight"] for name in ("gate", "up", "down"))
    return linear(silu(linear(x, gate)) * linear(x, up), down)


def loss(
    rule: Operation, convolve: Operation, tokens: Tensor, targets: Tensor, **weights: Tensor
) -> Tensor:
    x = functional.embedding(tokens, weights["embeddings.weight"])
    for index in range(DEPTH):
        block = f"layers.{index}"
        normed = rms_norm(x, weights[f"{block}.attn_norm.weight"])
        x = x + gated_deltanet(rule, convolve, weights, block, normed)
        x = x + gated_mlp(weights, f"{block}.mlp", rms_norm(x, weights[f"{block}.mlp_norm.weight"]))
    logits = linear(rms_norm(x, weights["norm.weight"]), weights["lm_head.weight"])
    return functional.cross_entropy(logits.flatten(0, 1), targets.flatten())


def loss_by_loop(**tensors: Tensor) -> Tensor:
    return loss(loops.delta_rule, convolve_by_shifts, **tensors)


def forms() -> list[Form]:
    def chunked(peer: Peer, function: Operation, convolve: Operation, chunk: int) -> Form:
        rule = partial(DELTA_RULE.run, chunk)
        return Form(peer, f"chunks of {chunk}", partial(function, rule, convolve))

    return [
        *(chunked(Peer.TORCH, loss, convolve_by_library, chunk) for chunk in EAGER_CHUNKS),
        chunked(Peer.COMPILE, compiled(loss), convolve_by_shifts, COMPILED_CHUNK),
    ]
