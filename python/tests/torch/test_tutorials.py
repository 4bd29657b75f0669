"""Modules of the kinds that tutorials teach, each at two sizes with one capture."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pytest
import torch
from agreement import Lambda, assert_agrees, captures
from torch import Tensor, nn
from torch._higher_order_ops.scan import scan
from torch.nn import functional as fn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import sluice

VOCABULARY = 20


class Argument(NamedTuple):
    shape: tuple[int | str, ...]
    is_tokens: bool = False

    def draw(self, **sizes: int) -> Tensor:
        shape = [sizes[extent] if isinstance(extent, str) else extent for extent in self.shape]
        return torch.randint(VOCABULARY, shape) if self.is_tokens else torch.randn(shape)

    def dims(self) -> dict[int, str]:
        return {axis: dim for axis, dim in enumerate(self.shape) if isinstance(dim, str)}


TOKENS, SEQUENCE = Argument(("B", "T"), is_tokens=True), Argument(("B", "T", 8))
IMAGES = Argument(("B", 3, 12, 12))
TUTORIALS: dict[str, tuple[nn.Module, tuple[Argument, ...]]] = {}
torch.manual_seed(0)


def tutorial(*arguments: Argument, **layers: Any) -> Callable[[Callable[..., Any]], None]:
    def add(forward: Callable[..., Any]) -> None:
        TUTORIALS[forward.__name__] = Lambda(forward, **layers).eval(), arguments

    return add


@tutorial(IMAGES, conv=nn.Conv2d(3, 4, 3), dropout=nn.Dropout(), head=nn.Linear(100, 10))
def classifier(self: Any, x: Tensor) -> Tensor:
    x = self.dropout(fn.max_pool2d(fn.relu(self.conv(x)), 2))
    return fn.log_softmax(self.head(x.view(x.size(0), -1)), 1)


@tutorial(IMAGES, conv=nn.Conv2d(3, 3, 3, 2, 1), norm=nn.BatchNorm2d(3), relu=nn.ReLU(inplace=True))
def residual_block(self: Any, x: Tensor) -> Tensor:
    out = self.norm(self.conv(x))
    out += fn.max_pool2d(x, 3, 2, 1)
    return fn.adaptive_avg_pool2d(self.relu(out), 1).flatten(1)


@tutorial(IMAGES, norm=nn.GroupNorm(1, 3), up=nn.ConvTranspose2d(3, 4, 2, 2))
def unet(self: Any, x: Tensor) -> Tensor:
    low = fn.avg_pool2d(fn.silu(self.norm(x)), 2)
    return torch.cat([x, self.up(low), fn.interpolate(low, scale_factor=2, mode="bilinear")], 1)


@tutorial(IMAGES, locate=nn.Linear(432, 6))
def spatial_transformer(self: Any, x: Tensor) -> Tensor:
    grid = fn.affine_grid(self.locate(x.flatten(1)).view(-1, 2, 3), x.size(), align_corners=False)
    return fn.grid_sample(x, grid, align_corners=False)


@tutorial(
    IMAGES,
    patches=nn.Conv2d(3, 8, 4, 4),
    token=nn.Parameter(torch.randn(1, 1, 8)),
    attention=nn.MultiheadAttention(8, 2, batch_first=True),
)
def vision_transformer(self: Any, x: Tensor) -> Any:
    x = self.patches(x).flatten(2).transpose(1, 2)
    x = torch.cat([self.token.expand(x.shape[0], -1, -1), x], 1)
    return self.attention(x, x, x)


@tutorial(
    TOKENS,
    embed=nn.Embedding(VOCABULARY, 8, padding_idx=0),
    lstm=nn.LSTM(8, 6, 2, batch_first=True, bidirectional=True, dropout=0.5),
)
def sentiment(self: Any, x: Tensor) -> Any:
    output, (hidden, cell) = self.lstm(self.embed(x))
    return output, torch.cat([hidden[-2], hidden[-1]], 1), cell


@tutorial(
    Argument(("T", "B", 8)),
    gru=nn.GRU(8, 6),
    rnn=nn.RNN(6, 6, nonlinearity="relu", bias=False),
    lstm=nn.LSTM(6, 8, proj_size=4),
)
def forecaster(self: Any, x: Tensor) -> Tensor:
    return self.lstm(self.rnn(self.gru(x)[0])[0])[0][-1]


@tutorial(SEQUENCE, TOKENS, lstm=nn.LSTM(8, 4, 2, bidirectional=True))
def packed_tagger(self: Any, x: Tensor, tokens: Tensor) -> Any:
    lengths = (tokens > 5).sum(1).clamp(min=1)
    output, last = self.lstm(pack_padded_sequence(x, lengths, True, enforce_sorted=False))
    return pad_packed_sequence(output, True, -1.0, total_length=x.shape[1]), last


@tutorial(Argument(("B", 4, "T")), conv=nn.Conv1d(4, 4, 3, padding="same"))
def audio_classifier(self: Any, x: Tensor) -> Any:
    x = fn.avg_pool1d(fn.max_pool1d(self.conv(x), 2, 1), 3, 2, 1)
    return fn.adaptive_avg_pool1d(x, 1), fn.adaptive_max_pool1d(x, 1), x.median(1)[0]


@tutorial(Argument(("B", 4)), root=nn.Parameter(torch.randn(4, 4)))
def gaussian_process(self: Any, x: Tensor) -> Any:
    kernel = self.root @ self.root.T + torch.eye(4)
    solved = torch.linalg.solve(kernel, x.T), x @ kernel.inverse()
    return solved, torch.linalg.cholesky(kernel), x.exp().lgamma(), x.exp().digamma()


@tutorial(SEQUENCE)
def byte_masks(self: Any, x: Tensor) -> Any:
    mask = torch.triu(torch.ones(8, 8), 1).type(torch.uint8)
    wrapped = (mask - torch.from_numpy(np.eye(8, dtype=np.uint8))).float()
    return (x.mT @ x).masked_fill(mask == 0, -1e9).softmax(-1), x @ wrapped


@tutorial(SEQUENCE)
def moments_in_doubles(self: Any, x: Tensor) -> Any:
    wide = x.double() + 1e4
    variance = (wide**2).mean(-1) - wide.mean(-1) ** 2
    return variance.float(), variance.log1p().float()


@tutorial(TOKENS, embed=nn.Embedding(VOCABULARY, 8), conv=nn.Conv2d(1, 4, (3, 8)))
def text_cnn(self: Any, x: Tensor) -> Tensor:
    features = self.conv(self.embed(x).unsqueeze(1)).squeeze(3)
    return fn.max_pool1d(features, features.size(2)).squeeze(2)


@tutorial(
    TOKENS,
    mean=nn.EmbeddingBag(VOCABULARY, 8),
    most=nn.EmbeddingBag(VOCABULARY, 8, mode="max", padding_idx=3),
)
def bag_of_words(self: Any, x: Tensor) -> Any:
    return self.mean(x.flatten(), torch.tensor([0, 2, 2, 9])), self.most(x)


@tutorial(
    TOKENS,
    embed=nn.Embedding(VOCABULARY, 8),
    positions=torch.randn(1, 100, 8),
    encoder=nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2),
)
def language_model(self: Any, x: Tensor) -> Tensor:
    mask = nn.Transformer.generate_square_subsequent_mask(x.size(1))
    return self.encoder(self.embed(x) * math.sqrt(8) + self.positions[:, : x.size(1)], mask)


@tutorial(SEQUENCE, Argument(("B", 6, 8)), model=nn.Transformer(8, 2, 1, 1, 16, batch_first=True))
def translator(self: Any, x: Tensor, target: Tensor) -> Tensor:
    return self.model(x, target, src_key_padding_mask=x[..., 0] > 1)


@tutorial(SEQUENCE, TOKENS, qkv=nn.Linear(8, 3 * VOCABULARY), mask=torch.ones(64, 64).tril())
def gpt(self: Any, x: Tensor, targets: Tensor) -> Tensor:
    batch, length, _ = x.shape
    q, k, v = (z.view(batch, length, 2, -1).transpose(1, 2) for z in self.qkv(x).chunk(3, 2))
    scores = (q @ k.transpose(-2, -1)).masked_fill(self.mask[:length, :length] == 0, -math.inf)
    logits = (scores.softmax(-1) @ v).transpose(1, 2).reshape(-1, VOCABULARY)
    return fn.cross_entropy(logits, targets.view(-1), ignore_index=1)


@tutorial(SEQUENCE, norm=nn.RMSNorm(8))
def rotary_positions(self: Any, x: Tensor) -> Tensor:
    angles = torch.outer(torch.arange(x.shape[1]).float(), 0.5 ** torch.arange(4.0))
    pairs = torch.view_as_complex(self.norm(x).unflatten(-1, (4, 2)))
    return torch.view_as_real(pairs * torch.polar(torch.ones_like(angles), angles)).flatten(2)


@tutorial(SEQUENCE, gate=nn.Linear(8, 4), experts=nn.ModuleList(nn.Linear(8, 8) for _ in range(4)))
def mixture_of_experts(self: Any, x: Tensor) -> Tensor:
    scores, chosen = self.gate(x).topk(2)
    gates = x.new_zeros(*x.shape[:2], 4).scatter(2, chosen, scores.softmax(-1))
    return torch.einsum("bte,ebtd->btd", gates, torch.stack([f(x) for f in self.experts]))


@tutorial(SEQUENCE, codebook=nn.Embedding(10, 8))
def vector_quantiser(self: Any, x: Tensor) -> Any:
    codes = self.codebook(torch.cdist(x, self.codebook.weight[None]).argmin(-1))
    return x + (codes - x).detach(), fn.mse_loss(codes, x.detach())


@tutorial(Argument((VOCABULARY, 8)), Argument((2, "T"), is_tokens=True), linear=nn.Linear(8, 8))
def graph_convolution(self: Any, x: Tensor, edges: Tensor) -> Tensor:
    degrees = torch.ones(len(x)).scatter_add(0, edges[1], torch.ones(edges.shape[1]))
    return torch.zeros_like(x).index_add_(0, edges[1], self.linear(x)[edges[0]]) / degrees[:, None]


@tutorial(SEQUENCE, gate=nn.Linear(8, 8))
def parallel_mingru(self: Any, x: Tensor) -> Any:
    decay = fn.logsigmoid(self.gate(x)).cumsum(1)
    h = (decay + torch.logcumsumexp(x - decay, 1)).exp()
    return h.log1p(), x.expm1().roll(1, 1), x.sigmoid().cumprod(1), x.prod(2)


@tutorial(SEQUENCE, linear=nn.Linear(8, 8))
def pytorchs_scan(self: Any, x: Tensor) -> Any:
    def step(h: Tensor, x_t: Tensor) -> tuple[Tensor, Tensor]:
        h = torch.tanh(self.linear(h) + x_t)
        return h, h.clone()

    return scan(step, torch.zeros_like(x[:, 0]), x, dim=1)


@tutorial(SEQUENCE, linear=nn.Linear(8, 8))
def preallocated_rnn(self: Any, x: Tensor) -> Any:
    out = torch.zeros_like(x)
    out[:, 0] = x[:, 0]
    for t in range(1, x.size(1)):
        out[:, t, :] = torch.tanh(self.linear(out[:, t - 1].clone()) + x[:, t, :])
    return out, out.mean(1)


@tutorial(SEQUENCE, first=nn.LSTMCell(8, 4), second=nn.LSTMCell(4, 4))
def stacked_cells(self: Any, x: Tensor) -> Tensor:
    lower, upper, outputs = None, None, []
    for x_t in x.split(1, dim=1):
        lower = self.first(x_t.squeeze(1), lower)
        upper = self.second(lower[0], upper)
        outputs += [upper[0].unsqueeze(1)]
    return torch.cat(outputs, 1)


@tutorial(Argument(("B", 6, 8)), SEQUENCE, gru=nn.GRU(16, 8, batch_first=True))
def attention_decoder(self: Any, x: Tensor, targets: Tensor) -> Tensor:
    hidden, outputs = x.mean(1).unsqueeze(0), []
    for t in range(targets.size(1)):
        weights = (hidden.permute(1, 0, 2) @ x.transpose(1, 2)).softmax(-1)
        output, hidden = self.gru(torch.cat([targets[:, t : t + 1], weights.bmm(x)], 2), hidden)
        outputs.append(output)
    return torch.cat(outputs, 1)


@tutorial(SEQUENCE, transitions=nn.Parameter(torch.randn(8, 8)))
def conditional_random_field(self: Any, x: Tensor) -> Tensor:
    alpha = x[:, 0]
    for t in range(1, x.shape[1]):
        alpha = torch.logsumexp(alpha.unsqueeze(2) + self.transitions + x[:, t].unsqueeze(1), 1)
    return alpha.logsumexp(1)


@pytest.mark.parametrize("name", TUTORIALS)
def test_tutorial(name: str) -> None:
    module, arguments = TUTORIALS[name]
    dims = {f"rest.{i - 1}" if i else "x": x.dims() for i, x in enumerate(arguments)}
    fast = sluice.compile(module, tuple(x.draw(B=3, T=7) for x in arguments), dims=dims)
    assert_agrees(fast, *(x.draw(B=4, T=19) for x in arguments))
    assert captures(fast) == 1


def test_causal_attention_is_tiled_and_streams() -> None:
    def forward(self: Any, x: Tensor) -> Tensor:
        q, k = x.unflatten(2, (4, 8)).transpose(1, 2), x[:, None, :, :8]
        return fn.scaled_dot_product_attention(q, k, k, is_causal=True, enable_gqa=True)

    module, x = Lambda(forward), torch.randn(2, 40, 32)
    fast = sluice.compile(module, (x[:, :6],), dims={"x": {0: "B", 1: "T"}})
    assert "attention: " in fast.explain()
    assert_agrees(fast, x)
    stream = fast.stream("T", capacity=40)
    streamed = torch.cat([stream.push(piece) for piece in x.split(7, 1)], 2)
    torch.testing.assert_close(streamed, module(x))
