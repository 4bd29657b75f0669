"""The layers' fastest forms in PyTorch, for eager execution and for torch.compile."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, exp
from torch.nn import functional

from ..inductor import compiled
from ..scans import ReversibleScan, torch_loop
from ..workload import Peer
from .layer import Form

EAGER_CHUNKS = 32, 64
COMPILED_CHUNK = (
    64  # torch.compile unrolls the loop over chunks, and is slow to compile a long one.
)

# The first state, the tensors that the step takes one chunk of, and those that `finish` takes.
Batched = tuple[Tensor, Sequence[Tensor], Sequence[Tensor]]


def to_chunks(x: Tensor, chunk: int) -> Tensor:
    """From [batch, time, head, ...] to [batch, head, chunk, position, ...]."""
    return x.unflatten(1, (-1, chunk)).movedim(3, 1).contiguous()


def from_chunks(x: Tensor) -> Tensor:
    return x.flatten(2, 3).transpose(1, 2)


@dataclass(frozen=True)
class Chunked:
    """A layer in three parts: work on all the chunks at once, a step for each, and a finish."""

    batched: Callable[..., Batched]
    step: Callable[..., tuple[Tensor, Tensor]]  # Returns the next state and the chunk's output.
    finish: Callable[..., Tensor] | None = None  # For a layer that needs more than `from_chunks`.
    axis: int = 2  # The one that numbers the chunks.

    def run(self, chunk: int, **tensors: Tensor) -> Tensor:
        state, sliced, kept = self.batched(chunk, **tensors)
        outputs = []
        for slices in zip(*(x.unbind(self.axis) for x in sliced), strict=True):
            state, output = self.step(state, *slices)
            outputs.append(output)
        return (self.finish or from_chunks)(torch.stack(outputs, self.axis), *kept)

    def forms(self) -> list[Form]:
        eager = [Form(Peer.TORCH, f"chunks of {n}", partial(self.run, n)) for n in EAGER_CHUNKS]
        whole = partial(compiled(self.run), COMPILED_CHUNK)
        return [*eager, Form(Peer.COMPILE, f"chunks of {COMPILED_CHUNK}", whole)]


def decays_between(log_decays: Tensor) -> Tensor:
    """From running sums in a chunk to the decay from each position to each later one, or 0."""
    return (log_decays[..., :, None] - log_decays[..., None, :]).tril().exp().tril()


def decays_to_end(log_decays: Tensor) -> Tensor:
    return exp(log_decays[..., -1:] - log_decays)


def zero_state(keys: Tensor, values: Tensor) -> Tensor:
    return keys.new_zeros(*keys.shape[:2], keys.shape[-1], values.shape[-1])


def delta_batched(
    chunk: int, q: Tensor, k: Tensor, v: Tensor, beta: Tensor, g: Tensor | None = None
) -> Batched:
    """The WY form of Yang et al., arXiv:2406.06484, with the decays of arXiv:2412.06464."""
    q, k, v, beta = (to_chunks(x, chunk) for x in (q, k, v, beta))
    erasers = k * beta[..., None]
    overlaps, scores = erasers @ k.mT, q @ k.mT
    whole_decays = []
    if g is None:
        scores = scores.tril()
    else:
        g = to_chunks(g, chunk).cumsum(-1)
        between, from_start = decays_between(g), exp(g)[..., None]
        overlaps, scores = overlaps * between, scores * between
        erasers, q, k = erasers * from_start, q * from_start, k * decays_to_end(g)[..., None]
        whole_decays = [from_start[..., -1:, :]]
    identity = torch.eye(chunk).expand_as(overlaps)
    inverse = torch.linalg.solve_triangular(
        overlaps.tril(-1), identity, upper=False, unitriangular=True
    )
    sliced = [q, k, inverse @ erasers, inverse @ (v * beta[..., None]), scores, *whole_decays]
    return zero_state(k, v), sliced, []


def delta_step(
    state: Tensor,
    q: Tensor,
    k: Tensor,
    erasers: Tensor,
    values: Tensor,
    scores: Tensor,
    decay: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    written = values - erasers @ state
    output = q @ state + scores @ written
    return (state if decay is None else state * decay) + k.mT @ written, output


def linear_step(
    state: Tensor, q: Tensor, k: Tensor, v: Tensor, scores: Tensor, decay: Tensor
) -> tuple[Tensor, Tensor]:
    return torch.addcmul(k.mT @ v, decay, state), q @ state + scores @ v


def gla_batched(chunk: int, q: Tensor, k: Tensor, v: Tensor, g: Tensor) -> Batched:
    """The paper's factored form, which is safe only while a chunk's decay stays in range."""
    q, k, v, g = (to_chunks(x, chunk) for x in (q, k, v, g))
    from_start = exp(g.cumsum(-2))
    q, k, whole_decays = q * from_start, k / from_start, from_start[..., -1:, :]
    return zero_state(k, v), [q, k * whole_decays, v, (q @ k.mT).tril(), whole_decays.mT], []


def mlstm_batched(chunk: int, q: Tensor, k: Tensor, v: Tensor, i: Tensor, f: Tensor) -> Batched:
    """The running maximum cancels, so it needs no gradient. The normaliser is one more value."""
    log_forget = functional.logsigmoid(f)
    sums = log_forget.detach().double().cumsum(1)
    peak = (sums + (i.detach() - sums).cummax(1)[0].clamp(min=0)).float()
    g = log_forget + functional.pad(peak, (0, 0, 1, 0))[:, :-1] - peak
    k, v = k * exp(i - peak)[..., None], functional.pad(v, (0, 1), value=1)
    q, k, v, g = (to_chunks(x, chunk) for x in (q, k, v, g))
    g = g.cumsum(-1)
    from_start, scores = exp(g)[..., None], (q @ k.mT) * decays_between(g)
    sliced = [q * from_start, k * decays_to_end(g)[..., None], v, scores, from_start[..., -1:, :]]
    return zero_state(k, v), sliced, [peak]


def mlstm_finish(outputs: Tensor, peak: Tensor) -> Tensor:
    values, normaliser = from_chunks(outputs).split([outputs.shape[-1] - 1, 1], -1)
    return values / torch.maximum(normaliser.abs(), exp(-peak)[..., None])


def mamba2_batched(chunk: int, x: Tensor, dt: Tensor, A: Tensor, b: Tensor, c: Tensor) -> Batched:
    """The heads share `b` and `c`, so their states lie side by side in one matrix."""
    batch, _, heads, head_size = x.shape
    g = to_chunks(dt * A, chunk).cumsum(-1)
    x = x * dt[..., None]
    b, c = b.unflatten(1, (-1, chunk)), c.unflatten(1, (-1, chunk))
    within = from_chunks(((c @ b.mT)[:, None] * decays_between(g)) @ to_chunks(x, chunk))
    written = x * from_chunks(decays_to_end(g))[..., None]
    written = written.reshape(batch, -1, chunk, heads * head_size)
    whole_decays = exp(g[..., -1]).mT.repeat_interleave(head_size, -1)
    state = x.new_zeros(batch, b.shape[-1], heads * head_size)
    return state, [b, c, written, whole_decays], [within, from_chunks(exp(g))]


def mamba2_step(
    state: Tensor, b: Tensor, c: Tensor, written: Tensor, decay: Tensor
) -> tuple[Tensor, Tensor]:
    return torch.baddbmm(state * decay[:, None], b.mT, written), c @ state


def mamba2_finish(outputs: Tensor, within: Tensor, from_start: Tensor) -> Tensor:
    return torch.addcmul(within, outputs.view(within.shape), from_start[..., None])


DELTA_RULE = Chunked(delta_batched, delta_step)
GLA = Chunked(gla_batched, linear_step)
MLSTM = Chunked(mlstm_batched, linear_step, mlstm_finish)
MAMBA2 = Chunked(mamba2_batched, mamba2_step, mamba2_finish, axis=1)


def hmm_step(alpha: Tensor, transitions: Tensor, emissions: Tensor) -> Tensor:
    shift = alpha.detach().amax(-1, keepdim=True)
    return torch.log(exp(alpha - shift) @ transitions) + shift + emissions


def hmm(step: Callable[..., Tensor], e: Tensor, A: Tensor) -> Tensor:
    transitions = A.softmax(-1)
    alphas = [torch.full_like(e[:, 0], -math.log(len(A)))]
    for emissions in e.unbind(1):
        alphas.append(step(alphas[-1], transitions, emissions))
    return torch.stack(alphas[1:], 1).logsumexp(-1)


def rglru_gates(x: Tensor, Wa: Tensor, Wx: Tensor, L: Tensor) -> tuple[Tensor, Tensor]:
    """The decays and the inputs of the scan, both time-major."""
    log_decays = -8 * functional.softplus(L) * torch.einsum("bthd,hde->tbhe", x, Wa).sigmoid()
    gated = torch.einsum("bthd,hde->tbhe", x, Wx).sigmoid() * x.transpose(0, 1)
    decays = exp(log_decays)
    return decays.contiguous(), ((1 - decays * decays).sqrt() * gated).contiguous()


def rglru(gates: Callable[..., tuple[Tensor, Tensor]], **tensors: Tensor) -> Tensor:
    return ReversibleScan.apply(torch_loop, *gates(**tensors)).transpose(0, 1)


def around(name: str, function: Callable[..., Tensor], part: Callable[..., Any]) -> list[Form]:
    """The forms of function(part, **tensors), with that part eager and compiled."""
    return [
        Form(Peer.TORCH, name, partial(function, part)),
        Form(Peer.COMPILE, name, partial(function, compiled(part))),
    ]
