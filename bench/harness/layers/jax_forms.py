"""The layers' fastest forms in JAX. A chunked form does all of a chunk's work in one scan."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax, nn
from jax.numpy import einsum, exp, tril

from ..scans import jax_loop

# Each layer has the size of chunk that suits it.
SHORT_CHUNK, LONG_CHUNK = 32, 64

Step = Callable[..., tuple[Array, Array]]  # Returns the next state and an output.


def scan(step: Step, state: Array, *sequences: Array, unroll: int = 1) -> Array:
    """Along axis 1."""
    time_major = [x.swapaxes(0, 1) for x in sequences]
    _, outputs = lax.scan(lambda state, xs: step(state, *xs), state, time_major, unroll=unroll)
    return outputs.swapaxes(0, 1)


def to_chunks(x: Array, chunk: int) -> Array:
    """From [batch, time, head, ...] to [batch, chunk, head, position, ...]."""
    return jnp.moveaxis(x.reshape(len(x), -1, chunk, *x.shape[2:]), 3, 2)


def from_chunks(x: Array) -> Array:
    x = x.swapaxes(2, 3)
    return x.reshape(len(x), -1, *x.shape[3:])


def zero_state(keys: Array, values: Array) -> Array:
    return jnp.zeros((len(keys), *keys.shape[2:], values.shape[-1]))


def scan_chunks(step: Step, chunk: int, q: Array, k: Array, v: Array, *gates: Array) -> Array:
    chunks = (to_chunks(x, chunk) for x in (q, k, v, *gates))
    return from_chunks(scan(step, zero_state(k, v), *chunks))


def decays_between(log_decays: Array) -> Array:
    """From running sums in a chunk to the decay from each position to each later one, or 0."""
    return tril(exp(tril(log_decays[..., :, None] - log_decays[..., None, :])))


def decays_to_end(log_decays: Array) -> Array:
    return exp(log_decays[..., -1:] - log_decays)[..., None]


def unit_lower_inverse(matrix: Array) -> Any:
    identity = jnp.broadcast_to(jnp.eye(matrix.shape[-1]), matrix.shape)
    return lax.linalg.triangular_solve(
        tril(matrix, -1), identity, left_side=True, lower=True, unit_diagonal=True
    )


def delta_rule_by_step(q: Array, k: Array, v: Array, beta: Array, g: Array | None = None) -> Array:
    def step(state: Array, q: Array, k: Array, v: Array, beta: Array, g: Any = None) -> Any:
        if g is not None:
            state = state * exp(g)[..., None, None]
        written = beta[..., None] * (v - einsum("bhk,bhkv->bhv", k, state))
        state = state + k[..., None] * written[..., None, :]
        return state, einsum("bhk,bhkv->bhv", q, state)

    return scan(step, zero_state(k, v), q, k, v, beta, *([] if g is None else [g]))


def deltanet(q: Array, k: Array, v: Array, beta: Array) -> Array:
    def step(state: Array, q: Array, k: Array, v: Array, beta: Array) -> Any:
        beta = beta[..., None]
        written = unit_lower_inverse(beta * (k @ k.mT)) @ (beta * (v - k @ state))
        return state + k.mT @ written, q @ state + tril(q @ k.mT) @ written

    return scan_chunks(step, SHORT_CHUNK, q, k, v, beta)


def gated_deltanet(q: Array, k: Array, v: Array, beta: Array, g: Array) -> Array:
    def step(state: Array, q: Array, k: Array, v: Array, beta: Array, g: Array) -> Any:
        beta, g = beta[..., None], g.cumsum(-1)
        between, from_start = decays_between(g), exp(g)[..., None]
        inverse = unit_lower_inverse(beta * (k @ k.mT) * between)
        written = inverse @ (beta * (v - from_start * (k @ state)))
        output = from_start * (q @ state) + ((q @ k.mT) * between) @ written
        return state * from_start[..., -1:, :] + (k * decays_to_end(g)).mT @ written, output

    return scan_chunks(step, SHORT_CHUNK, q, k, v, beta, g)


def gla(q: Array, k: Array, v: Array, g: Array) -> Array:
    """The paper's factored form, which is safe only while a chunk's decay stays in range."""

    def step(state: Array, q: Array, k: Array, v: Array, g: Array) -> Any:
        from_start = exp(g.cumsum(-2))
        q, k = q * from_start, k / from_start
        return from_start[..., -1:, :].mT * (state + k.mT @ v), q @ state + tril(q @ k.mT) @ v

    return scan_chunks(step, SHORT_CHUNK, q, k, v, g)


def mlstm(q: Array, k: Array, v: Array, i: Array, f: Array) -> Array:
    """The running maximum cancels, so it needs no gradient. The normaliser is one more value."""

    def raise_peak(peak: Array, log_forget: Array, log_write: Array) -> Any:
        peak = jnp.maximum(peak + log_forget, log_write)
        return peak, peak

    def step(state: Array, q: Array, k: Array, v: Array, g: Array) -> Any:
        g = g.cumsum(-1)
        from_start = exp(g)[..., None]
        output = from_start * (q @ state) + ((q @ k.mT) * decays_between(g)) @ v
        return state * from_start[..., -1:, :] + (k * decays_to_end(g)).mT @ v, output

    log_forget = nn.log_sigmoid(f)
    peak = scan(raise_peak, jnp.zeros_like(f[:, 0]), *lax.stop_gradient((log_forget, i)))
    g = log_forget + jnp.pad(peak, ((0, 0), (1, 0), (0, 0)))[:, :-1] - peak
    v = jnp.concatenate([v, jnp.ones_like(v[..., :1])], -1)
    outputs = scan_chunks(step, LONG_CHUNK, q, k * exp(i - peak)[..., None], v, g)
    return outputs[..., :-1] / jnp.maximum(abs(outputs[..., -1:]), exp(-peak)[..., None])


def mamba2(x: Array, dt: Array, A: Array, b: Array, c: Array) -> Array:
    def step(state: Array, x: Array, g: Array, b: Array, c: Array) -> Any:
        g = g.cumsum(-1)
        within = ((c @ b.mT)[:, None] * decays_between(g)) @ x
        output = within + exp(g)[..., None] * einsum("bcn,bnhp->bhcp", c, state)
        written = einsum("bcn,bhcp->bnhp", b, x * decays_to_end(g))
        return state * exp(g[:, None, :, -1:]) + written, output

    batch, _, heads, head_size = x.shape
    state = jnp.zeros((batch, b.shape[-1], heads, head_size))
    of_each_head = (to_chunks(each, LONG_CHUNK) for each in (x * dt[..., None], dt * A))
    shared = (each.reshape(batch, -1, LONG_CHUNK, each.shape[-1]) for each in (b, c))
    return from_chunks(scan(step, state, *of_each_head, *shared))


def hmm(transit: Callable[[Array], Array], e: Array) -> Any:
    def step(alpha: Array, emissions: Array) -> Any:
        alpha = transit(alpha) + emissions
        return alpha, alpha

    return nn.logsumexp(scan(step, jnp.full_like(e[:, 0], -math.log(e.shape[-1])), e), -1)


def hmm_by_logsumexp(e: Array, A: Array) -> Any:
    transitions = nn.log_softmax(A)
    return hmm(lambda alpha: nn.logsumexp(alpha[:, :, None] + transitions, 1), e)


def hmm_by_product(e: Array, A: Array) -> Any:
    transitions = nn.softmax(A)

    def transit(alpha: Array) -> Array:
        shift = lax.stop_gradient(alpha.max(-1, keepdims=True))
        return jnp.log(exp(alpha - shift) @ transitions) + shift

    return hmm(transit, e)


def rglru(x: Array, Wa: Array, Wx: Array, L: Array) -> Any:
    """Step by step, which at this width is faster than `lax.associative_scan`."""
    x = x.swapaxes(1, 2)
    log_decays = -8 * nn.softplus(L)[:, None] * nn.sigmoid(x @ Wa)
    inputs = jnp.sqrt(1 - exp(2 * log_decays)) * nn.sigmoid(x @ Wx) * x
    return jax_loop(jnp.moveaxis(exp(log_decays), 2, 0), jnp.moveaxis(inputs, 2, 0)).swapaxes(0, 1)
