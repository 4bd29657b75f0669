"""LBANP and ReTreever on GP regression, at the papers' sizes: inference, and a loss's gradients."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor
from torch.nn import functional

from ..inductor import compiled
from ..onnx_job import Job, folded
from ..peers import on_onnx_job
from ..workload import Array, Case, Model, Peer, Variant, normal

WIDTH, HEADS, HIDDEN, LAYERS, LATENTS = 64, 4, 128, 6, 8
# A training batch has 24.5 context points and 13.75 targets on average.
BATCH, CONTEXT, TARGETS = 16, 25, 14
DEPTH = (CONTEXT - 1).bit_length() - 1
READER = "processor.memory_block"


@dataclass
class Layers:
    """The blocks of both models. A weight is drawn when its name is first used."""

    fused_attention: bool
    weights: dict[str, Tensor] = field(default_factory=dict)

    def weight(self, name: str, *shape: int, scale: float, mean: float = 0) -> Tensor:
        if name not in self.weights:
            self.weights[name] = torch.tensor(mean + normal(*shape, scale=scale)).requires_grad_()
        return self.weights[name]

    def linear(self, name: str, x: Tensor, outputs: int, biased: bool = True) -> Tensor:
        inputs = x.shape[-1]
        weight = self.weight(f"{name}.weight", outputs, inputs, scale=(3 * inputs) ** -0.5)
        bias = self.weight(f"{name}.bias", outputs, scale=0.1) if biased else None
        return functional.linear(x, weight, bias)

    def norm(self, name: str, x: Tensor) -> Tensor:
        gain = self.weight(f"{name}.weight", WIDTH, scale=0.1, mean=1)
        return functional.layer_norm(
            x, [WIDTH], gain, self.weight(f"{name}.bias", WIDTH, scale=0.1)
        )

    def embed(self, name: str, x: Tensor, activation: Callable[[Tensor], Tensor]) -> Tensor:
        for i in range(3):
            x = activation(self.linear(f"{name}.{2 * i}", x, WIDTH))
        return self.linear(f"{name}.6", x, WIDTH)

    def predict(self, x: Tensor) -> tuple[Tensor, Tensor]:
        hidden = functional.relu(self.linear("predictor.0", x, HIDDEN))
        mean, raw = self.linear("predictor.2", hidden, 2).chunk(2, -1)
        return mean, raw.exp()

    def feed_forward(self, name: str, x: Tensor) -> Tensor:
        x = self.norm(f"{name}.norm", x)
        value, gate = self.linear(f"{name}.fn.net.0", x, 2 * HIDDEN).chunk(2, -1)
        return x + self.linear(f"{name}.fn.net.2", value * functional.gelu(gate), WIDTH)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
        q, k, v = (x.unflatten(-1, (HEADS, -1)).transpose(-2, -3) for x in (q, k, v))
        if self.fused_attention:
            mixed = functional.scaled_dot_product_attention(q, k, v, mask)
        else:
            scores = q @ k.transpose(-1, -2) * (HEADS / WIDTH) ** 0.5
            mixed = (scores if mask is None else scores.where(mask, -math.inf)).softmax(-1) @ v
        return mixed.transpose(-2, -3).flatten(-2)


def negative_log_likelihood(y: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    return (((y - mean) / std) ** 2 / 2 + std.log() + math.log(2 * math.pi) / 2).sum(-1)


class Lbanp(Layers):
    def attention(self, name: str, x: Tensor, context: Tensor | None = None) -> Tensor:
        x = self.norm(f"{name}.norm", x)
        source = x if context is None else self.norm(f"{name}.norm_context", context)
        q = self.linear(f"{name}.fn.to_q", x, WIDTH, biased=False)
        k, v = self.linear(f"{name}.fn.to_kv", source, 2 * WIDTH, biased=False).chunk(2, -1)
        return x + self.linear(f"{name}.fn.to_out", self.attend(q, k, v), WIDTH)

    def read(self, name: str, x: Tensor, context: Tensor) -> Tensor:
        return self.feed_forward(
            f"{name}.cross_ff", self.attention(f"{name}.cross_attn", x, context)
        )

    def forward(self, xc: Tensor, yc: Tensor, xt: Tensor) -> tuple[Tensor, Tensor]:
        context = self.embed("embedder", torch.cat([xc, yc], -1), functional.relu)
        queries = self.embed("query_embedder", xt, functional.relu)
        latents = self.weight("latents", LATENTS, WIDTH, scale=1).expand(BATCH, -1, -1)
        for i in range(LAYERS):
            name = f"encoder.layers.{i}"
            latents = self.attention(f"{name}.latent_self_attn", self.read(name, latents, context))
            latents = self.feed_forward(f"{name}.latent_ff", latents)
            queries = self.read(f"decoder.layers.{i}", queries, latents)
        return self.predict(self.norm("norm", queries))

    def loss(self, xc: Tensor, yc: Tensor, xt: Tensor, yt: Tensor) -> Tensor:
        return negative_log_likelihood(yt, *self.forward(xc, yc, xt)).mean()


class Retreever(Layers):
    """With a binary tree. Keys and values are made once for each node, and not for each query."""

    def project(self, name: str, which: str, x: Tensor) -> Tensor:
        return self.linear(f"{name}.fn.to_{which}", x, WIDTH, biased=False)

    def layer(self, name: str, x: Tensor, mask: Tensor | None = None) -> Tensor:
        own = f"{name}.dataset_self_attn"
        z = self.norm(f"{own}.norm", x)
        q, k, v = (self.project(own, *each) for each in zip("qkv", [z, x, x], strict=True))
        attended = self.linear(f"{own}.fn.to_out", self.attend(q, k, v, mask), WIDTH)
        return self.feed_forward(f"{name}.ff", z + attended)

    def levels(self, leaves: Tensor) -> list[Tensor]:
        """The real nodes of each level, from the top down to the leaves."""
        levels = [leaves]
        for _ in range(DEPTH):
            count = levels[0].shape[1]
            children = functional.pad(levels[0].detach(), [0, 0, 0, count % 2]).view(-1, 2, WIDTH)
            real = (torch.arange(count + count % 2) < count).view(-1, 2).repeat(BATCH, 1)
            mixed = self.layer(
                f"{READER}.aggregator.encoder.layers.0", children, real[:, None, None]
            )
            means = (mixed * real[..., None]).sum(1) / real.sum(1, keepdim=True)
            levels.insert(0, means.view(BATCH, -1, WIDTH))
        return levels

    def search(self, q: Tensor, leaves: Tensor, u: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """What the queries find, their paths' log-probabilities, and the policy's mean entropy."""
        node = torch.zeros(BATCH, TARGETS, 1, dtype=torch.int64)
        scores, values, chances, entropies = [], [], [], []
        for depth, level in enumerate(self.levels(leaves)):
            children = 2 * node + torch.arange(2)
            real = (children < level.shape[1])[..., None]
            padded = functional.pad(level, [0, 0, 0, 1])
            k, v = (
                self.project(f"{READER}.query_model", which, padded)[
                    torch.arange(BATCH)[:, None, None], children
                ]
                for which in "kv"
            )
            score = (q[:, :, None] * k).unflatten(-1, (HEADS, -1)).sum(-1) * (HEADS / WIDTH) ** 0.5
            values.append(v.unflatten(-1, (HEADS, -1)))
            if depth == DEPTH:
                scores.append(score.where(real, -math.inf))
                break
            weights = score.where(real, -math.inf).softmax(2)
            shares = weights.mean(-1)
            if u is None:
                choice = shares.argmax(-1, keepdim=True)
            else:
                choice = ((shares[..., :1] <= u[..., depth, None]) & real[:, :, 1]).long()
                chances.append(shares.gather(-1, choice).log())
                entropies.append(-(weights * (weights + 1e-9).log()).sum(2).mean())
            scores.append(score.where((choice != torch.arange(2))[..., None], -math.inf))
            node = 2 * node + choice
        found = (torch.cat(scores, 2).softmax(2)[..., None] * torch.cat(values, 2)).sum(2)
        zero = torch.zeros(())
        return found.flatten(-2), sum(chances, zero), sum(entropies, zero) / DEPTH

    def encode(self, xc: Tensor, yc: Tensor, xt: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The leaves, the queries for attention, and what is added to what those find."""
        leaves = self.embed("embedder", torch.cat([xc, yc], -1), functional.elu)
        for i in range(LAYERS):
            leaves = self.layer(f"encoder.layers.{i}", leaves)
        queries = self.embed("query_embedder", xt, functional.elu)
        z = self.norm(f"{READER}.query_model.norm", queries)
        return leaves, self.project(f"{READER}.query_model", "q", z), queries + z

    def finish(self, residual: Tensor, found: Tensor) -> tuple[Tensor, Tensor]:
        x = residual + self.linear(f"{READER}.query_model.fn.to_out", found, WIDTH)
        return self.predict(self.feed_forward(f"{READER}.query_ff", x))

    def forward(self, xc: Tensor, yc: Tensor, xt: Tensor) -> tuple[Tensor, Tensor]:
        leaves, q, residual = self.encode(xc, yc, xt)
        return self.finish(residual, self.search(q, leaves, None)[0])

    def loss(self, xc: Tensor, yc: Tensor, xt: Tensor, yt: Tensor, u: Tensor) -> Tensor:
        leaves, q, residual = self.encode(xc, yc, xt)
        found, log_probability, entropy = self.search(q, leaves, u)
        k, v = (self.project(f"{READER}.query_model", which, leaves) for which in "kv")
        by_tree, by_all = (
            negative_log_likelihood(yt, *self.finish(residual, x))
            for x in (found, self.attend(q, k, v))
        )
        reinforce = (log_probability[..., 0] * by_tree.detach()).mean()
        return by_tree.mean() + by_all.mean() + reinforce - 0.01 * entropy


MODELS: dict[str, tuple[type[Lbanp | Retreever], str]] = {
    "lbanp": (Lbanp, "models/neural_process/lbanp.slc"),
    "retreever": (Retreever, "models/tree/retreever.slc"),
}
CHECKED_WEIGHT = "embedder.2.weight"


def gradients(loss: Callable[..., Tensor], weights: dict[str, Tensor], *arguments: Tensor) -> Any:
    with torch.enable_grad():
        return torch.autograd.grad(loss(*arguments), [weights[CHECKED_WEIGHT], *weights.values()])


def exported(weights: dict[str, Tensor], arguments: list[Tensor]) -> Job:
    """LBANP has no recurrence for the exporter to unroll."""
    network = Lbanp(False, {name: weight.detach() for name, weight in weights.items()})
    module, file = torch.nn.Module(), io.BytesIO()
    module.forward = network.forward
    torch.onnx.export(module, tuple(arguments), file, opset_version=20, dynamo=False)
    return Job(folded(onnx.load_from_string(file.getvalue())), [x.numpy() for x in arguments])


def regression(name: str, training: bool) -> Case:
    kind, path = MODELS[name]
    inputs: dict[str, Array] = {"xc": np.sort(normal(BATCH, CONTEXT, 1), 1)}
    inputs |= {"yc": normal(BATCH, CONTEXT, 1), "xt": normal(BATCH, TARGETS, 1)}
    dims = {"B": BATCH, "N": CONTEXT, "M": TARGETS}
    if training:
        inputs["yt"] = normal(BATCH, TARGETS, 1)
    if training and kind is Retreever:
        inputs["u"] = np.random.random((BATCH, TARGETS, DEPTH)).astype(np.float32)
        dims["K"] = DEPTH
    arguments = [torch.tensor(x) for x in inputs.values()]
    weights: dict[str, Tensor] = {}

    def variant(peer: Peer, label: str, network: Lbanp | Retreever) -> Variant:
        call: Callable[..., Any] = network.loss if training else network.forward
        call(*arguments)  # Draws the weights.
        if peer is Peer.COMPILE:
            call = compiled(call)
        if training:
            call = partial(gradients, call, weights)
        return Variant(peer, label, lambda: partial(call, *arguments))

    variants = [
        variant(Peer.TORCH, "fused attention", kind(True, weights)),
        variant(Peer.TORCH, "attention written out", kind(False, weights)),
    ]
    if kind is Lbanp:
        variants.append(variant(Peer.COMPILE, "attention written out", kind(False, weights)))
    if kind is Lbanp and not training:
        variants.append(on_onnx_job("exported", partial(exported, weights, arguments)))
    model = Model(
        path,
        defines={},
        dims=dims,
        weights={key: value.detach().numpy() for key, value in weights.items()},
        inputs=inputs,
        result=f"grad.{CHECKED_WEIGHT}" if training else "mean",
        cotangents={"loss": np.ones((), np.float32)} if training else None,
        entry="loss" if training else "forward",
    )
    return Case(variants, model, to_peer_layout=lambda result: result)
