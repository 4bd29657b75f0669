"""Each layer's definition as a loop over time, with the names that its model gives the tensors."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, exp
from torch.nn import functional


def steps(*sequences: Tensor) -> Iterator[tuple[Tensor, ...]]:
    return zip(*(sequence.unbind(1) for sequence in sequences), strict=True)


def outer(key: Tensor, value: Tensor) -> Tensor:
    return key[..., None] * value[..., None, :]


def read(query: Tensor, state: Tensor) -> Tensor:
    return (query[..., None] * state).sum(-2)


def delta_rule(q: Tensor, k: Tensor, v: Tensor, beta: Tensor, g: Tensor | None = None) -> Tensor:
    """DeltaNet, or Gated DeltaNet if `g` gives the logarithms of the decays."""
    decays = torch.ones_like(beta) if g is None else exp(g)
    state, outputs = q.new_zeros(()), []
    for q_t, k_t, v_t, beta_t, decay in steps(q, k, v, beta, decays):
        state = decay[..., None, None] * state
        state = state + outer(k_t, beta_t[..., None] * (v_t - read(k_t, state)))
        outputs.append(read(q_t, state))
    return torch.stack(outputs, 1)


def gla(q: Tensor, k: Tensor, v: Tensor, g: Tensor) -> Tensor:
    state, outputs = q.new_zeros(()), []
    for q_t, k_t, v_t, g_t in steps(q, k, v, g):
        state = exp(g_t)[..., None] * state + outer(k_t, v_t)
        outputs.append(read(q_t, state))
    return torch.stack(outputs, 1)


def mamba2(x: Tensor, dt: Tensor, A: Tensor, b: Tensor, c: Tensor) -> Tensor:
    state, outputs = x.new_zeros(()), []
    for x_t, dt_t, b_t, c_t in steps(x, dt, b, c):
        state = exp(dt_t * A)[..., None, None] * state + outer(b_t[:, None], dt_t[..., None] * x_t)
        outputs.append(read(c_t[:, None], state))
    return torch.stack(outputs, 1)


def mlstm(q: Tensor, k: Tensor, v: Tensor, i: Tensor, f: Tensor) -> Tensor:
    state = normaliser = peak = q.new_zeros(())
    outputs = []
    for q_t, k_t, v_t, i_t, log_forget in steps(q, k, v, i, functional.logsigmoid(f)):
        new_peak = torch.maximum(log_forget + peak, i_t)
        forget = exp(log_forget + peak - new_peak)[..., None]
        key = exp(i_t - new_peak)[..., None] * k_t
        state = forget[..., None] * state + outer(key, v_t)
        normaliser = forget * normaliser + key
        peak = new_peak
        divisor = torch.maximum((normaliser * q_t).sum(-1).abs(), exp(-peak))
        outputs.append(read(q_t, state) / divisor[..., None])
    return torch.stack(outputs, 1)


def hmm(e: Tensor, A: Tensor) -> Tensor:
    """The log-likelihood of every prefix, from those of the emissions in each state."""
    transitions = A.log_softmax(-1)
    alpha, outputs = torch.full_like(e[:, 0], -math.log(len(A))), []
    for e_t in e.unbind(1):
        alpha = (alpha[:, :, None] + transitions).logsumexp(1) + e_t
        outputs.append(alpha.logsumexp(-1))
    return torch.stack(outputs, 1)


def rglru(x: Tensor, Wa: Tensor, Wx: Tensor, L: Tensor) -> Tensor:
    log_decays = -8 * functional.softplus(L) * torch.einsum("bthd,hde->bthe", x, Wa).sigmoid()
    gated = torch.einsum("bthd,hde->bthe", x, Wx).sigmoid() * x
    state, outputs = x.new_zeros(()), []
    for log_decay, gated_t in steps(log_decays, gated):
        state = exp(log_decay) * state + (-torch.expm1(2 * log_decay)).sqrt() * gated_t
        outputs.append(state)
    return torch.stack(outputs, 1)
